"""A table's row, or a JSON value, as one of the shapes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ml.runtime import UserError
from spark_jobs.readers import instructions, marks
from spark_jobs.readers.columns import Header, Layout
from spark_jobs.readers.fields import content_of, label, text_of
from spark_jobs.readers.labels import Labels
from spark_jobs.readers.ordering import clue_places, is_in_order
from spark_jobs.readers.shapes import (
    BAD,
    BOT,
    Dialogue,
    Item,
    LeftOut,
    Message,
    Row,
    Turn,
    unsegmented,
)
from spark_jobs.readers.source import Source

END_OF_MESSAGE, END_OF_TURN = "__eou__", "__eot__"
_KEYS_WITHIN = 100  # records
_SIDES = {True: "customer", False: "agent", None: None}  # by whether a message came in


def _label(value: Any) -> str | None:
    if isinstance(value, dict):  # such as an author, with a name and an avatar
        return label(value, "role", "id", "name", "email", "type")
    return (text_of(value) or "").strip() or None


def _text_size(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return len(value) if isinstance(value, str) else sum(map(_text_size, inner))


class Records:
    def __init__(self, source: Source) -> None:
        self.source, self._labels = source, Labels(source)
        self.layout = lru_cache(256)(lambda keys: Header(keys, source).layout(nested=True))
        self._turn_layout = lru_cache(256)(lambda keys: Header(keys, source).turn())
        self._clues: dict[tuple[str, ...], dict[str, list[int]]] = {}

    def of_cells(self, line: int, layout: Layout, cells: Sequence[Any]) -> Iterable[Item]:
        places = layout.places
        if layout.shape == "messages":
            message = self._message(line, layout, cells)
            return [message if message and _is_placed(message, layout) else Row(line)]
        dialogue = _label(cells[places["dialogue"]]) if "dialogue" in places else None
        mark = self._mark(line, layout, cells)
        if mark and (mark != BAD or layout.shape == "pairs"):
            return [LeftOut(mark)]
        if layout.shape == "dialogues":
            return self.of_turns(line, dialogue, cells[places["turns"]], mark)
        if layout.shape == "instructions":
            parts = {part: cells[place] for part, place in places.items()}
            rejected = [LeftOut(BAD)] if parts.get("rejected") else []
            turns = instructions.conversation(parts)
            return [*self.of_turns(line, dialogue, turns, mark), *rejected]
        sides = cells[places["context"]], cells[places["response"]]
        context, response = text_of(sides[0]), text_of(sides[1])
        if context is None or response is None:
            parts = dict(zip(("prompt", "answer"), sides, strict=True))
            spoken = any(
                isinstance(side, list) and side and isinstance(side[0], dict) for side in sides
            )
            return self.of_turns(
                line, dialogue, instructions.conversation(parts) if spoken else None
            )
        if END_OF_MESSAGE in context or END_OF_MESSAGE in response:  # Ubuntu's has all the turns
            said = (
                " ".join(each.replace(END_OF_MESSAGE, " ").split())
                for each in [*context.split(END_OF_TURN), response]
            )
            return self.of_turns(line, dialogue, [*filter(None, said)])
        return [Row(line, dialogue, context, response)]

    def of_turns(
        self, line: int, name: str | None, values: Any, last_mark: str | None = None
    ) -> Iterable[Item]:
        if not isinstance(values, list):
            return [Row(line)]
        messages = [message for value in values if (message := self._turn(line, value))]
        if len(messages) < len(values):
            return [Row(line)]
        turns = [message.turn for message in messages]
        if last_mark and turns:
            turns[-1] = turns[-1]._replace(mark=last_mark)
        in_order = is_in_order([message.time for message in messages])
        waits = not in_order or any(each.parent or each.turn.mark == BOT for each in messages)
        if not (waits and all(turn.speaker for turn in turns)):
            return [Dialogue(line, name, turns)]
        times = map(str, range(len(turns))) if in_order else (each.time for each in messages)
        return [
            Message(name or str(line), turn, time, each.id, each.parent, line)
            for each, turn, time in zip(messages, turns, times, strict=True)
        ]

    def of_json(self, values: Iterable[tuple[int, Any]]) -> Iterator[Item]:
        """From each record's number and value."""
        strange, understood = None, False
        for count, (line, value) in enumerate(values):
            items: Iterable[Item] = [Row(line)]
            if isinstance(value, list):
                items = self.of_turns(line, None, value)
            # Sorted, because some dumps give each record's keys in another order.
            elif isinstance(value, dict) and (layout := self.layout(own := tuple(sorted(value)))):
                items = self.of_cells(line, layout, [*map(value.get, own)])
            understood = understood or items != [Row(line)]
            strange = strange or (value if isinstance(value, dict | list) else None)
            yield from items
            if not understood and count >= _KEYS_WITHIN:
                break
        if not understood:
            raise self._refusal(strange)

    def _refusal(self, record: Any) -> UserError:
        """Column options are advised only where they could work."""
        if not record:
            return UserError(
                f"{self.source.path} holds no JSON records. Write one whole object or list on "
                "each line, or one list of them."
            )
        layout = self.layout(tuple(record)) if isinstance(record, dict) else None
        if layout and layout.shape == "dialogues":
            record = [*record.values()][layout.places["turns"]]
        if isinstance(record, list):
            turn = next((each for each in record if isinstance(each, dict)), {})
            if not self._turn_layout(tuple(turn)) and _is_flat(turn):
                return Header(tuple(turn), self.source).unknown_turn()
        elif isinstance(record, dict) and not layout and _is_flat(record):
            return Header(tuple(record), self.source).unknown()
        return self.source.unread("JSON of another shape")

    def _turn(self, line: int, value: Any) -> Message | None:
        if isinstance(value, str):
            return Message(None, Turn(unsegmented(text_of(value) or ""), line=line))
        if not isinstance(value, dict):
            return None
        # A table of mixed records gives each the others' keys, as nulls.
        filled = {key: each for key, each in value.items() if each is not None and each != ""}
        if not self._turn_layout(tuple(filled)):
            filled = value if "role" not in value else {"content": None} | value  # a tool's call
        layout = self._turn_layout(tuple(filled))
        return layout and self._message(line, layout, [*filled.values()])

    def _message(self, line: int, layout: Layout, cells: Sequence[Any]) -> Message | None:
        places = layout.places
        said = {part: _label(cells[place]) for part, place in places.items() if part != "text"}
        speaker, role = said.get("speaker"), said.get("role")
        text = content_of(cells[places["text"]])
        if text is None and (role or speaker) not in ("tool", "function"):
            return None
        if not role and speaker and isinstance(author := cells[places["speaker"]], dict):
            role = label(author, "type")
        if not role and (inbound := said.get("inbound")):
            role = _SIDES[marks.truth(inbound)]
        mark = marks.mark_of_text(text := text or "") or marks.mark_of_speaker(role or speaker)
        if flagged := self._mark(line, layout, cells):
            mark = marks.strongest(mark, flagged)
        if kind := said.get("part"):
            mark = marks.strongest(mark, marks.mark_of_part(kind, text))
        time = said.get("time")
        time = f"{said['date']} {time}" if said.get("date") and time else time
        turn, clues = Turn(text, speaker, role, line, mark), self._clues_in(layout, cells)
        return Message(
            said.get("dialogue"), turn, time, said.get("id"), said.get("parent"), 0, clues
        )

    def _clues_in(self, layout: Layout, cells: Sequence[Any]) -> dict[str, str] | None:
        if not layout.others:
            return None
        if (key := tuple(layout.names)) not in self._clues:
            self._clues[key] = clue_places(
                {layout.names[at]: (at, cells[at]) for at in layout.others}
            )
        return {
            name: " ".join(text_of(cells[place]) or "" for place in places).strip()
            for name, places in self._clues[key].items()
        }

    def _mark(self, line: int, layout: Layout, cells: Sequence[Any]) -> str | None:
        found = []
        for place, rule in layout.marks:
            if isinstance(cell := cells[place], dict):
                found.append(marks.mark_of_field(layout.names[place], cell))
            elif rule:
                found.append(rule(text_of(cell) or ""))
        if "label" in layout.places and self._labels.is_false(
            _label(cells[layout.places["label"]]) or "", line
        ):
            found.append(BAD)
        return marks.strongest(*found) if found else None


def _is_placed(message: Message, layout: Layout) -> bool:
    """An event needs no speaker, since it is left out."""
    in_dialogue = message.dialogue or "dialogue" not in layout.places
    return bool(
        "parent" in layout.places or message.turn.mark or (message.turn.speaker and in_dialogue)
    )


def _is_flat(record: dict[str, Any]) -> bool:
    """Whether most of its text is in its own fields, which options can name."""
    own = sum(len(value) for value in record.values() if isinstance(value, str))
    return bool(record) and 2 * own >= _text_size(record)
