"""The comparison of systems, as a table."""

from collections.abc import Mapping

HEADINGS = {
    "average": "Average",
    "extrema": "Extrema",
    "greedy": "Greedy",
    "distinct_1": "Distinct-1",
    "distinct_2": "Distinct-2",
    "originality": "Originality",
}


def markdown_table(scores: Mapping[str, Mapping[str, float]]) -> str:
    """Padded, so that it reads well in a terminal too."""
    width = max(map(len, ["system", *scores]))
    lines = [
        ["system".ljust(width), *HEADINGS.values()],
        ["-" * width, *("-" * (len(heading) - 1) + ":" for heading in HEADINGS.values())],
    ]
    for system, row in scores.items():
        cells = [f"{row[key]:{len(heading)}.3f}" for key, heading in HEADINGS.items()]
        lines.append([system.ljust(width), *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_report(scores: Mapping[str, Mapping[str, float]], method: Mapping[str, str]) -> str:
    """The table, with what a reader needs in order to trust it."""
    first = next(iter(scores.values()))
    counts = (
        f"{first['contexts']:,}, of which {first['fallbacks']:,} got the fallback and "
        f"{first['skipped_references']:,} have a true response with no word vector"
    )
    notes = "".join(
        f"- {name}: {note}\n" for name, note in {"test contexts": counts, **method}.items()
    )
    caution = "Average, Extrema and Greedy favour long, generic replies. Read some replies too."
    return f"{markdown_table(scores)}\n\n{notes}\n{caution}\n"
