"""Parquet tables. A row's "line" is its number."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from ml.errors import UserError
from spark_jobs.readers.columns import match_columns, unknown_columns
from spark_jobs.readers.source import Row, Source


def read(source: Source) -> Iterator[Row]:
    with source.bytes() as file:
        table = pq.ParquetFile(file)
        schema = table.schema_arrow
        columns = match_columns(schema.names, source)
        if not columns:
            raise unknown_columns(schema.names, source)
        names = [schema.names[place] for place in columns if place is not None]
        for name in names:
            if pa.types.is_nested(schema.field(name).type):
                raise UserError(f"{source.path} has lists or records in {name!r}. Give it text.")
        number = 0
        for batch in table.iter_batches(columns=names):
            cells = (batch[name].cast(pa.string()).to_pylist() for name in names)
            for *dialogue, context, response in zip(*cells, strict=True):
                number += 1
                yield Row(number, next(iter(dialogue), None) or None, context or "", response or "")
