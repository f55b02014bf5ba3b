"""Parquet tables. A row's "line" is its number."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ml.errors import UserError
from spark_jobs.readers.columns import Header, Layout
from spark_jobs.readers.records import Records
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import Source

_AT_ONCE = 2000  # rows


def _cells(column: pa.Array) -> list[Any]:
    return (column if pa.types.is_nested(column.type) else column.cast(pa.string())).to_pylist()


def read(source: Source) -> Iterator[Item]:
    with source.bytes() as file:
        table, records = pq.ParquetFile(file), Records(source)
        header = Header(table.schema_arrow.names, source)
        if not (layout := header.layout(nested=True)):
            raise header.unknown()
        names = [header.names[place] for place in layout.places.values()]
        for name in names if layout.shape == "pairs" else ():
            if pa.types.is_nested(table.schema_arrow.field(name).type):
                raise UserError(f"{source.path} has lists or records in {name!r}. Give it text.")
        chosen = Layout(layout.shape, {part: place for place, part in enumerate(layout.places)})
        batches = table.iter_batches(_AT_ONCE, columns=list(dict.fromkeys(names)))
        rows = (zip(*(_cells(batch[name]) for name in names), strict=True) for batch in batches)
        for number, cells in enumerate((cells for some in rows for cells in some), 1):
            yield records.of_cells(number, chosen, cells)
