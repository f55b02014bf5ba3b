"""The home's approved.csv. People edit it too, so their columns and separator are kept."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, Self

from ml.runtime import UserError, atomic
from spark_jobs.readers import delimited
from spark_jobs.readers.answers import MAX_ANSWERS, checked, too_many
from spark_jobs.readers.columns import plain_name
from spark_jobs.readers.source import Source
from spark_jobs.readers.tables import trimmed
from spark_jobs.settings import NO_COLUMN, ReadOptions

_FILE = "file"
_AS_SAVED = ReadOptions(label_column=NO_COLUMN)


class Row(NamedTuple):
    question: str
    answer: str
    file: str = ""  # that it was added from. With none, it is a correction
    line: int = 0
    cells: Mapping[int, str] = {}  # as they were read, by their places


def write_rows(file: IO[str], rows: Iterable[Sequence[str]], separator: str = ",") -> None:
    """A space keeps a spreadsheet from taking a text for a formula. It is dropped on reading."""
    safe = ([" " * cell.startswith(tuple("=+-@")) + cell for cell in row] for row in rows)
    csv.writer(file, delimiter=separator).writerows(safe)


@dataclass
class ApprovedTable:
    path: Path
    rows: list[Row] = field(default_factory=list)
    above: str = ""  # its header
    names: Sequence[str] = ("question", "answer", _FILE)
    places: Sequence[int] = (0, 1, 2)  # of those three
    separator: str = ","

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists() or not (source := Source(path, _AS_SAVED)).first_lines(1):
            return cls(path)
        found = delimited.find_table(source)
        if not found or found[0].layout.shape != "pairs":
            raise UserError(f"{path} needs a header with the columns question and answer.")
        (start, header, layout), separator = found
        names = header if _FILE in map(plain_name, header) else [*header, _FILE]
        sides = layout.places["context"], layout.places["response"]
        places = *sides, [*map(plain_name, names)].index(_FILE)
        by_file = defaultdict[str, list[tuple[int, str | None, str | None]]](list)
        read = dict[int, dict[int, str]]()
        for line, cells in delimited.rows(source, start, separator, quoted=True):
            read[line] = dict(enumerate(map(str.strip, cells)))
            question, answer, file = (read[line].get(place, "") for place in places)
            fits = len(trimmed(cells)) <= len(header)
            by_file[file].append((line, question if fits else None, answer))
        rows = [
            Row(question, answer, file, line, read[line])
            for file, own in by_file.items()
            for line, question, answer in checked(path, own)
        ]
        above = "".join(islice(source.lines(), start - 1))
        return cls(path, sorted(rows, key=lambda row: row.line), above, names, places, separator)

    def save(self) -> None:
        if len(self.rows) > MAX_ANSWERS:
            raise too_many(self.path)
        filled = ({**row.cells} | dict(zip(self.places, row[:3], strict=True)) for row in self.rows)
        rows = ([cells.get(place, "") for place in range(len(self.names))] for cells in filled)
        # Without the byte order mark, Excel would not read it as UTF-8.
        with atomic(self.path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
            file.write(self.above)
            write_rows(file, [self.names, *rows], self.separator)
