"""Raters' spreadsheets: written blind, and read back however they were saved."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook
from xlsxwriter import Workbook

from ml.errors import UserError
from ml.rating.key import ITEM
from ml.rating.scales import SCALES, Scale

MAX_BYTES = 100_000_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
_HEADER_WITHIN = 30  # rows
Rows = list[list[str]]
Items = Mapping[str, Mapping[str, Any]]  # an item → one of its rows in the key


class Answer(NamedTuple):
    place: str  # the file and row, for messages
    item: str
    rating: int | None  # None if it was left empty


def write_sheet(path: Path, scale: Scale, items: Mapping[str, Sequence[str]]) -> None:
    """Every cell is written as a string, so that none becomes a formula, a number or a link."""
    with Workbook(path) as book:
        sheet, guide = book.add_worksheet("ratings"), book.add_worksheet("guide")
        bold = book.add_format({"bold": True})
        text = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        sheet.write_row(0, 0, ["item", scale.beside, "reply", "rating"], bold)
        for row, (item, shown) in enumerate(items.items(), 1):
            for column, cell in enumerate((item, *shown)):
                sheet.write_string(row, column, cell, text)
        for column, width in enumerate((15, 60, 60, 14)):
            sheet.set_column(column, column, width)
        sheet.freeze_panes(1, 0)
        legend = list(zip(scale.answers, scale.meanings.values(), strict=True))
        hint = "\n".join(f"{answer}: {meaning}" for answer, meaning in legend)
        choices = {"validate": "list", "source": scale.answers, "input_message": hint}
        sheet.data_validation(1, 3, len(items), 3, choices)
        guide.write_string(0, 0, scale.question, bold)
        for row, line in enumerate(legend, 2):
            guide.write_row(row, 0, line)
        guide.write_string(len(legend) + 3, 0, "Fill in the column `rating`. Keep each row whole.")
        guide.set_column(0, 0, 14)


def read_sheet(path: Path, items: Items) -> list[Answer]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES:,} bytes, so it is no rating sheet.")
    try:
        tables = _tables(path.read_bytes())
    except (CalamineError, csv.Error) as error:
        raise UserError(f"{path} cannot be read ({error}). Save it again as xlsx.") from error
    answers = [answer for rows in tables for answer in _answers(path, rows, items)]
    if not answers:
        raise UserError(
            f"{path} has no rows under the headings `item` and `rating`. "
            "Give a sheet from `protoedit rate export`, saved as xlsx, ods or UTF-8 CSV."
        )
    return answers


def _tables(content: bytes) -> list[Rows]:
    if content.startswith(_WORKBOOKS):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in book.sheet_names
        )
        return [[[*map(str, row)] for row in rows] for rows in sheets]
    # Items and ratings are ASCII, so the code page that the replies were saved in does not matter.
    lines = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None).readlines()
    return [
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        for separator in ",;\t|"
        if any(
            _columns(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            for line in lines[:_HEADER_WITHIN]
        )
    ]


def _columns(cells: list[str]) -> list[str]:
    """The headings, if this row is the header."""
    names = [cell.strip().casefold() for cell in cells]
    return names if {"item", "rating"} <= set(names) else []


def _answers(path: Path, rows: Rows, items: Items) -> Iterator[Answer]:
    names: list[str] = []
    replies = {known["shown"][1] for known in items.values()}
    for number, cells in enumerate(rows, 1):
        place = f"{path}, row {number}"
        if header := _columns(cells):
            if header.count("item") + header.count("rating") > 2:
                raise UserError(f"{place} has two columns `item` or `rating`. Keep one of each.")
            names = header
            continue
        row = dict(zip(names, map(str.strip, cells), strict=False))
        item, typed = row.get("item", "").lower(), row.get("rating", "")
        if item not in items:
            if typed and (ITEM.fullmatch(item) or row.get("reply") in replies):
                raise UserError(
                    f"{place}: this home's key has no item {item[:40]!r}. Restore the column "
                    "`item`, and import into the home that the sheet was exported from."
                )
            continue  # an empty row, a note or a total
        if any(map(str.strip, cells[len(names) :])):
            raise UserError(f"{place} has more cells than headings. Give every column a heading.")
        if row.get("reply") in replies and row["reply"] != items[item]["shown"][1]:
            raise UserError(f"{place} has another item's reply. Sort whole rows, not one column.")
        scale = SCALES[items[item]["kind"]]
        rating = scale.parse(typed)
        if typed and rating is None:
            allowed = ", ".join(scale.answers)
            raise UserError(f"{place}: {typed[:40]!r} is no rating. Give one of {allowed}.")
        yield Answer(place, item, rating)
