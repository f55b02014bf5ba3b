"""A user's file, as bytes or as lines."""

import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from ml.errors import UserError
from spark_jobs.settings import ReadOptions

MAX_LINE = 10_000_000  # characters in a line, or in a quoted field


class Row(NamedTuple):
    """A pair as read. A malformed row has only its line."""

    line: int
    dialogue: str | None = None
    context: str | None = None
    response: str | None = None


@dataclass(frozen=True)
class Source:
    path: Path
    options: ReadOptions

    def __post_init__(self) -> None:
        if not self.path.exists():
            raise UserError(f"There is no file {self.path}. Check the path.")
        if not self.path.is_file():
            raise UserError(f"{self.path} is a folder or a pipe. Name the files themselves.")
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise UserError(
                f"{self.encoding!r} is no text encoding. Try utf-16 or cp1252."
            ) from error

    @property
    def encoding(self) -> str:
        return self.options.encoding or "utf-8"

    def bytes(self) -> IO[Any] | gzip.GzipFile:
        with self.path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        return gzip.open(self.path) if zipped else self.path.open("rb")

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.bytes(), self.encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise UserError(
                        f"{self.path}, line {number} is over {MAX_LINE:,} characters long. "
                        "Give a file with one pair a line."
                    )
                yield line.removeprefix("\ufeff")  # on any line: joined files have several marks
