"""JSON Lines: an object a line."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ml.errors import UserError
from spark_jobs.readers.columns import Columns, match_columns, unknown_columns
from spark_jobs.readers.source import Row, Source

# Numbers stay as they were written: 1.50 is something that people say.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode
_COLUMNS_WITHIN = 100  # lines


def _record(line: str) -> dict[str, Any]:
    try:
        record = _decode(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _text(value: Any) -> str | None:
    """A value's text: empty if it is null, and None if it is a list or an object."""
    if isinstance(value, str):
        return value.encode(errors="ignore").decode()  # an exporter may have cut an emoji in half
    if isinstance(value, bool):
        return json.dumps(value)
    return None if isinstance(value, list | dict) else ""


def read(source: Source) -> Iterator[Row]:
    @lru_cache(maxsize=256)
    def columns_of(keys: tuple[str, ...]) -> Columns | None:
        return match_columns(keys, source)

    keys: tuple[str, ...] = ()
    matched = False
    for number, line in enumerate(source.lines(), 1):
        if not line.strip():
            continue
        record = _record(line)
        if columns := columns_of(tuple(record)):
            matched, values = True, list(record.values())
            dialogue, context, response = (
                None if at is None else _text(values[at]) for at in columns
            )
            if context is not None and response is not None:
                yield Row(number, dialogue or None, context, response)
                continue
        keys = keys or tuple(record)
        yield Row(number)
        if not matched and number >= _COLUMNS_WITHIN:
            break
    if not matched and keys:
        raise unknown_columns(keys, source)
    if not matched:
        raise UserError(f"{source.path} is not JSON Lines. Write one whole object on each line.")
