"""Files into Arrow batches of pairs, with no Spark. `formats.py` has the table of what is read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ml.data.exchanges import FROM_FEEDBACK
from ml.runtime import UserError, log
from spark_jobs.file_names import expand, holds_responses, partner_of
from spark_jobs.readers.dialogues import Roles, pairs_of_dialogue
from spark_jobs.readers.formats import FORMATS, format_of
from spark_jobs.readers.marks import UnclearFlag
from spark_jobs.readers.messages import Messages
from spark_jobs.readers.shapes import Dialogue, Item, Message, Row
from spark_jobs.readers.source import MAX_LINE, Source
from spark_jobs.settings import ReadOptions

# `place` counts the file's pairs. A malformed row has no text, and is counted in cleaning.
_TEXTS = dict.fromkeys(("dialogue", "context", "response"), "string")
_IN_DIALOGUE = dict.fromkeys(("asker", "branch", "turn"), "int64")
RAW_PAIRS = pa.schema({"place": "int64", "line": "int64", **_TEXTS, **_IN_DIALOGUE})
_BATCH_ROWS, _BATCH_CHARACTERS = 20_000, 10_000_000
_LINES_KEPT, _LINES_SHOWN = 1000, 10


class PairFile:
    def __init__(self, path: Path, options: ReadOptions, partner: Path | None = None) -> None:
        self.source = Source(path, options, partner or partner_of(path))
        self.path, self.format = path, format_of(self.source)
        # Once the file has been read:
        self.malformed_lines: list[int] = []  # the first
        self.left_out = Counter[str]()  # the messages that it marks, by reason
        self.lack: UserError | None = None  # why a platform's file gave no pair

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
        pairing, self.left_out = FORMATS[self.format].pairing, roles.left_out
        messages, self.malformed_lines, last = Messages(self.source, roles, pairing), [], None
        for item in self._items():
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
                for row in pairs_of_dialogue(item, roles):
                    paired = True
                    yield row
            elif isinstance(item, Message):
                messages.add(item)
            else:
                roles.left_out[item.reason] += 1
        if malformed:
            self._report(malformed, read, last == self.source.unfinished_line)
        for row in messages.pairs():
            paired = True
            yield row
        self.lack = None if paired or self.is_second else self._no_pairs(roles)
        if self.lack and not pairing:  # an export has quiet channels, and unanswered chats
            raise self.lack

    def _items(self) -> Iterator[Item]:
        try:
            yield from FORMATS[self.format].read(self.source)
        except UnclearFlag as error:
            column, value = error.args
            raise UserError(
                f"{self.path} has {value[:40]!r} under {column!r}, which does not say whether that "
                "is an internal note. Write true or false, or rename it if it means something else."
            ) from None

    def _report(self, malformed: int, read: int, ends_in_one: bool) -> None:
        lines = ", ".join(map(str, self.malformed_lines[:_LINES_SHOWN]))
        cause = (
            f"{self.path} has {malformed:,} malformed rows of {read:,}, first at line "
            f"{lines}: they do not fit its format, or lack a speaker or a dialogue's id."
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
        marked = ", ".join(f"{count:,} as {why}" for why, count in roles.left_out.items())
        if marked and not roles.wanted and "system" not in map(str.casefold, roles.seen):
            return UserError(
                f"{self.path} holds no pairs, once it has marked {marked}. {speakers} Rename a "
                "column such as `private`, `type` or `label` if that means something else."
            )
        if roles.wanted:
            return UserError(f"{self.path} holds no reply by {roles.wanted!r}. {speakers}")
        if roles.seen:
            return UserError(
                f"{self.path} holds no pairs: nobody answers another. {speakers} "
                "A system's or a tool's turns count only if --role names it."
            )
        return UserError(f"{self.path} holds no pairs. Give a file in which messages have replies.")


class FeedbackFile(PairFile):
    def _rows(self) -> Iterator[Row]:
        return (row._replace(asker=FROM_FEEDBACK) for row in super()._rows())


def _batch(rows: list[Row], place: int) -> pa.RecordBatch:
    columns = [range(place, place + len(rows)), *zip(*rows, strict=True)]
    return pa.record_batch(columns, schema=RAW_PAIRS)


def require_pairs(files: Sequence[PairFile]) -> None:
    """Of files that have been read. Those of an export that have none are passed over."""
    lacks = [file.lack for file in files if file.lack]
    if len(lacks) == len(files):
        raise lacks[0]
    if lacks:
        log.warning(f"{len(lacks):,} of {len(files):,} files are passed over. {lacks[0]}")


def open_files(names: Iterable[Path], options: ReadOptions) -> list[PairFile]:
    """From files, folders and patterns. Two line-aligned files are one, whichever is named."""
    paths = expand(names)
    if options.format == "parallel" and len(paths) == 2 and not partner_of(paths[0]):
        return [PairFile(paths[0], options, paths[1])]
    files = (PairFile(path, options) for path in paths)
    firsts = (PairFile(f.partner, options) if f.partner and f.is_second else f for f in files)
    return list({file.path: file for file in firsts}.values())
