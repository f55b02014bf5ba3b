"""The three shapes that every format comes down to, and how a dialogue becomes pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from ml.text import pattern

_NOT_DIALOGUE = frozenset(
    ("system", "developer", "tool", "function", "function_call", "observation", "ipython")
)
_SAME_ROLE = {"gpt": "assistant", "human": "user"}
_MOST_NAMED = 12  # speakers, in a message
_WIDE = r"[\p{Han}\u3000-\u303f\uff00-\uffef]"  # Chinese, and its punctuation


class Row(NamedTuple):
    """A pair as read. A malformed row has only its line."""

    line: int
    dialogue: str | None = None
    context: str | None = None
    response: str | None = None


class Turn(NamedTuple):
    text: str
    speaker: str | None = None
    role: str | None = None  # if the file gives that too
    line: int = 0  # if it has one of its own


class Dialogue(NamedTuple):
    line: int
    name: str | None
    turns: Iterable[Turn]


class Message(NamedTuple):
    """A turn on a row of its own, placed by its time or by what it replies to."""

    dialogue: str | None
    turn: Turn
    time: str | None = None
    id: str | None = None
    parent: str | None = None


Item = Row | Dialogue | Message


def _plain(name: str | None) -> str:
    plain = (name or "").strip().casefold()
    return _SAME_ROLE.get(plain, plain)


@dataclass
class Roles:
    """Whose turns are dialogue, and whose replies are kept."""

    wanted: str | None
    seen: dict[str, None] = field(default_factory=dict)  # the first few

    def speaks(self, turn: Turn) -> bool:
        name = turn.role or turn.speaker
        if name and len(self.seen) < _MOST_NAMED:
            self.seen[name] = None
        return _plain(name) not in _NOT_DIALOGUE or _plain(name) == _plain(self.wanted)

    def replies(self, turn: Turn) -> bool:
        return not self.wanted or _plain(self.wanted) in (_plain(turn.speaker), _plain(turn.role))


def pairs_of(dialogue: Dialogue, roles: Roles) -> Iterator[Row]:
    """Each turn with the next, once one speaker's consecutive messages are joined."""
    spoken = filter(roles.speaks, dialogue.turns)
    runs = groupby(spoken, lambda turn: _plain(turn.speaker) or object())
    name = dialogue.name or str(dialogue.line)
    for before, turn in pairwise(_joined(list(run)) for _, run in runs):
        if roles.replies(turn):
            yield Row(turn.line or dialogue.line, name, before.text, turn.text)


def _joined(run: list[Turn]) -> Turn:
    return run[0] if len(run) == 1 else run[0]._replace(text=" ".join(each.text for each in run))


def unsegmented(text: str) -> str:
    """Chinese as it was typed, from a corpus that has spaces between its words or characters."""
    if text.isascii() or not pattern(_WIDE).search(text):
        return text
    if all(len(part) == 1 for part in text.split()):
        return "".join(text.split())
    return pattern(rf"(?<={_WIDE}) | (?={_WIDE})").sub("", text)
