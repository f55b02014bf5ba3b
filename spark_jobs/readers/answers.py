"""Questions with their approved answers. No row may be lost, so a doubtful one is refused."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ml.data.approved import as_asked
from ml.runtime import UserError
from spark_jobs.readers import PairFile

MAX_ANSWERS = 100_000  # rows
_QUOTED = 60  # characters


class Answer(NamedTuple):
    line: int
    question: str
    answer: str


def quoted(text: str) -> str:
    return repr(text if len(text) <= _QUOTED else f"{text[:_QUOTED]}…")


def answers_in(file: PairFile) -> list[Answer]:
    batches = (each.select(["line", "context", "response"]).to_pydict() for each in file.batches())
    rows = chain.from_iterable(zip(*each.values(), strict=True) for each in batches)
    return [*checked(file.path, rows)]


def checked(path: Path, rows: Iterable[tuple[int, str | None, str | None]]) -> Iterator[Answer]:
    """A row whose texts are None is malformed."""
    first = dict[str, Answer]()
    for count, (line, question, answer) in enumerate(rows, 1):
        if count > MAX_ANSWERS:
            raise too_many(path)
        if question is None or answer is None:
            raise UserError(
                f"{path}, line {line} does not fit the header. Put quotes around a text that "
                "holds the separator or a line break."
            )
        row = Answer(line, question.strip(), answer.strip())
        if bool(row.question) != bool(row.answer):
            raise UserError(
                f"{path}, line {line} has {quoted(row.question or row.answer)}, and no "
                f"{'answer' if row.question else 'question'}. Write it in, even if it is that of "
                "the row above, or take the row out."
            )
        if not row.question:
            continue
        if (other := first.setdefault(as_asked(row.question), row)).answer != row.answer:
            raise UserError(
                f"{path} has two answers to {quoted(row.question)}: {quoted(other.answer)} in line "
                f"{other.line}, and {quoted(row.answer)} in line {line}. Keep one."
            )
        yield row


def too_many(path: Path) -> UserError:
    return UserError(
        f"{path} has over {MAX_ANSWERS:,} approved answers. Add past conversations without "
        "--approved."
    )
