"""The shapes that every format comes down to."""

from collections.abc import Sequence
from typing import NamedTuple

from ml.text.tokens import pattern

# What a file may say of a message. Each is a reason under which it is counted as dropped.
NOTE, EVENT, AUTOMATIC = "internal_note", "system_event", "automatic"
DRAFT, BAD = "draft", "marked_bad"
BOT = "bot"  # automatic where people also answer each other, and else the one who answers
_WIDE = r"[\p{Han}\u3000-\u303f\uff00-\uffef]"  # Chinese, and its punctuation


class Row(NamedTuple):
    """A pair as read. A malformed row has only its line."""

    line: int
    dialogue: str | None = None
    context: str | None = None
    response: str | None = None
    asker: int | None = None  # a hash of the context's speaker
    # In a tree of replies, the rows of one branch are a conversation, in order of their turns.
    branch: int = 0
    turn: int = 0


class LeftOut(NamedTuple):
    """A pair or a reply that its file marks."""

    reason: str


class Turn(NamedTuple):
    text: str  # empty for a picture or the like, which still takes its turn
    speaker: str | None = None
    role: str | None = None  # or a name, if the file gives that too
    line: int = 0  # if it has one of its own
    mark: str | None = None
    answers: Turn | None = None  # in a chat, the message that it names
    answerer: str | None = None  # and who names this one


class Dialogue(NamedTuple):
    line: int
    name: str | None
    turns: Sequence[Turn]


class Message(NamedTuple):
    """A turn on a row of its own, placed by its time or by what it replies to."""

    dialogue: str | None
    turn: Turn
    time: str | None = None
    id: str | None = None
    parent: str | None = None
    record: int = 0  # that holds the whole dialogue, whose name another record may have too
    clues: dict[str, str] | None = None  # other columns that may give the order


Item = Row | LeftOut | Dialogue | Message


def unsegmented(text: str) -> str:
    """Chinese as it was typed, from a corpus that has spaces between its words or characters."""
    if text.isascii() or not pattern(_WIDE).search(text):
        return text
    if all(len(part) == 1 for part in text.split()):
        return "".join(text.split())
    return pattern(rf"(?<={_WIDE}) | (?={_WIDE})").sub("", text)
