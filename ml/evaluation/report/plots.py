"""The report's figures, as inline SVG."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from ml.evaluation.comparison import TRUE_RESPONSES, Row
from ml.evaluation.report.tables import heading
from ml.systems import SYSTEMS

Curves = Mapping[str, list[tuple[int, float]]]  # a name → its steps and values
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "protoedit",  # the same figures give the same file
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_BLUE, _ORANGE, _GREEN, _PALE, _GREY = "#0b62a4", "#d2691e", "#1b8a5a", "#8fb8dc", "#777777"
_MARKERS = "os^D"


def _colour(name: str, row: Row) -> str:
    if row["kind"] != "system":
        return _PALE if row["kind"] == "ablation" else _GREY
    return {"edits": _BLUE, "retrieves": _GREEN, "generates": _ORANGE}[SYSTEMS[name].family]


def _svg(figure: Figure) -> str:
    figure.savefig(written := io.StringIO(), format="svg", metadata=dict.fromkeys(_METADATA))
    return written.getvalue()[written.getvalue().index("<svg") :]


_METADATA = ("Creator", "Date", "Format", "Type")


@matplotlib.rc_context(_STYLE)
def against_diversity(rows: Mapping[str, Row], key: str) -> str:
    """A colour for each family of systems, and a shape for each member."""
    figure = Figure((9, 4.4), layout="constrained")
    axes, colours = figure.subplots(), list[str]()
    for name, row in rows.items():
        if name == TRUE_RESPONSES:
            axes.axvline(row["distinct_2"], color=_GREY, linestyle=":", label=name)
            continue
        colour, intervals = _colour(name, row), row["intervals"]
        x, y = (intervals[each] or [row[each]] * 2 for each in ("distinct_2", key))
        axes.plot(x, [row[key]] * 2, [row["distinct_2"]] * 2, y, color=colour, linewidth=0.8)
        layer = 4 if row["kind"] == "system" else 3
        marker = _MARKERS[colours.count(colour) % len(_MARKERS)]
        axes.plot(row["distinct_2"], row[key], marker, color=colour, label=name, zorder=layer)
        colours.append(colour)
    axes.set(xlabel=heading("distinct_2"), ylabel=heading(key))
    figure.legend(loc="outside right center")
    return _svg(figure)


@matplotlib.rc_context(_STYLE)
def precision_curve(thresholds: Sequence[Mapping[str, Any]]) -> str:
    figure = Figure((5, 3.2), layout="constrained")
    axes, points = figure.subplots(), [at for at in thresholds if at["replies"]]
    coverage, precision = ([at[key] for at in points] for key in ("coverage", "precision"))
    bounds = [at["intervals"]["precision"] or [at["precision"]] * 2 for at in points]
    lows, highs = ([each[end] for each in bounds] for end in (0, 1))
    axes.fill_between(coverage, lows, highs, color=_PALE, alpha=0.4, linewidth=0)
    axes.plot(coverage, precision, "o-", color=_BLUE, markersize=4, clip_on=False)
    named = math.inf
    for at, x, y in zip(points, coverage, precision, strict=True):
        if named - x > 0.05:  # or their labels would overlap
            axes.annotate(
                f"{at['threshold']:.1f}", (named := x, y), (0, 6), textcoords="offset points"
            )
    axes.set(xlabel="Messages that get a reply", ylabel="Precision", xlim=(0, 1.05), ylim=(0, 1.08))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:.0%}")
    return _svg(figure)


@matplotlib.rc_context(_STYLE)
def training_curves(networks: Mapping[str, Curves]) -> str:
    """Empty if none has a curve."""
    panels = [
        (name if measure == "loss" else f"{name}: KL a reply", measure, curves)
        for name, curves in networks.items()
        for measure in ("loss", "kl")
        if curves.get(f"validation_{measure}") or curves.get(f"training_{measure}")
    ]
    if not panels:
        return ""
    columns = min(len(panels), 4 if len(panels) > 6 else 3)
    lines = math.ceil(len(panels) / columns)
    figure = Figure((9, 0.4 + 2.1 * lines), layout="constrained")
    for number, (title, measure, curves) in enumerate(panels, 1):
        axes = figure.add_subplot(lines, columns, number, title=title, xlabel="step")
        for split, style, colour in ("training", "-", _PALE), ("validation", "o-", _BLUE):
            # The untrained loss would flatten the rest.
            points = [(at, y) for at, y in curves.get(f"{split}_{measure}", []) if at]
            steps, values = [at for at, _ in points], [y for _, y in points]
            axes.plot(steps, values, style, color=colour, label=split, markersize=3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return _svg(figure)
