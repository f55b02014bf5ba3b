"""Raters' spreadsheets: written blind, and read back however they were saved."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xlsxwriter import Workbook

from ml.evaluation.rating.key import ITEM
from ml.evaluation.rating.scales import SCALES, SEND, Scale
from ml.runtime import UserError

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
        for column, width in enumerate((15, 110 if scale is SCALES[SEND] else 60, 60, 14)):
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


def headings_of(cells: list[str]) -> list[str]:
    """The headings, if this row is the header."""
    names = [cell.strip().casefold() for cell in cells]
    return names if {"item", "rating"} <= set(names) else []


def answers_in(path: Path, rows: Iterable[tuple[int, list[str]]], items: Items) -> Iterator[Answer]:
    names: list[str] = []
    replies = {known["shown"][1] for known in items.values()}
    for number, cells in rows:
        place = f"{path}, row {number}"
        if header := headings_of(cells):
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
