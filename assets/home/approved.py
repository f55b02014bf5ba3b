"""What a home has approved: its answers, of which a question's last row counts, and hand-over."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from assets.home.approved_table import ApprovedTable, Row
from assets.home.folder import Home
from assets.home.lists import all_withheld, listed_in
from ml.data.approved import Approved, Entry, as_asked
from ml.runtime import UserError, log
from ml.text.phrases import Phrases
from spark_jobs.readers import PairFile, require_pairs
from spark_jobs.readers.answers import answers_in

_NAMED = 10  # lines


class Change(NamedTuple):
    before: list[Row]  # the rows that counted, and have given way to another answer
    removed: int  # questions that no longer have one
    table: ApprovedTable


def approved_in(home: Home) -> Approved:
    rows = _in_force(ApprovedTable.read(home.approved_file).rows).values()
    examples = listed_in(home.hand_over_file) if home.hand_over_file.exists() else ()
    return Approved(tuple(map(entry_of, rows)), examples)


def entry_of(row: Row) -> Entry:
    return Entry(row.question, row.answer, not row.file)


def rows_holding(home: Home, phrases: Phrases) -> list[Row]:
    rows = ApprovedTable.read(home.approved_file).rows if phrases else []
    return [row for row in rows if phrases.match(row.question, row.answer)]


def warn_of_withheld(home: Home) -> None:
    if lines := [str(row.line) for row in rows_holding(home, all_withheld(home))]:
        more = f" and {len(lines) - _NAMED:,} more" * (len(lines) > _NAMED)
        log.warning(
            f"{home.approved_file}, line {', '.join(lines[:_NAMED])}{more}: this approved answer "
            "is not given, since its row holds what is blocked or forgotten."
        )


def add_approved(home: Home, files: Sequence[PairFile]) -> tuple[dict[Path, list[Row]], Change]:
    """A file that was added before has its rows replaced. One that is as it was keeps its place,
    so a later correction of it still counts."""
    added = {
        file.path: [Row(*each[1:], str(file.path.resolve())) for each in answers_in(file)]
        for file in files
    }
    require_pairs(files)
    new = {_identity(row): row for rows in added.values() for row in rows}
    sources = {row.file for row in new.values()}
    with _editing(home) as table:
        before = _in_force(table.rows)
        kept = (row for row in table.rows if row.file not in sources or _identity(row) in new)
        rows = {_identity(row): row for row in kept}
        table.rows = [*rows.values(), *(row for key, row in new.items() if key not in rows)]
    warn_of_withheld(home)
    return added, _change(before, table)


def approve(home: Home, question: str, answer: str) -> Change:
    """An added file's row stays above the correction, so taking that out brings it back."""
    question, answer = (t.encode(errors="replace").decode().strip() for t in (question, answer))
    row = Row(question, answer)
    if not (row.question and row.answer):
        raise UserError("An approved answer needs both a question and an answer. One is empty.")
    if all_withheld(home).match(row.question, row.answer):
        raise UserError("That holds what is blocked or forgotten, so it would never be given.")
    with _editing(home) as table:
        before, asked = _in_force(table.rows), as_asked(row.question)
        table.rows = [*(r for r in table.rows if r.file or as_asked(r.question) != asked), row]
    return _change(before, table)


def _in_force(rows: Sequence[Row]) -> dict[str, Row]:
    return {as_asked(row.question): row for row in rows}


def _identity(row: Row) -> tuple[str, str, str]:
    return row.question, row.answer, row.file


def _change(before: dict[str, Row], table: ApprovedTable) -> Change:
    now = _in_force(table.rows)
    replaced = [row for asked, row in before.items() if now.get(asked, row).answer != row.answer]
    return Change(replaced, len(before.keys() - now.keys()), table)


@contextmanager
def _editing(home: Home) -> Iterator[ApprovedTable]:
    """It has a lock of its own, so that a correction waits for no training."""
    with FileLock(home.path / ".approved.lock"):
        yield (table := ApprovedTable.read(home.approved_file))
        table.save()
