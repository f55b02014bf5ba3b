"""Messages that have no reply."""

from collections.abc import Iterator
from pathlib import Path

from ml.runtime import UserError
from spark_jobs.readers import PairFile
from spark_jobs.readers.columns import plain_name
from spark_jobs.readers.formats import FORMATS
from spark_jobs.readers.grids import grids_of
from spark_jobs.readers.source import Source
from spark_jobs.settings import ReadOptions

_NAMES = ("question", "questions", "message", "messages", "context", "query", "text")


def unanswered_in(file: PairFile) -> Iterator[str]:
    for batch in file.batches():
        for row in batch.select(["context", "response"]).to_pylist():
            if row["context"] and not row["response"].strip():
                yield row["context"]


def listed_messages(path: Path, options: ReadOptions) -> list[str] | None:
    """Of a table with a column of them, or a text with one a line. None for conversations."""
    try:
        if (file := PairFile(path, options)).format in ("xlsx", "csv", "tsv"):
            next(iter(FORMATS[file.format].read(file.source)), None)
        return None
    except UserError as error:
        refusal = error
    source, named = Source(path, options), options.context_column or options.text_column
    wanted = [plain_name(named)] if named else _NAMES

    def places(cells: list[str]) -> list[int]:
        return [at for name in wanted for at, cell in enumerate(cells) if plain_name(cell) == name]

    for rows in map(iter, grids_of(source, places)):
        for header in (cells for _, cells in rows if places(cells)):
            if len(header) == 1:  # a comma in a message needs no quotes then
                return [", ".join(cells) for _, cells in rows]
            return [cells[at] for _, cells in rows if (at := places(header)[0]) < len(cells)]
    if ".txt" in path.suffixes and not named:
        return [*source.lines()]
    raise refusal
