"""What each table holds, whatever it is then written in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ml.evaluation.comparison import RELEVANCE, Row
from ml.evaluation.metrics import COMPARED, METRICS, Metric
from ml.evaluation.rating.scales import SCALES
from ml.evaluation.rating.summary import measure_names
from ml.evaluation.replay.measures import HITS, MEASURES
from ml.evaluation.statistics import SIGNIFICANT
from ml.systems import PAPERS_BEST

BETTER, WORSE, BEATEN, SHARED = "▲", "▼", "†", "‡"
_SHARED_NOTE = (
    f"{SHARED} it chooses replies by the encoder that judges relevance, which favours it."
)
KAPPA = "Fleiss's kappa: how far the raters agree, from 0 by chance to 1."
_MARKS = {"better": BETTER, "worse": WORSE, "unclear": ""}
_VERDICTS = {"better": "holds", "worse": "fails", "unclear": "unclear"}


def short(value: float, digits: int = 3, sign: str = "") -> str:
    """As the paper writes scores, with no zero before the point."""
    text = f"{value:{sign}z.{digits}f}"
    return text.replace("0.", ".", 1) if abs(round(value, digits)) < 1 else text


@dataclass(frozen=True)
class Cell:
    text: str = ""
    margin: str = ""  # half of the 95% interval
    marks: str = ""
    best: bool = False
    detail: str = ""  # for a reader who points at it


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    groups: list[dict[str, list[Cell]]]  # rows by name; a rule parts the groups
    notes: list[str] = field(default_factory=list)


def metric_of(key: str) -> Metric:
    """Ratings and hits are shown as metrics are."""
    if key in HITS:
        return Metric(MEASURES[key].label, MEASURES[key].meaning, direction=1)
    rated = Metric(key.replace("_", " ").capitalize(), "", direction=1, digits=3 - (key in SCALES))
    return METRICS.get(key, rated)


def heading(key: str) -> str:
    return metric_of(key).label


def scores_table(rows: Mapping[str, Row]) -> Table:
    systems = [row for row in rows.values() if row["kind"] == "system"]
    keys = [*(key for key in COMPARED if key in systems[0]), "fluency"]
    signs = {key: metric_of(key).direction for key in keys}
    best = {key: max(row.get(key, 0) * signs[key] for row in systems) for key in keys}

    def cell(row: Row, key: str) -> Cell:
        if key not in row or (row["kind"] == "reference" and key in RELEVANCE):
            return Cell()
        test, controls = row.get("tests", {}).get(key), row.get("beaten_by", {}).get(key)
        marks = (_MARKS[test["verdict"]] if test else "") + BEATEN * bool(controls)
        marks += _shared(row, key)
        details = [_test_detail(test)] if test else []
        details += [f"beaten by {', '.join(controls)}"] if controls else []
        leads = row["kind"] == "system" and row[key] * signs[key] == best[key]
        return Cell(*_figures(row, key), marks, leads, "; ".join(details))

    unsound = {key for row in systems for key in row["beaten_by"]}
    notes = [
        "± is half of a 95% interval, from resampling whole dialogues.",
        f"{BETTER} better and {WORSE} worse than that column's best baseline, which is a system "
        f"that does not edit (paired test, p < {SIGNIFICANT}).",
        f"{BEATEN} a control beats it, so a high score in that column does not show good replies.",
    ]
    if any(row.get("shares_encoder") for row in systems):
        notes.append(_SHARED_NOTE)
    if any(row["kind"] == "ablation" for row in rows.values()):
        notes.append(f"Ablations answer as {PAPERS_BEST} does, and are tested against it.")
    if not any("fluency" in row for row in rows.values()):
        notes.append("Fluency is empty until people rate it: see `protoedit rate export`.")
    headings = [heading(key) + f" {BEATEN}" * (key in unsound) for key in keys]
    return Table("Scores", ["System", *headings], _grouped(rows, keys, cell), notes)


def behaviour_table(rows: Mapping[str, Row]) -> Table:
    keys = [key for key in METRICS if key not in COMPARED]
    notes = [f"{heading(key)}: {METRICS[key].meaning}" for key in keys]
    notes.append(
        "An editor's perplexity is with a mined prototype, so it cannot be set against a "
        "baseline's. That of cvae is an upper bound."
    )
    groups = _grouped(rows, keys, lambda row, key: Cell(*_figures(row, key)))
    return Table("Behaviour", ["System", *map(heading, keys)], groups, notes)


def claims_table(claims: Mapping[str, Mapping[str, Row]]) -> Table:
    keys = [key for key in COMPARED if any(key in tests for tests in claims.values())]

    def cell(test: Row | None) -> Cell:
        if not test:
            return Cell()
        text = f"{_VERDICTS[test['verdict']]} {short(test['difference'], sign='+')}"
        return Cell(text, best=test["verdict"] == "better", detail=_test_detail(test))

    rows = {claim: [cell(tests.get(key)) for key in keys] for claim, tests in claims.items()}
    note = f"The lead over the strongest rival. It is unclear unless p < {SIGNIFICANT}."
    meanings = [f"{heading(key)}: {METRICS[key].meaning}" for key in keys]
    return Table("Claims", ["Claim", *map(heading, keys)], [rows], [note, *meanings])


def ratings_tables(rows: Mapping[str, Row]) -> list[Table]:
    """One for each kind of rating that people have given."""
    tables = []
    for kind in SCALES:
        keys, cells = measure_names(kind), {}
        for name, row in rows.items():
            if rated := row.get("rated", {}).get(kind):
                kappa = "" if rated["kappa"] is None else short(rated["kappa"], 2)
                counts = map(Cell, (f"{rated['replies']:,}", f"{rated['ratings']:,}", kappa))
                cells[name] = [*(Cell(*_figures(row, key)) for key in keys), *counts]
        if cells:
            headings = ["System", *map(heading, keys), "Replies", "Ratings", "Fleiss's kappa"]
            scale, title = SCALES[kind], f"Rated by people: {kind.replace('-', ' ')}"
            notes = [
                f"{label.capitalize()}: {meaning}" for label, meaning in scale.meanings.items()
            ]
            tables.append(Table(title, headings, [cells], [scale.question, *notes, KAPPA]))
    return tables


def versions_table(versions: Sequence[Row]) -> Table:
    """From the rows of `protoedit models list --json`."""
    keys = [key for key in (*HITS, *COMPARED) if any(key in each["scores"] for each in versions)]
    judged, rows = any(each["feedback"]["replies"] for each in versions), {}
    for each in versions:
        made = each["made"] + (f" from {each['parent']}" if each["parent"] else "")
        cells = [
            Cell(text) for text in (", ".join(each["aliases"]), made, each["data_version"][:8])
        ]
        for key in keys:
            verdict = each.get("tests", {}).get(key, {}).get("verdict", "unclear")
            score = short(each["scores"][key]) if key in each["scores"] else ""
            cells.append(Cell(score, marks=_MARKS[verdict] + _shared(each, key)))
        sizes = " and ".join(f"{each[n]:,} {n}" for n in ("turns", "pairs") if each.get(n))
        basis = [f"{sizes} of {each['scored_on'][:8]}"] if each["scores"] else []
        if each.get("scored_version", each["version"]) != each["version"]:
            basis.append(f"as version {each['scored_version']}")
        basis += [f"beside {each['against']}"] if "against" in each else []
        told = [Cell(_feedback(each["feedback"]))] * judged
        rows[str(each["version"])] = [*cells, Cell(", ".join(basis)), *told]
    note = (
        "Scores are of each version's default system, and compare only on the same data. "
        f"{BETTER} better and {WORSE} worse than the version that it was scored beside "
        f"(p < {SIGNIFICANT})."
    )
    headings = ["Version", "Aliases", "Made", "Data", *map(heading, keys), "Validation data"]
    headings += ["Suggestions"] * judged
    shared = any(each.get("shares_encoder") for each in versions)
    return Table("Versions", headings, [rows], [note, *[_SHARED_NOTE] * shared])


def _feedback(told: Row) -> str:
    shown = "{replies:,}: {as_is:.0%} sent as is, {edited:.0%} edited, {discarded:.0%} discarded"
    return shown.format(**told) if told["replies"] else ""


def _shared(row: Row, key: str) -> str:
    return SHARED if key == "relevance" and row.get("shares_encoder") else ""


def _figures(row: Row, key: str) -> tuple[str, str]:
    if key not in row:
        return "", ""
    metric, (low, high) = metric_of(key), row["intervals"].get(key) or (0, 0)
    value, margin = (x * metric.scale for x in (row[key], (high - low) / 2))
    written = short if metric.digits == 3 else f"{{:.{metric.digits}f}}".format
    return written(value), written(margin) if high - low > 1e-9 else ""


def _test_detail(test: Row) -> str:
    p = "p < .0001" if test["p"] < 1e-4 else f"p = {short(test['p'], 4)}"
    return f"{short(test['difference'], sign='+')} against {test['against']}, {p}"


def _grouped(
    rows: Mapping[str, Row], keys: Sequence[str], cell: Callable[[Row, str], Cell]
) -> list[dict[str, list[Cell]]]:
    return [
        {name: [cell(rows[name], key) for key in keys] for name in names}
        for _, names in groupby(rows, lambda name: rows[name]["kind"])
    ]
