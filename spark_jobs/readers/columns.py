"""Which of a table's columns, or of a record's keys, hold what."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from ml.runtime import UserError
from spark_jobs.readers.marks import Rule, holds_marks, rule_for
from spark_jobs.readers.ordering import names_an_order
from spark_jobs.readers.source import Source
from spark_jobs.settings import NO_COLUMN

PAIR_NAMES = (
    "context/response question/answer prompt/response prompt/reply prompt/completion "
    "message/reply input/output source/target"
)
# Tried only if nothing else fits. The last is of the Ubuntu corpus's test sets.
_RARER_PAIR_NAMES = (
    "question/response query/response query/answer prompt/output prompt/answer input/response "
    "input/target inputs/targets problem/solution questions/answers q/a "
    "context/ground_truth_utterance"
)
# The first that is present wins.
_DIALOGUE_IDS = "dialogue_id dialog_id conversation_id thread_id session_id"
_NAMES = {
    "dialogue": f"{_DIALOGUE_IDS} conv_id chat_id ticket_id link_id "
    "conversation dialogue dialog thread session chat ticket root case_id channel_id",
    "text": "text content message body utterance value plain_body body_text html_body comment_body",
    "speaker": "speaker from sender author speaker_id author_id role user username user_id name "
    "sender_id sender_name author_name author_type sender_type",
    "role": "role author_role author_type sender_type actor_type user_type",
    "inbound": "inbound incoming",
    "part": "part_type",
    "time": "turn turn_id timestamp time created_at created_utc sent_at datetime date",
    "clock": "time",
    "date": "date",  # of a time that stands in a column of its own
    "id": "id message_id utterance_id comment_id tweet_id",
    "parent": "reply_to parent_id reply_to_id in_reply_to in_reply_to_id parent "
    "reply_to_message_id reply_to_msg_id parent_message_id "
    "in_response_to_tweet_id in_reply_to_status_id",
    "turns": "messages conversations conversation dialogue dialog turns utterances comments "
    "chat_messages",
    "label": "label",
    "history": "history",
    "instruction": "instruction",
    "input": "input context question prompt",
    "output": "output response answer completion instances",
    "prompt": "instruction prompt question query input context messages conversations",
    "chosen": "chosen chosen_response response_chosen preferred_output",
    "rejected": "rejected rejected_response response_rejected non_preferred_output",
}
_TURN = ("text", "speaker", "role", "inbound", "part")


Shape = Literal["pairs", "instructions", "dialogues", "messages"]


class Layout(NamedTuple):
    shape: Shape
    places: dict[str, int]  # what a column holds → its place in the header
    names: Sequence[str]
    marks: list[tuple[int, Rule | None]]  # columns that may mark a row, or hold a record that does
    others: list[int]  # of messages: the columns left, which may give their order


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`Dialogue ID`, `dialogueId` and `dialogue_id` are one name."""
    return re.sub(r"[\s_.\-]", "", name).casefold()


class Header:
    def __init__(self, names: Sequence[str], source: Source) -> None:
        self.names, self.source, self.options = names, source, source.options
        self.plain = [*map(plain_name, names)]

    def layout(self, nested: bool = False) -> Layout | None:
        """None if the names are not a header. Only a `nested` format's cell can hold turns."""
        options = self.options
        if options.context_column or options.response_column:
            return self._pairs(PAIR_NAMES) or self._pairs(_RARER_PAIR_NAMES)
        if options.text_column or options.speaker_column:
            return self._messages() or (self._dialogues() if nested else None)
        return (
            self._instructions()
            or self._pairs(PAIR_NAMES)
            or self._messages()
            or (self._dialogues() if nested else None)
            or self._pairs(_RARER_PAIR_NAMES)
            or (self._pairs("context/utterance") if self._has("label") else None)
        )

    def turn(self) -> Layout | None:
        """Of one of a dialogue's turns."""
        places = self._find(*_TURN, "id", "parent", "time")
        if "time" not in places and self.options.time_column != NO_COLUMN:
            times = [at for at, name in enumerate(self.names) if names_an_order(name)]
            places |= {"time": times[0]} if len(times) == 1 else {}
        return self._layout("messages", places)._replace(others=[]) if "text" in places else None

    def is_unplaced_turn(self) -> bool:
        """Whether these are a turn's keys, with none that says which conversation it is from."""
        found = self._find("text", "speaker", "dialogue", "parent").keys()
        return found == {"text", "speaker"} and not self.options.dialogue_column

    def unknown(self) -> UserError:
        options, found = self.options, self._find("text", "speaker")
        if len(found) == 2 or options.text_column or options.speaker_column:
            wanted = [part for part in ("text", "speaker") if part not in found] or ["dialogue"]
            alone = ", or give `--dialogue-column none` if the file is one conversation"
            return UserError(
                f"{self.source.path} has no column for each message's {' or '.join(wanted)}; it "
                f"has {self._shown}. Name it with {' and '.join(f'--{w}-column' for w in wanted)}"
                f"{alone if 'dialogue' in wanted else ''}."
            )
        return UserError(
            f"{self.source.path} has no columns named {options.context_column or 'context'} and "
            f"{options.response_column or 'response'}; it has {self._shown}. Name the right ones "
            "with --context-column and --response-column, or add a header. For a message a row, "
            "use --text-column and --speaker-column."
        )

    def unknown_turn(self) -> UserError:
        return UserError(
            f"{self.source.path} has no key for each turn's text; a turn has {self._shown}. Name "
            "it with --text-column, and its speaker with --speaker-column."
        )

    @property
    def _shown(self) -> str:
        return ", ".join(repr(name[:40]) for name in self.names[:12])

    def _pairs(self, names: str) -> Layout | None:
        choices = dict.fromkeys(
            (self.options.context_column or context, self.options.response_column or response)
            for context, response in (pair.split("/") for pair in names.split())
        )
        found = [
            pair
            for pair in choices
            if all(map(self._has, pair)) and self._place(pair[0]) != self._place(pair[1])
        ]
        if (
            found == [("context", "response")]
            and self._has("question")
            and not self.options.context_column
        ):
            found.append(("question", "response"))  # the context may be a passage to answer from
        if len(found) > 1:
            raise UserError(
                f"{self.source.path} could be read as {' or '.join(map('/'.join, found))}. "
                "Choose with --context-column and --response-column."
            )
        if not found:
            return None
        context, response = map(self._place, found[0])
        places = {"context": context, "response": response}
        return self._layout("pairs", places | self._named("dialogue", _DIALOGUE_IDS))

    def _instructions(self) -> Layout | None:
        found = self._find("instruction", "output", "chosen", "rejected")
        preferred = "chosen" in found and ("rejected" in found or "output" not in found)
        prompted = "instruction" in found or (self._has("prompt") and self._has("input"))
        if not (preferred or (prompted and "output" in found)):
            return None
        places = self._find("prompt", "history", *["input"] * prompted)
        if not ("prompt" in places or "rejected" in found):
            return None
        places["answer"] = found["chosen" if preferred else "output"]
        places |= self._find("rejected") if preferred else {}
        return self._layout("instructions", places | self._named("dialogue", _DIALOGUE_IDS))

    def _messages(self) -> Layout | None:
        places = self._find(*_TURN)
        if "text" not in places:
            return None
        places |= self._find("id", "parent")
        if threaded := self._has("ts") and self._has("thread_ts"):  # Slack's messages, as a table
            places |= {"id": self._place("ts"), "parent": self._place("thread_ts")}
        linked = {"id", "parent"} <= places.keys()
        if not (linked or "speaker" in places):
            return None
        places |= self._named("dialogue", _NAMES["dialogue"] + " channel" * threaded)
        places |= self._named("time", "ts " * threaded + _NAMES["time"])
        if places.get("time") == self._find("clock").get("clock", -1):
            places |= self._find("date")
        layout = self._layout("messages", places)
        # A column that is not understood might be what tells one conversation from the next.
        understood = self.options.dialogue_column == NO_COLUMN or all(
            names_an_order(self.names[place]) for place in layout.others
        )
        if not (linked or "dialogue" in places or understood):
            return None
        return layout._replace(others=[]) if self.options.time_column else layout

    def _dialogues(self) -> Layout | None:
        if places := self._find("turns"):
            return self._layout(
                "dialogues", places | self._named("dialogue", f"{_DIALOGUE_IDS} id")
            )
        return None

    def _layout(self, shape: Shape, places: dict[str, int]) -> Layout:
        labelled = self._find("label") if shape == "messages" else self._named("label", "label")
        places |= {part: at for part, at in labelled.items() if at not in places.values()}
        marks, others, of_turn = [], [], shape == "messages"
        for place, name in enumerate(self.names):
            free = place not in places.values()
            rule = rule_for(name, of_turn) if free else None
            if rule or (of_turn and holds_marks(name)):
                marks.append((place, rule))
            elif free and of_turn and self.plain[place]:
                others.append(place)
        return Layout(shape, places, self.names, marks, others)

    def _find(self, *parts: str) -> dict[str, int]:
        places = {}
        for part in parts:
            chosen = getattr(self.options, f"{part}_column", None)
            if names := [*filter(self._has, [chosen] if chosen else _NAMES[part].split())]:
                places[part] = self._place(names[0])
        return places

    def _named(self, part: str, usual: str) -> dict[str, int]:
        """An optional column, which must be there if the options name it."""
        if (chosen := getattr(self.options, f"{part}_column")) == NO_COLUMN:
            return {}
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
