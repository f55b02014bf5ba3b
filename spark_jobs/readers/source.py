"""A user's file, as bytes or as lines."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Literal

from xopen import xopen

from ml.runtime import UserError
from spark_jobs.settings import ReadOptions

MAX_LINE = 10_000_000  # characters in a line, a field, or a record of a JSON document
MAX_NESTING = 100  # lists and objects inside each other


class LongLine(UserError):
    pass


@dataclass
class Source:
    path: Path
    options: ReadOptions
    partner: Path | None = None  # the other file, if this is one of two line-aligned ones
    unfinished_line: int | None = None  # the last, once it has been read and has no line break
    errors: str = "strict"  # of decoding

    def __post_init__(self) -> None:
        if not self.path.exists():
            raise UserError(f"There is no file {self.path}. Check the path.")
        if not (self.path.is_file() or self.path.is_dir()):
            raise UserError(f"{self.path} is a pipe or a device. Save what it gives to a file.")
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise UserError(
                f"{self.encoding!r} is no text encoding. Try utf-16 or cp1252."
            ) from error

    @property
    def encoding(self) -> str:
        return self.options.encoding or "utf-8"

    @contextmanager
    def bytes(self) -> Iterator[IO[bytes]]:
        """Decompressed. Whatever goes wrong while it is open is raised as a `UserError`."""
        try:
            # Opened by number, or xopen would go by the file's name and not its content.
            stored = os.fdopen(os.open(self.path, os.O_RDONLY), "rb")
            # pzstd starts with a frame to skip, by which xopen does not know it.
            skips = re.match(rb"[\x50-\x5f]\x2a\x4d\x18", stored.peek(4))
            packing: Literal["zst"] | None = "zst" if skips else None
            with stored, xopen(stored, "rb", threads=0, format=packing) as file:
                yield file
        except UserError:
            raise
        except UnicodeError as error:
            if "unexpected end" in str(error):
                raise self.cut_short() from error
            raise UserError(
                f"{self.path} is not {self.options.encoding or 'UTF-8'} text. Save it as UTF-8, "
                "or name its encoding, as in `--encoding utf-16` or `--encoding cp1252`."
            ) from error
        except EOFError as error:
            raise self.cut_short() from error
        except Exception as error:  # each format's library has errors of its own
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise UserError(
                f"{self.path} cannot be read: {cause}. If it is cut short, export it again."
            ) from error

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with self.bytes() as file:
            yield io.TextIOWrapper(file, self.encoding, self.errors)

    def lines(self) -> Iterator[str]:
        with self.text() as file:
            number, line = 0, ""
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise LongLine(
                        f"{self.path}, line {number} is over {MAX_LINE:,} characters long. "
                        "Give a file with one pair, message or dialogue a line."
                    )
                yield line.removeprefix("\ufeff")  # on any line: joined files have several marks
            self.unfinished_line = None if line.endswith("\n") else number

    def first_lines(self, count: int) -> list[str]:
        """Of those that are not blank."""
        return list(islice(filter(None, map(str.strip, self.lines())), count))

    def cut_short(self) -> UserError:
        return UserError(f"{self.path} is cut short. Export or copy it again.")

    def unread(self, what: str) -> UserError:
        return UserError(
            f"{self.path} is {what}, which protoedit does not read. Export the conversations in a "
            "format that `protoedit inspect --help` lists, or as a table of pairs."
        )

    def too_long(self) -> UserError:
        return UserError(
            f"{self.path} has a line or record over {MAX_LINE:,} characters long. "
            "Give a file with one pair, message or dialogue a record."
        )

    def too_deep(self, place: str) -> UserError:
        return UserError(
            f"{self.path}, {place} nests lists or objects over {MAX_NESTING} deep. Flatten it."
        )
