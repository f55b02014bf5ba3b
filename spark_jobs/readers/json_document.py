"""One JSON document, streamed: a list of records, or an object that holds such lists.

A record's "line" is its number.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import IO, Any

import ijson

from spark_jobs.readers.columns import Header
from spark_jobs.readers.json_lines import decoded
from spark_jobs.readers.records import Records
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import MAX_LINE, MAX_NESTING, Source

_DEEPER = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_AT_ONCE = 2**18  # characters


@dataclass
class Holder:
    """An object with a list of records."""

    number: int
    fields: dict[str, Any] = field(default_factory=dict)  # those above the list
    key: str = ""  # of the list


@dataclass
class _Metered:
    """The text as UTF-8, which stops when one record has taken too much of it."""

    source: Source
    file: IO[str]
    taken: int = 0

    def read(self, size: int) -> bytes:
        if self.taken > MAX_LINE + _AT_ONCE:
            raise self.source.too_long()
        text = self.file.read(size)
        self.taken += len(text)
        return text.replace("\ufeff", "").encode()


def stream(source: Source, enters: Callable[[str, str], bool]) -> Iterator[tuple[Any, Holder]]:
    """Each record, which is held whole. `enters` says what is instead gone through piece by piece.

    It is given a dotted path of keys, and "start_map" or "start_array".
    """
    with source.text() as file:
        metered, numbers = _Metered(source, file), count(1)
        events = ijson.basic_parse(metered, buf_size=_AT_ONCE, multiple_values=True)

        def whole(event: str, found: Any, depth: int) -> Any:
            builder, inside = ijson.ObjectBuilder(), depth
            while True:
                builder.event(event, found)
                if (inside := inside + _DEEPER.get(event, 0)) > MAX_NESTING:
                    raise source.too_deep("a record")
                if inside == depth:
                    metered.taken = 0
                    return builder.value
                event, found = next(events)

        def of_list(path: str, holder: Holder) -> Iterator[tuple[Any, Holder]]:
            for event, found in iter(events.__next__, ("end_array", None)):
                if path and event == "start_map" and enters(path, event):
                    yield from of_object(path)
                else:
                    yield whole(event, found, 1 + bool(path)), holder

        def of_object(path: str) -> Iterator[tuple[Any, Holder]]:
            holder, listed = Holder(next(numbers)), False
            for _, holder.key in iter(events.__next__, ("end_map", None)):
                (event, found), inner = next(events), f"{path}.{holder.key}".lstrip(".") or "."
                if event in _DEEPER and enters(inner, event):
                    for record in (
                        of_object(inner) if event == "start_map" else of_list(inner, holder)
                    ):
                        listed = True
                        yield record
                else:
                    holder.fields[holder.key] = whole(event, found, 1)
            if not (listed or path):
                yield holder.fields, holder

        for event, _ in events:
            if event in _DEEPER:
                yield from of_object("") if event == "start_map" else of_list("", Holder(0))


def _values(source: Source) -> Iterator[Any]:
    with source.text() as file:
        start = file.read(_AT_ONCE).lstrip("\ufeff")
    if is_one_record(alone := decoded(start, 1, source), source):
        yield alone
        return
    is_unplaced_turn = lru_cache(256)(lambda keys: Header(keys, source).is_unplaced_turn())
    for record, holder in stream(source, lambda _, event: event == "start_array"):
        if holder.number and isinstance(record, dict) and is_unplaced_turn(tuple(record)):
            record["dialogue_id"] = f"{holder.number}/{holder.key}"  # the list that it stands in
        yield record


def is_one_record(value: Any, source: Source) -> bool:
    """Whether an object is a pair or a dialogue itself, rather than a holder of lists of them."""
    if not (
        isinstance(value, dict) and (layout := Header(tuple(value), source).layout(nested=True))
    ):
        return False
    if layout.shape != "dialogues":
        return True
    turns = [*value.values()][layout.places["turns"]]
    first = turns[0] if isinstance(turns, list) and turns else None
    if not isinstance(first, dict):
        return isinstance(first, str)
    header = Header(tuple(first), source)
    return header.is_unplaced_turn() or not header.layout(nested=True)


def read(source: Source) -> Iterator[Item]:
    return Records(source).of_json(enumerate(_values(source), 1))
