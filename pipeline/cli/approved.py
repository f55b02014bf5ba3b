"""Approving answers, one or a file at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from assets.home import Home
from ml.runtime import log
from pipeline.cli.options import HomeOption
from pipeline.console import out
from spark_jobs.settings import ReadOptions

if TYPE_CHECKING:
    from assets.home.approved import Change

_NAMED = 5  # questions


def approve(
    question: Annotated[str, Argument(help="As a customer would ask it.")],
    answer: Annotated[str, Argument(help="To be given word for word. It may have {slots}.")],
    home: HomeOption = None,
) -> None:
    """Set the reply to a question and its paraphrases, at once and with no training.

    Example: protoedit approve "When do you close?" "At 6 p.m., Monday to Friday."
    """
    from assets.home import approved

    change = approved.approve(opened := Home.open(home), question, answer)
    out.print(f"Approved. To undo it, remove its row from {opened.approved_file}.")
    _show(change)
    for old in change.before:
        if others := sum(row.answer == old.answer and row != old for row in change.table.rows):
            log.info(f"{others:,} other questions keep the earlier answer. Edit them in that file.")


def add_approved(home: Home, names: Sequence[Path], options: ReadOptions) -> None:
    from assets.home import approved
    from spark_jobs.readers import open_files

    added, change = approved.add_approved(home, files := open_files(names, options))
    for file in files:
        rows, marked = added[file.path], file.left_out.items()
        answers = len({row.answer for row in rows})
        left = "".join(f"; {count:,} left out as {why}" for why, count in marked)
        out.print(f"{file.path.name}: {len(rows):,} questions, {answers:,} approved answers{left}")
    _show(change)


def _show(change: Change) -> None:
    from spark_jobs.readers.answers import quoted

    for row in change.before[:_NAMED]:
        out.print(
            f"This replaces the earlier answer to {quoted(row.question)}: {quoted(row.answer)}"
        )
    if (more := len(change.before) - _NAMED) > 0:
        out.print(f"It replaces {more:,} more.")
    if change.removed:
        out.print(f"{change.removed:,} questions that the file had before are removed.")
