"""A replay's summary, set out for a reader."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ml.evaluation.replay.lm import ALONE, PROMPTED
from ml.evaluation.replay.measures import MEASURES
from ml.evaluation.replay.summary import Summary, speakers
from ml.evaluation.report.tables import KAPPA, Cell, Table, short
from ml.text.tokens import clean

_TURNS_SHOWN = 4
Case = list[tuple[str, str]]  # each line's label and text


class Worst(NamedTuple):
    title: str
    cases: list[Case]


def replay_tables(summary: Summary) -> list[Table]:
    systems = summary["systems"]
    sure = (
        thresholds_table(name, row, "hits") for name, row in systems.items() if "thresholds" in row
    )
    rated, measures = [_rated(summary["rated"])] if "rated" in summary else [], _measures(summary)
    if not (shared := summary.get("shared")):
        return [measures, *rated, *sure]
    return [measures, _measures(shared, "Replay: the turns that all answered"), *rated, *sure]


def worst_cases(summary: Summary) -> list[Worst]:
    kinds = {"misses": "The most confident misses of", "foreign": "Foreign details from"}
    return [
        Worst(f"{title} {name}", [[*_lines(case)] for case in cases])
        for name, row in summary["systems"].items()
        for kind, title in kinds.items()
        if (cases := row["worst"].get(kind))
    ]


def markdown_cases(worst: Worst) -> str:
    """As blocks of code, in which users' text stays text."""
    cases = ("".join(f"    {label:11}{clean(text)}\n" for label, text in c) for c in worst.cases)
    return "\n".join([f"## {worst.title}\n", *cases])


def _measures(summary: Summary, title: str = "Replay") -> Table:
    rows = {
        name: [
            *(share_cell(row, key, each.digits) for key, each in MEASURES.items()),
            Cell(f"{row['median_ms']:.0f}"),
        ]
        for name, row in summary["systems"].items()
        if row["turns"] == summary["turns"]
    }
    notes = [
        f"{summary['turns']:,} agent turns of {summary['conversations']:,} conversations, each "
        "answered from the turns before it. ± is half of a 95% interval, from resampling whole "
        f"conversations. The agents sent {summary['words_sent']:.1f} words a reply.",
        *(f"{each.label}: {each.meaning}" for each in MEASURES.values()),
        "Median ms: the time that half of the replies took at most.",
        "Hits are a floor: many misses could be sent too. See `protoedit rate export --kind send`.",
        "semantic-search is a baseline: the reply, as it was written, that followed the two most "
        "similar turns of all the training exchanges.",
    ]
    if PROMPTED in rows:
        notes.append(
            f"{PROMPTED} is edit-lm's language model with the prototypes in a plain prompt, and "
            f"{ALONE} the same with none. Nothing checks what they write. The model is slow, so "
            "it is given only the first conversations: see lm.turns."
        )
    headings = ["System", *(each.label for each in MEASURES.values()), "Median ms"]
    return Table(title, headings, [rows], notes)


def thresholds_table(name: str, row: Mapping[str, Any], good: str) -> Table:
    rows = {
        f"{at['threshold']:.1f}": [
            *(share_cell(at, key) for key in ("coverage", "precision")),
            Cell(f"{at['replies']:,}"),
        ]
        for at in row["thresholds"]
    }
    note = (
        "Coverage is the share of messages that get a reply with that `--min-confidence`, and "
        f"precision the share of those replies that are {good}."
    )
    headings = ["Least confidence", "Coverage", "Precision", "Replies"]
    return Table(f"Coverage against precision: {name}", headings, [rows], [note])


def _rated(rated: Mapping[str, Mapping[str, Any]]) -> Table:
    rows = {
        name: [
            *(share_cell(row, key) for key in ("send", "sendable")),
            *(Cell(f"{row[key]:,}") for key in ("replies", "ratings")),
            Cell("" if row["kappa"] is None else short(row["kappa"], 2)),
        ]
        for name, row in rated.items()
    }
    headings = ["System", "Rated 2", "Sendable", "Replies", "Ratings", "Fleiss's kappa"]
    note = "A 2 is to be sent as it is. Sendable is a 2 in which no foreign detail was found."
    return Table("Rated: send", headings, [rows], [note, KAPPA])


def share_cell(row: Mapping[str, Any], key: str, digits: int = 3) -> Cell:
    if row[key] is None:
        return Cell()
    low, high = row["intervals"][key] or (0, 0)
    written = short if digits == 3 else f"{{:.{digits}f}}".format
    return Cell(written(row[key]), written((high - low) / 2) if high - low > 1e-9 else "")


def _lines(case: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from speakers(case)[-_TURNS_SHOWN:]
    yield from (("reply", case["reply"]), ("sent", case["response"]))
    if case["foreign"]:
        yield "foreign", ", ".join(case["foreign"])
    if case["confidence"] is not None:
        yield "confidence", short(case["confidence"], 2)
