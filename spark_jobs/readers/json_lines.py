"""JSON Lines: a record a line."""

import json
from collections.abc import Iterator
from typing import Any

from spark_jobs.readers.records import Records
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import MAX_NESTING, Source

# Numbers stay as they were written: 1.50 is something that people say. NaN is pandas's null.
_decode = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
).decode


def decoded(line: str, number: int, source: Source) -> Any:
    """None if the line is not JSON."""
    try:
        value = _decode(line)
    except ValueError:
        return None
    except RecursionError:
        raise source.too_deep(f"line {number}") from None
    if line.count("[") + line.count("{") > MAX_NESTING and _is_too_deep(value):
        raise source.too_deep(f"line {number}")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            if isinstance(outer, list | dict)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, list | dict)
        ]
        if not level:
            return False
    return True


def values(source: Source) -> Iterator[tuple[int, Any]]:
    lines = enumerate(source.lines(), 1)
    return ((number, decoded(line, number, source)) for number, line in lines if line.strip())


def read(source: Source) -> Iterator[Item]:
    return Records(source).of_json(values(source))
