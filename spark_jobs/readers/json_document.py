"""One JSON document, streamed: a list of records, or an object that holds such lists.

A record's "line" is its number.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

import ijson

from ml.errors import UserError
from spark_jobs.readers.columns import Header
from spark_jobs.readers.records import Records
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import MAX_LINE, MAX_NESTING, Source

_DEEPER = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_AT_ONCE = 2**18  # characters


@dataclass
class _Metered:
    """The text as UTF-8, which stops when one record has taken too much of it."""

    source: Source
    file: IO[str]
    taken: int = 0

    def read(self, size: int) -> bytes:
        if self.taken > MAX_LINE + _AT_ONCE:
            raise UserError(
                f"{self.source.path} has a line or record over {MAX_LINE:,} characters long. "
                "Give a file with one pair, message or dialogue a record."
            )
        text = self.file.read(size)
        self.taken += len(text)
        return text.replace("\ufeff", "").encode()


def _values(source: Source) -> Iterator[Any]:
    is_unplaced_turn = lru_cache(256)(lambda keys: Header(keys, source).is_unplaced_turn())
    with source.text() as file:
        metered = _Metered(source, file)
        events = ijson.basic_parse(metered, buf_size=_AT_ONCE, multiple_values=True)

        def value(event: str, found: Any, depth: int) -> Any:
            """The whole of what begins with `event`, inside `depth` lists or objects."""
            builder, inside = ijson.ObjectBuilder(), depth
            while True:
                builder.event(event, found)
                if (inside := inside + _DEEPER.get(event, 0)) > MAX_NESTING:
                    raise source.too_deep("a record")
                if inside == depth:
                    metered.taken = 0
                    return builder.value
                event, found = next(events)

        def inside(end: str) -> Iterator[tuple[str, Any]]:
            return iter(events.__next__, (end, None))

        for root, (event, _) in enumerate(events, 1):
            if event == "start_array":
                yield from (value(event, found, 1) for event, found in inside("end_array"))
                continue
            rest, listed = {}, False
            for _, key in inside("end_map") if event == "start_map" else ():
                event, found = next(events)
                if event != "start_array":
                    rest[key] = value(event, found, 1)
                    continue
                for each in inside("end_array"):
                    listed, record = True, value(*each, 2)
                    if isinstance(record, dict) and is_unplaced_turn(tuple(record)):
                        record["dialogue_id"] = f"{root}/{key}"  # the list that it stands in
                    yield record
            if not listed:
                yield rest


def read(source: Source) -> Iterator[Item]:
    return Records(source).of_json(enumerate(_values(source), 1))
