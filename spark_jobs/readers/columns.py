"""Which of a table's columns, or of a record's keys, hold what."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from ml.errors import UserError
from spark_jobs.readers.source import Source

PAIR_NAMES = (
    ("context", "response"),
    ("question", "answer"),
    ("prompt", "response"),
    ("prompt", "reply"),
    ("prompt", "completion"),
    ("message", "reply"),
    ("input", "output"),
    ("source", "target"),
)
# The first that is present wins.
_DIALOGUE_IDS = "dialogue_id dialog_id conversation_id thread_id session_id"
_NAMES = {
    "dialogue": f"{_DIALOGUE_IDS} conv_id chat_id ticket_id link_id "
    "conversation dialogue dialog thread session chat ticket root",
    "text": "text content message body utterance value",
    "speaker": "speaker from sender author speaker_id author_id role user username user_id name",
    "role": "role",
    "time": "turn turn_id timestamp time created_at created_utc sent_at datetime date",
    "clock": "time",
    "date": "date",  # of a time that stands in a column of its own
    "id": "id message_id utterance_id comment_id",
    "parent": "reply_to parent_id reply_to_id in_reply_to in_reply_to_id parent",
    "turns": "messages conversations conversation dialogue dialog turns utterances",
}
_TURN = ("text", "speaker", "role")


class Layout(NamedTuple):
    shape: Literal["pairs", "dialogues", "messages"]
    places: dict[str, int]  # what a column holds → its place in the header


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`Dialogue ID`, `dialogueId` and `dialogue_id` are one name."""
    return re.sub(r"[\s_\-]", "", name).casefold()


class Header:
    def __init__(self, names: Sequence[str], source: Source) -> None:
        self.names, self.source, self.options = names, source, source.options
        self.plain = [*map(plain_name, names)]

    def layout(self, nested: bool = False) -> Layout | None:
        """None if the names are not a header. Only a `nested` format's cell can hold turns."""
        options = self.options
        if options.context_column or options.response_column:
            return self._pairs()
        if options.text_column or options.speaker_column:
            return self._messages() or (self._dialogues() if nested else None)
        return self._pairs() or self._messages() or (self._dialogues() if nested else None)

    def turn(self) -> dict[str, int] | None:
        """The places in one of a dialogue's turns."""
        places = self._find(*_TURN)
        return places if "text" in places else None

    def is_unplaced_turn(self) -> bool:
        """Whether these are a turn's keys, with none that says which conversation it is from."""
        found = self._find("text", "speaker", "dialogue", "parent").keys()
        return found == {"text", "speaker"} and not self.options.dialogue_column

    def unknown(self) -> UserError:
        options, found = self.options, self._find("text", "speaker")
        shown = ", ".join(repr(name[:40]) for name in self.names[:12])
        if len(found) == 2 or options.text_column or options.speaker_column:
            wanted = [part for part in ("text", "speaker") if part not in found] or ["dialogue"]
            return UserError(
                f"{self.source.path} has no column for each message's {' or '.join(wanted)}; it "
                f"has {shown}. Name it with {' and '.join(f'--{w}-column' for w in wanted)}."
            )
        return UserError(
            f"{self.source.path} has no columns named {options.context_column or 'context'} and "
            f"{options.response_column or 'response'}; it has {shown}. Name the right ones with "
            "--context-column and --response-column, or add a header. For a message a row, use "
            "--text-column and --speaker-column."
        )

    def _pairs(self) -> Layout | None:
        choices = dict.fromkeys(
            (self.options.context_column or context, self.options.response_column or response)
            for context, response in PAIR_NAMES
        )
        found = [
            pair
            for pair in choices
            if all(map(self._has, pair)) and self._place(pair[0]) != self._place(pair[1])
        ]
        if len(found) > 1:
            raise UserError(
                f"{self.source.path} could be read as {' or '.join(map('/'.join, found))}. "
                "Choose with --context-column and --response-column."
            )
        if not found:
            return None
        context, response = map(self._place, found[0])
        places = {"context": context, "response": response}
        return Layout("pairs", places | self._named("dialogue", _DIALOGUE_IDS))

    def _messages(self) -> Layout | None:
        places = self._find(*_TURN)
        if "text" not in places:
            return None
        places |= self._find("id", "parent")
        linked = {"id", "parent"} <= places.keys()
        if not (linked or "speaker" in places):
            return None
        places |= self._named("dialogue", _NAMES["dialogue"]) | self._named("time", _NAMES["time"])
        if places.get("time") == self._find("clock").get("clock", -1):
            places |= self._find("date")
        # A column that is not understood might be what tells one conversation from the next.
        understood = len({*places.values()}) == sum(map(bool, self.plain))
        return Layout("messages", places) if linked or "dialogue" in places or understood else None

    def _dialogues(self) -> Layout | None:
        if places := self._find("turns"):
            return Layout("dialogues", places | self._named("dialogue", f"{_DIALOGUE_IDS} id"))
        return None

    def _find(self, *parts: str) -> dict[str, int]:
        places = {}
        for part in parts:
            chosen = getattr(self.options, f"{part}_column", None)
            if names := [*filter(self._has, [chosen] if chosen else _NAMES[part].split())]:
                places[part] = self._place(names[0])
        return places

    def _named(self, part: str, usual: str) -> dict[str, int]:
        """An optional column, which must be there if the options name it."""
        chosen = getattr(self.options, f"{part}_column")
        if chosen and not self._has(chosen):
            raise UserError(
                f"{self.source.path} has no column {chosen!r}. "
                f"Give --{part}-column one of: {', '.join(self.names)}."
            )
        name = chosen or next(filter(self._has, usual.split()), None)
        return {part: self._place(name)} if name else {}

    def _has(self, name: str) -> bool:
        return plain_name(name) in self.plain

    def _place(self, name: str) -> int:
        if self.plain.count(plain_name(name)) > 1:
            raise UserError(f"{self.source.path} has two columns named {name!r}. Rename one.")
        return self.plain.index(plain_name(name))
