"""What a language model is shown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ml.lm.writer import Messages

SHOWN, _TURNS = 2, 5  # prototypes; the last turns. Reading them is a third of a reply's time
_LONGEST = 1500  # characters of a turn. Of more, the end is read
_INSTRUCTION = (
    "You are a person in a conversation. The first {count} exchanges are examples from other "
    "conversations. Reply as they do, and keep their {{blanks}}."
)
_PLAIN = "You write the next reply in a conversation. Answer with the reply alone, and be brief."
_MARKUP = re.compile(r"<(?=\S)|\[(?=/?[A-Z_]+\])")  # with which chat templates end a turn
_LEAST_ROOM, _MOST_ROOM = 22, 400  # tokens


class Example(NamedTuple):
    """A prototype, with its details blanked."""

    context: str
    response: str


def prompt(turns: Sequence[str], examples: Sequence[Example]) -> Messages:
    """The prototypes come as earlier turns, the best last, which a small model follows best."""
    count = min(_TURNS, len(turns) - (len(turns) + 1) % 2)  # templates want the user to start
    said = [*(side for each in examples[:SHOWN][::-1] for side in each), *turns[-count:]]
    instruction = _INSTRUCTION.format(count=len(examples[:SHOWN]))
    return [
        {"role": "system", "content": instruction},
        *(
            {"role": ("user", "assistant")[at % 2], "content": _text(t)}
            for at, t in enumerate(said)
        ),
    ]


def plain_prompt(turns: Sequence[str], examples: Sequence[Example]) -> Messages:
    """The baselines': what one would write first."""
    last = turns[-_TURNS:]
    past = "".join(f"Message: {_text(c)}\nReply: {_text(r)}\n" for c, r in examples)
    said = "".join(
        f"{('You', 'Them')[(len(last) - at) % 2]}: {_text(turn)}\n" for at, turn in enumerate(last)
    )
    asked = f"Similar past exchanges:\n{past}\n" * bool(past) + f"The conversation:\n{said}"
    return [
        {"role": "system", "content": _PLAIN},
        {"role": "user", "content": f"{asked}\nWrite your next reply."},
    ]


def room_for(examples: Sequence[Example]) -> int:
    """The tokens that a reply may have: a little more than the longest prototype."""
    longest = max((len(each.response.encode()) for each in examples), default=0)
    return min(max(longest // 3, _LEAST_ROOM), _MOST_ROOM)


def _text(turn: str) -> str:
    return _MARKUP.sub(r"\g<0> ", turn[-_LONGEST:].encode(errors="replace").decode())
