"""CSV and TSV, as programs write them and as spreadsheets and people save them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, tee

from ml.runtime import UserError
from spark_jobs.readers.columns import Header
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import MAX_LINE, Source
from spark_jobs.readers.tables import HEADER_WITHIN, Table, items, table_at, trimmed

_SEPARATORS = {"csv": ",;|\t", "tsv": "\t"}
_MAX_HEADER = 100_000  # characters
_FIELD = r'(?:"(?:[^"]|"")*+"|[^"\t\n]*+)'
_WELL_QUOTED = re.compile(rf"{_FIELD}(?:\t{_FIELD})*+\n?")


def splittings(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    """Each line that could be the header, split at each separator."""
    csv.field_size_limit(MAX_LINE)
    for number, line in enumerate(islice(source.lines(), HEADER_WITHIN), 1):
        for separator in _SEPARATORS.get(source.options.format or "", "\t,;|"):
            reader = csv.reader([line[:_MAX_HEADER]], delimiter=separator, skipinitialspace=True)
            yield number, separator, next(reader, [])


def find_table(source: Source) -> tuple[Table, str] | None:
    """With its separator."""
    for number, separator, cells in splittings(source):
        if table := table_at(number, cells, source):
            return table, separator
    return None


def no_header(source: Source) -> UserError:
    """It names the columns of the first line that could head the rows below it, if one could."""
    lines = [*islice(source.lines(), 2 * HEADER_WITHIN)]
    for number, separator, cells in splittings(source):
        names = trimmed(cells)
        below = csv.reader((line[:_MAX_HEADER] for line in lines[number:]), delimiter=separator)
        widths = [len(row) for row in below if trimmed(row)]
        is_log = bool(names and re.match(r"\[?\d\d?:\d\d", names[0]))
        fits = widths.count(len(cells)) > 0.75 * len(widths) or (number == 1 and not widths)
        if len(names) > 1 and fits and not is_log:
            return Header(names, source).unknown()
    return source.unread("text that is no table")


def read(source: Source) -> Iterator[Item]:
    if not (found := find_table(source)):
        raise no_header(source)
    table, separator = found
    quoted = (
        separator != "\t"
        or source.options.format == "csv"
        or uses_quotes(source, table.line, len(table.names))
    )
    return items(table, rows(source, table.line, separator, quoted), source)


def rows(
    source: Source, after: int, separator: str, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row below line `after`, with the line that it starts on."""
    csv.field_size_limit(MAX_LINE)
    reader = csv.reader(
        islice(source.lines(), after, None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = after + 1
    try:
        for cells in reader:
            yield line, cells
            line = after + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{source.path}, line {line} has a broken quoted field ({error}). Unless the file is "
            'cut short, put quotes around the whole field, and write a quote inside it as "".'
        ) from error


def uses_quotes(source: Source, first: int, width: int) -> bool:
    """Whether a TSV's quotes are syntax, as spreadsheets write them, rather than text.

    They are if every one of them, from line `first` on, is placed as a writer would place it, and
    some field needed them. A lone quote therefore never swallows the rows after it.
    """
    lines, copies = tee(islice(source.lines(), first - 1, None))
    reader = csv.reader(lines, delimiter="\t", strict=True)
    needed, read = False, 0
    try:
        for cells in reader:
            written = "".join(islice(copies, reader.line_num - read))
            if '"' in written:
                swallowed = any("\t" in cell and "\n" in cell for cell in cells)
                if swallowed or len(cells) < width or not _WELL_QUOTED.fullmatch(written):
                    return False
                needed |= not read or bool(re.search('[",\t\n]', "".join(cells)))
            read = reader.line_num
    except csv.Error:
        return False
    return needed
