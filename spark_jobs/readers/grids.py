"""The cells of a spreadsheet that holds no conversations, such as a rater's."""

from collections.abc import Callable, Iterable

from python_calamine import CalamineWorkbook

from spark_jobs.readers import delimited
from spark_jobs.readers.source import Source

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
Grid = Iterable[tuple[int, list[str]]]  # each row's number and cells


def grids_of(source: Source, is_header: Callable[[list[str]], object]) -> list[Grid]:
    """A workbook's sheets, or a delimited file from its header on."""
    with source.bytes() as file:
        if file.read(4) in _WORKBOOKS:
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            rows = ([[*map(str, row)] for row in sheet.to_python(False)] for sheet in sheets)
            return [enumerate(each, 1) for each in rows]
    for line, separator, cells in delimited.splittings(source):
        if is_header(cells):
            return [delimited.rows(source, line - 1, separator, quoted=True)]
    return []
