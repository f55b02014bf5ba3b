"""Tables in Markdown and in LaTeX."""

import re
from collections.abc import Mapping, Sequence

from ml.evaluation.report.tables import BEATEN, BETTER, SHARED, WORSE, Cell, Table

_LATEX = {BETTER: r"$^\uparrow$", WORSE: r"$^\downarrow$", BEATEN: r"$^\dagger$"}
_TO_LATEX = str.maketrans(
    _LATEX | {SHARED: r"$^\ddagger$", "±": r"$\pm$", "%": r"\%", "<": "$<$", "`": None}
)


def markdown_table(table: Table) -> str:
    """Padded, so that it reads well in a terminal too."""
    lines = [table.headings]
    for group in table.groups:
        for name, cells in group.items():
            lines.append([name, *(f"{c.text}{c.margin and '±'}{c.margin}{c.marks}" for c in cells)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def markdown_section(table: Table) -> str:
    return f"{markdown_table(table)}\n{_bullets(table.notes)}"


def markdown_sections(tables: Sequence[Table]) -> list[str]:
    return [f"## {table.title}\n\n{markdown_section(table)}" for table in tables]


def markdown_report(tables: Sequence[Table], method: Mapping[str, str]) -> str:
    # The method quotes users' text, which must stay text wherever this is rendered.
    notes = [re.sub(r"[\\`*<\[\]]", r"\\\g<0>", f"{name}: {note}") for name, note in method.items()]
    return "\n".join([*markdown_sections(tables), f"## Method\n{_bullets(notes)}"])


def latex_table(table: Table) -> str:
    """For a document that uses booktabs and graphicx."""

    def written(cell: Cell) -> str:
        text = rf"\textbf{{{cell.text}}}" if cell.best else cell.text
        return text + (rf"{{\scriptsize ±{cell.margin}}}" if cell.margin else "") + cell.marks

    lines = [
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\linewidth}{!}{\begin{tabular}{" + "l" * len(table.headings) + "}",
        r"\toprule",
        " & ".join(table.headings) + r" \\",
    ]
    for group in table.groups:
        rows = (" & ".join([name, *map(written, cells)]) + r" \\" for name, cells in group.items())
        lines += [r"\midrule", *rows]
    lines += [r"\bottomrule", r"\end{tabular}}", rf"\caption{{{' '.join(table.notes)}}}"]
    body = "\n".join([*lines, r"\end{table*}"]).translate(_TO_LATEX)
    return f"% Needs \\usepackage{{booktabs,graphicx}}.\n{body}\n"


def _bullets(notes: Sequence[str]) -> str:
    return "\n" * bool(notes) + "".join(f"- {note}\n" for note in notes)
