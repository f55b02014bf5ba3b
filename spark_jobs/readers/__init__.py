"""Files into Arrow batches of pairs, with no Spark. A format is a function and a line below."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from ml.errors import UserError
from ml.progress import log
from spark_jobs.file_names import expand, holds_responses, partner_of
from spark_jobs.readers import delimited, json_document, json_lines, parquet, plain_text, workbook
from spark_jobs.readers.detection import detect
from spark_jobs.readers.messages import Messages
from spark_jobs.readers.shapes import Dialogue, Item, Roles, Row, pairs_of
from spark_jobs.readers.source import MAX_LINE, Source
from spark_jobs.settings import Format, ReadOptions

READERS: dict[Format, Callable[[Source], Iterator[Item]]] = {
    "csv": delimited.read,
    "tsv": delimited.read,
    "jsonl": json_lines.read,
    "json": json_document.read,
    "parquet": parquet.read,
    "xlsx": workbook.read,
    "eou": plain_text.read_eou,
    "douban": plain_text.read_douban,
    "parallel": plain_text.read_parallel,
}
# `place` counts the file's pairs. A malformed row has no text, and is counted in cleaning.
RAW_PAIRS = pa.schema(
    {
        **dict.fromkeys(("place", "line"), pa.int64()),
        **dict.fromkeys(("dialogue", "context", "response"), pa.string()),
    }
)
_BATCH_ROWS, _BATCH_CHARACTERS = 20_000, 10_000_000
_LINES_KEPT, _LINES_SHOWN = 1000, 10


class PairFile:
    def __init__(self, path: Path, options: ReadOptions, partner: Path | None = None) -> None:
        self.source = Source(path, options, partner or partner_of(path))
        self.path, self.format = path, options.format or detect(self.source)
        self.malformed_lines: list[int] = []  # the first, once the file has been read

    @property
    def partner(self) -> Path | None:
        """The other file, if this is one of two line-aligned ones."""
        return self.source.partner if self.format == "parallel" else None

    @property
    def is_second(self) -> bool:
        return bool(self.partner and holds_responses(self.path, self.partner))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The file's pairs in order. Whatever is wrong with it is raised as a `UserError`."""
        rows, place, characters = list[Row](), 0, 0
        for row in self._rows():
            rows.append(row)
            characters += (size := len(row.context or "") + len(row.response or ""))
            if size > MAX_LINE and max(len(row.context or ""), len(row.response or "")) > MAX_LINE:
                raise UserError(
                    f"{self.path}, line {row.line} has a field over {MAX_LINE:,} characters long. "
                    "Take it out."
                )
            if len(rows) == _BATCH_ROWS or characters > _BATCH_CHARACTERS:
                yield _batch(rows, place)
                rows, place, characters = [], place + len(rows), 0
        if rows:
            yield _batch(rows, place)

    def _rows(self) -> Iterator[Row]:
        roles, read, malformed, paired = Roles(self.source.options.role), 0, 0, False
        messages, self.malformed_lines, last = Messages(self.source, roles), [], None
        for item in READERS[self.format](self.source):
            read += 1
            if isinstance(item, Row):
                if item.context is None:
                    malformed, last = malformed + 1, item.line
                    messages.add_gap()
                    if malformed <= _LINES_KEPT:
                        self.malformed_lines.append(item.line)
                elif roles.wanted:
                    raise UserError(f"{self.path} has pairs, and no speakers. Leave out --role.")
                else:
                    paired = True
                yield item
            elif isinstance(item, Dialogue):
                for row in pairs_of(item, roles):
                    paired = True
                    yield row
            else:
                messages.add(item)
        if malformed:
            self._report(malformed, read, last == self.source.unfinished_line)
        for row in messages.pairs():
            paired = True
            yield row
        if not (paired or self.is_second):
            raise self._no_pairs(roles)

    def _report(self, malformed: int, read: int, ends_in_one: bool) -> None:
        lines = ", ".join(map(str, self.malformed_lines[:_LINES_SHOWN]))
        cause = (
            f"{self.path} has {malformed:,} malformed rows of {read:,}, first at line "
            f"{lines}: they do not fit its format."
        )
        if 2 * malformed > read:
            raise UserError(f"{cause} Check its separators and quotes, or export it again.")
        if ends_in_one:
            raise UserError(
                f"{self.path} is cut short in line {self.source.unfinished_line:,}. "
                "Export or copy it again, or take that line out."
            )
        log.warning(f"{cause} They are left out.")

    def _no_pairs(self, roles: Roles) -> UserError:
        speakers = f"Its speakers are: {', '.join(roles.seen) or 'not named'}."
        if roles.wanted:
            return UserError(f"{self.path} holds no reply by {roles.wanted!r}. {speakers}")
        if roles.seen:
            return UserError(
                f"{self.path} holds no pairs: nobody answers another. {speakers} "
                "A system's or a tool's turns count only if --role names it."
            )
        return UserError(f"{self.path} holds no pairs. Give a file in which messages have replies.")


def _batch(rows: list[Row], place: int) -> pa.RecordBatch:
    columns = [range(place, place + len(rows)), *zip(*rows, strict=True)]
    return pa.record_batch(columns, schema=RAW_PAIRS)


def open_files(names: Iterable[Path], options: ReadOptions) -> list[PairFile]:
    """From files, folders and patterns. Two line-aligned files are one, whichever is named."""
    paths = expand(names)
    if options.format == "parallel" and len(paths) == 2 and not partner_of(paths[0]):
        return [PairFile(paths[0], options, paths[1])]
    files = (PairFile(path, options) for path in paths)
    firsts = (PairFile(f.partner, options) if f.partner and f.is_second else f for f in files)
    return list({file.path: file for file in firsts}.values())
