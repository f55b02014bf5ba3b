"""CSV and TSV, as programs write them and as spreadsheets and people save them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, tee
from typing import NamedTuple

from ml.errors import UserError
from spark_jobs.readers.columns import Columns, match_columns, unknown_columns
from spark_jobs.readers.source import MAX_LINE, Row, Source

_SEPARATORS = {None: "\t,;|", "csv": ",;|\t", "tsv": "\t"}
_HEADER_WITHIN = 30  # lines: a title or notes may stand above it
_FIELD = r'(?:"(?:[^"]|"")*+"|[^"\t\n]*+)'
_WELL_QUOTED = re.compile(rf"{_FIELD}(?:\t{_FIELD})*+\n?")


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    columns: Columns


def find_header(source: Source) -> Header:
    csv.field_size_limit(MAX_LINE)
    widest: list[str] = []
    for number, line in enumerate(islice(source.lines(), _HEADER_WITHIN), 1):
        for separator in _SEPARATORS[source.options.format]:
            names = _trimmed(
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            )
            if columns := match_columns(names, source):
                return Header(number, separator, names, columns)
            if len(widest) < 2:
                widest = max(widest, names, key=len)
    raise unknown_columns(widest, source)


def read(source: Source) -> Iterator[Row]:
    header = find_header(source)
    dialogue, context, response = header.columns
    needed = max(dialogue or 0, context, response) + 1
    quoted = (
        header.separator != "\t" or source.options.format == "csv" or _uses_quotes(source, header)
    )
    for line, cells in _records(source, header, quoted):
        filled = _trimmed(cells)
        if not filled or filled == header.names:  # an empty row, or the header of a joined file
            continue
        if len(cells) < needed or len(filled) > len(header.names):
            yield Row(line)
        else:
            group = None if dialogue is None else cells[dialogue].strip() or None
            yield Row(line, group, cells[context], cells[response])


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _records(source: Source, header: Header, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row below the header, with the line that it starts on."""
    reader = csv.reader(
        islice(source.lines(), header.line, None),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{source.path}, line {line} has a broken quoted field ({error}). "
            'Put quotes around the whole field, and write a quote inside it as "".'
        ) from error


def _uses_quotes(source: Source, header: Header) -> bool:
    """Whether a TSV's quotes are syntax, as spreadsheets write them, rather than text.

    They are if every one of them is placed as a writer would place it, and some field needed
    them. A lone quote therefore never swallows the rows after it.
    """
    lines, copies = tee(islice(source.lines(), header.line - 1, None))
    reader = csv.reader(lines, delimiter="\t", strict=True)
    needed, read = False, 0
    try:
        for cells in reader:
            written = "".join(islice(copies, reader.line_num - read))
            if '"' in written:
                swallowed = any("\t" in cell and "\n" in cell for cell in cells)
                if (
                    swallowed
                    or len(cells) < len(header.names)
                    or not _WELL_QUOTED.fullmatch(written)
                ):
                    return False
                needed |= not read or bool(re.search('[",\t\n]', "".join(cells)))
            read = reader.line_num
    except csv.Error:
        return False
    return needed
