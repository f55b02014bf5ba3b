"""Parquet tables. A row's "line" is its number."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from ml.runtime import UserError
from spark_jobs.readers.columns import Header
from spark_jobs.readers.records import Records
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import Source

_AT_ONCE = 2000  # rows


def _cells(column: pa.Array) -> list[Any]:
    kind = column.type
    if kind in (pa.uuid(), pa.binary(16)):
        ids = column.cast(pa.binary(16)).to_pylist()
        return [each and str(UUID(bytes=each)) for each in ids]
    if kind in (pa.binary(), pa.large_binary()):  # text, or an id of any bytes
        return [(each or b"").decode(errors="backslashreplace") for each in column.to_pylist()]
    if pa.types.is_floating(kind):  # as pandas makes of whole numbers with gaps
        return [
            None if each is None or each != each else repr(each).removesuffix(".0")
            for each in column.to_pylist()
        ]
    return (column if pa.types.is_nested(kind) else column.cast(pa.string())).to_pylist()


def _may_be_time(kind: pa.DataType) -> bool:
    return pa.types.is_primitive(kind) or kind in (pa.string(), pa.large_string())


def read(source: Source) -> Iterator[Item]:
    with source.bytes() as file:
        table, records = pq.ParquetFile(file), Records(source)
        schema = table.schema_arrow
        if not (layout := (header := Header(schema.names, source)).layout(nested=True)):
            raise header.unknown()
        for field in map(schema.field, layout.places.values() if layout.shape == "pairs" else ()):
            inner = getattr(field.type, "value_type", None)
            if pa.types.is_nested(field.type) and not (inner and pa.types.is_struct(inner)):
                raise UserError(
                    f"{source.path} has lists or records in {field.name!r}. Give it text."
                )
        others = (place for place in layout.others if _may_be_time(schema.field(place).type))
        places = {*layout.places.values(), *dict(layout.marks), *others}
        names, number = [schema.names[place] for place in places], 0
        for batch in table.iter_batches(_AT_ONCE, columns=names):
            columns = (
                _cells(batch[name]) if name in names else repeat(None) for name in schema.names
            )
            for cells in zip(*columns, strict=False):
                number += 1
                yield from records.of_cells(number, layout, cells)
