"""A table's row, or a JSON value, as one of the three shapes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ml.errors import UserError
from spark_jobs.readers.columns import Header, Layout
from spark_jobs.readers.shapes import Dialogue, Item, Message, Row, Turn, unsegmented
from spark_jobs.readers.source import Source

_KEYS_WITHIN = 100  # records


def text_of(value: Any) -> str | None:
    """Empty for null, and None for a list or an object."""
    if isinstance(value, str):
        # An exporter may have cut an emoji in half.
        return value if value.isascii() else value.encode(errors="ignore").decode()
    if isinstance(value, list | dict):
        return None
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)


def _content(value: Any) -> str | None:
    """A message's text, which may come in parts, among pictures and tool calls."""
    if not isinstance(value, list):
        return text_of(value)
    parts = (part.get("text") if isinstance(part, dict) else part for part in value)
    return " ".join(filter(None, map(text_of, parts)))


def _label(cells: Sequence[Any], places: dict[str, int], part: str) -> str | None:
    value = cells[places[part]] if part in places else None
    if isinstance(value, dict):  # such as an author, with a name and an avatar
        value = next(filter(None, map(value.get, ("role", "id", "name"))), None)
    return (text_of(value) or "").strip() or None


class Records:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.layout = lru_cache(256)(lambda keys: Header(keys, source).layout(nested=True))
        self._turn_places = lru_cache(256)(lambda keys: Header(keys, source).turn())

    def of_cells(self, line: int, layout: Layout, cells: Sequence[Any]) -> Item:
        places = layout.places
        dialogue = _label(cells, places, "dialogue")
        if layout.shape == "pairs":
            context = text_of(cells[places["context"]])
            response = text_of(cells[places["response"]])
            whole = context is not None and response is not None
            return Row(line, dialogue, context, response) if whole else Row(line)
        if layout.shape == "dialogues":
            return self.of_turns(line, dialogue, cells[places["turns"]])
        turn = _turn(cells, places, line)
        placed = "parent" in places or (
            turn and turn.speaker and (dialogue or "dialogue" not in places)
        )
        if not (turn and placed):
            return Row(line)
        date, time, *links = (
            _label(cells, places, part) for part in ("date", "time", "id", "parent")
        )
        return Message(dialogue, turn, f"{date} {time}" if date and time else time, *links)

    def of_turns(self, line: int, name: str | None, values: Any) -> Item:
        if not isinstance(values, list):
            return Row(line)
        turns = [turn for turn in map(self._turn, values) if turn]
        return Dialogue(line, name, turns) if len(turns) == len(values) else Row(line)

    def of_json(self, values: Iterable[tuple[int, Any]]) -> Iterator[Item]:
        """From each record's number and value."""
        keys: tuple[str, ...] = ()
        understood = False
        for count, (line, value) in enumerate(values):
            if isinstance(value, list):
                understood = True
                yield self.of_turns(line, None, value)
            # Sorted, because some dumps give each record's keys in another order.
            elif isinstance(value, dict) and (layout := self.layout(own := tuple(sorted(value)))):
                understood = True
                yield self.of_cells(line, layout, [*map(value.get, own)])
            else:
                keys = keys or (tuple(value) if isinstance(value, dict) else ())
                yield Row(line)
            if not understood and count >= _KEYS_WITHIN:
                break
        if not understood and keys:
            raise Header(keys, self.source).unknown()
        if not understood:
            raise UserError(
                f"{self.source.path} holds no JSON records. Write one whole object or list on "
                "each line, or one list of them."
            )

    def _turn(self, value: Any) -> Turn | None:
        if isinstance(value, str):
            return Turn(unsegmented(text_of(value) or ""))
        if not isinstance(value, dict):
            return None
        if "role" in value and not self._turn_places(tuple(value)):
            value = value | {"content": None}  # a call of a tool may have none
        places = self._turn_places(tuple(value))
        return _turn(list(value.values()), places, 0) if places else None


def _turn(cells: Sequence[Any], places: dict[str, int], line: int) -> Turn | None:
    speaker, role = _label(cells, places, "speaker"), _label(cells, places, "role")
    text = _content(cells[places["text"]])
    if text is None and (role or speaker) in ("tool", "function"):
        text = ""
    return None if text is None else Turn(text, speaker, role, line)
