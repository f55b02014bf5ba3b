"""Files into Arrow batches of pairs, with no Spark. A format is a function and a line below."""

import csv
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ml.errors import UserError
from ml.progress import log
from spark_jobs.readers import delimited, jsonl, parquet
from spark_jobs.readers.source import Row, Source
from spark_jobs.settings import Format, ReadOptions

READERS: dict[Format, Callable[[Source], Iterator[Row]]] = {
    "csv": delimited.read,
    "tsv": delimited.read,
    "jsonl": jsonl.read,
    "parquet": parquet.read,
}
# A malformed row has no text, and is counted when the file is cleaned.
RAW_PAIRS = pa.schema(
    {"line": pa.int64(), "dialogue": pa.string(), "context": pa.string(), "response": pa.string()}
)
_BATCH = 20_000


class PairFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.source = Source(path, options)
        self.format: Format | None = options.format  # known once reading has begun

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The file's pairs in order. Whatever is wrong with it is raised as a `UserError`."""
        path = self.source.path
        try:
            yield from self._batches()
        except UnicodeError as error:
            encoding = self.source.options.encoding or "UTF-8"
            raise UserError(
                f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, "
                "as in `--encoding utf-16` or `--encoding cp1252`."
            ) from error
        except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
            raise UserError(f"{path} cannot be read: {error}. Export or copy it again.") from error

    def _batches(self) -> Iterator[pa.RecordBatch]:
        path = self.source.path
        self.format = self.format or _detect(self.source)
        rows = READERS[self.format](self.source)
        total, malformed, lines = 0, 0, list[int]()
        while chunk := list(islice(rows, _BATCH)):
            broken = [row.line for row in chunk if row.context is None]
            total += len(chunk)
            malformed += len(broken)
            lines = (lines + broken)[:5]
            yield pa.record_batch(list(zip(*chunk, strict=True)), schema=RAW_PAIRS)
        if not total:
            raise UserError(
                f"{path} holds no pairs. Give a file with a context and response a row."
            )
        if malformed:
            cause = (
                f"{path} has {malformed:,} malformed rows of {total:,}, first at line "
                f"{', '.join(map(str, lines))}: they do not fit its columns."
            )
            if 2 * malformed > total:
                raise UserError(f"{cause} Check its separators and quotes, or export it again.")
            log.warning(f"{cause} They are left out.")


def _detect(source: Source) -> Format:
    """The content decides, not the name."""
    with source.bytes() as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return "parquet"
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{source.path} is a workbook or an archive. Save its table as CSV.")
    lines = (line for line in map(str.strip, source.lines()) if line)
    start = list(islice(lines, 5))
    if not start:
        raise UserError(f"{source.path} is empty. Give a file with a context and response a row.")
    first = next((line for line in start if not line.startswith(("#", "//", "```"))), "")
    if first.startswith("{"):
        return "jsonl"
    if first == "[" or first.startswith(("[{", "[[", '["')):
        raise UserError(f"{source.path} is a JSON list. Save it as JSON Lines, an object a line.")
    return "tsv" if delimited.find_header(source).separator == "\t" else "csv"
