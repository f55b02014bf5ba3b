"""Rows of text under a header, from a delimited file or a workbook."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spark_jobs.readers.columns import Header, Layout
from spark_jobs.readers.records import Records
from spark_jobs.readers.shapes import Item, Row
from spark_jobs.readers.source import Source

HEADER_WITHIN = 30  # lines: a title or notes may stand above it


class Table(NamedTuple):
    line: int  # of its header
    names: list[str]
    layout: Layout


def trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def table_at(line: int, cells: list[str], source: Source) -> Table | None:
    """If `cells` are a header."""
    layout = Header(names := trimmed(cells), source).layout()
    return layout and Table(line, names, layout)


def items(table: Table, rows: Iterable[tuple[int, list[str]]], source: Source) -> Iterator[Item]:
    records, needed = Records(source), max(table.layout.places.values()) + 1
    width = len(table.names)
    for line, cells in rows:
        filled = trimmed(cells)
        if not filled or filled == table.names:  # an empty row, or the header of a joined file
            continue
        fits = len(cells) >= needed and len(filled) <= width
        if fits and len(cells) < width:
            cells += [""] * (width - len(cells))
        yield from records.of_cells(line, table.layout, cells) if fits else [Row(line)]
