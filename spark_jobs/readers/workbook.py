"""Every sheet of an xlsx workbook that has a header. A "line" is a row of its sheet."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ml.runtime import UserError, log
from spark_jobs.readers.columns import Header
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import Source
from spark_jobs.readers.tables import HEADER_WITHIN, items, table_at, trimmed

MAX_UNPACKED = 500_000_000  # bytes
_ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2})_")  # a control character, such as a line's end
_STRICT = b"http://purl.oclc.org/ooxml/"
_USUAL_NAMES = {
    _STRICT + b"spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    _STRICT + b"officeDocument/relationships": (
        b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    ),
    b' conformance="strict"': b"",
}


def _shown(cell: Any) -> str:
    """As the spreadsheet shows it, where it took what was typed for a number."""
    value = cell.value
    if value is None or isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int) and cell.number_format == "General":
        return str(value)
    if not (style := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format)):
        return f"{value:.15g}"
    digits, places, percent = len(style[1]), len(style[2] or ""), style[3]
    width = digits + (places and places + 1)
    return f"{value * (100 if percent else 1):0{width}.{places}f}{percent}"


def _usual(archive: zipfile.ZipFile) -> io.BytesIO:
    """A workbook in Excel's strict format under the usual one's names, which openpyxl knows."""
    with zipfile.ZipFile(
        copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as renamed:
        for name in archive.namelist():
            content = archive.read(name)
            for strict, usual in _USUAL_NAMES.items():
                content = content.replace(strict, usual)
            renamed.writestr(name, content)
    return copy


def read(source: Source) -> Iterator[Item]:
    from openpyxl import load_workbook

    with source.bytes() as file:
        parts = (archive := zipfile.ZipFile(file)).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            if any(part.filename in ("mimetype", "[Content_Types].xml") for part in parts):
                raise source.unread("a document, and no xlsx workbook")
            raise UserError(f"{source.path} is a zip archive. Unpack it, and give its folder.")
        if sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise UserError(
                f"{source.path} unpacks to over {MAX_UNPACKED:,} bytes. Save it as CSV."
            )
        book = _usual(archive) if _STRICT in archive.read("_rels/.rels") else file
        sheets = load_workbook(book, read_only=True, data_only=True).worksheets
        found, passed_over = False, dict[str, list[str]]()
        for sheet in sheets:
            sheet.reset_dimensions()  # which some programs write wrongly
            rows = enumerate(([*map(_shown, row)] for row in sheet.rows), 1)
            for line, cells in islice(rows, HEADER_WITHIN):
                if table := table_at(line, cells, source):
                    found, width = True, len(table.names)
                    passed_over.pop(sheet.title, None)
                    padded = ((at, row + [""] * (width - len(row))) for at, row in rows)
                    yield from items(table, padded, source)
                    break
                if trimmed(cells) and len(passed_over.get(sheet.title, ())) < 2:
                    passed_over[sheet.title] = trimmed(cells)
        if not found:
            raise Header(next(iter(passed_over.values()), []), source).unknown()
        for title in passed_over:
            log.warning(f"{source.path}: the sheet {title!r} has no known header, and is left out.")
