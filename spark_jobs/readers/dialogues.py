"""Whose turns count, and how a dialogue's turns become pairs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b

from spark_jobs.asides import NEXT_MESSAGE, without_asides
from spark_jobs.readers.shapes import AUTOMATIC, BAD, BOT, EVENT, Dialogue, Row, Turn

_TOOLS = ("tool", "function", "function_call", "observation", "ipython")
_NOT_DIALOGUE = frozenset(("system", "developer", "thinking", "reasoning", *_TOOLS))
_SAME_ROLE = {"human": "user"} | dict.fromkeys(("gpt", "chatgpt", "bing", "bard"), "assistant")
_NOBODY = re.compile(  # in particular
    r"|(?:end[ _-]?)?user|customer|client|visitor|guest|caller|contact|requester|usr|agent|admin"
    r"|assistant|operator|support|staff|system|sys|bot|model|(?:speaker|person)?[ _]?[ab012]"
)
_MOST_NAMED = 12  # speakers, in a message


@lru_cache(maxsize=4096)
def _plain(name: str | None) -> str:
    plain = (name or "").strip().casefold()
    return _SAME_ROLE.get(plain, plain)


@lru_cache(maxsize=4096)
def asker_of(speaker: str | None) -> int | None:
    """A role names nobody: every ticket's "customer" is another."""
    if _NOBODY.fullmatch(name := _plain(speaker)):
        return None
    hashed = blake2b(name.encode(errors="replace"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


@dataclass
class Roles:
    """Whose turns are dialogue, and whose replies are kept, in one file."""

    wanted: str | None
    seen: dict[str, None] = field(default_factory=dict)  # the first few
    left_out: Counter[str] = field(default_factory=Counter)
    people_talk: bool = False  # whether two who are no bots have been seen to

    def admits(self, turn: Turn, opens: bool = False) -> bool:
        """To be asked once of each turn. A system's turn that `opens` is a prompt, and no event."""
        name = turn.role or turn.speaker
        if name and len(self.seen) < _MOST_NAMED:
            self.seen[name] = None
        reason, plain = turn.mark, _plain(name)
        if plain in _NOT_DIALOGUE:
            if plain == _plain(self.wanted):
                return True
            reason = EVENT if plain == "system" and not opens else None
        elif reason in (None, BAD, BOT) or (
            reason == AUTOMATIC and plain == _plain(self.wanted) == BOT
        ):
            return True
        self.left_out.update(filter(None, [reason]))
        return False

    def replies(self, turn: Turn) -> bool:
        return not self.wanted or _plain(self.wanted) in (_plain(turn.speaker), _plain(turn.role))

    def keeps(self, context: Turn, reply: Turn) -> bool:
        """A bad reply is no context either. A user's turn is marked only as not to be learnt."""
        if not self.replies(reply):
            return False
        if reply.mark == BAD:
            self.left_out[BAD] += 1
            return False
        return context.mark != BAD or _plain(context.role or context.speaker) == "user"


def pairs_of_dialogue(dialogue: Dialogue, roles: Roles) -> Iterator[Row]:
    turns = [turn for at, turn in enumerate(dialogue.turns) if roles.admits(turn, opens=not at)]
    roles.people_talk = roles.people_talk or len({turn.speaker for turn in turns}) > 1
    return pairs_of(dialogue.name or str(dialogue.line), turns, roles, dialogue.line)


def pairs_of(name: str, turns: Iterable[Turn], roles: Roles, line: int = 1) -> Iterator[Row]:
    """Each turn with the one that it names, else the one before, unless another answers that."""
    context = last = None
    for turn in map(_joined, _runs(turns)):
        if last and not _one_speaker(last, turn):
            context = last if last.answerer in (None, turn.speaker) else None
        if (asked := turn.answers or context) and roles.keeps(asked, turn):
            yield Row(turn.line or line, name, asked.text, turn.text, asker_of(asked.speaker))
        last = turn


def _one_speaker(first: Turn, second: Turn) -> bool:
    return bool(first.speaker) and _plain(first.speaker) == _plain(second.speaker)


def _runs(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    """One speaker's consecutive messages, as long as they answer the same thing."""
    run, answered = list[Turn](), None
    for turn in turns:
        goes_on = run and _one_speaker(run[-1], turn) and run[-1].mark == turn.mark
        if goes_on and (not turn.answers or turn.answers.text == answered):
            run.append(turn)
            continue
        if run:
            yield run
        asked = turn.answers or (run[-1] if run else None)
        run, answered = [turn], asked and asked.text
    if run:
        yield run


def _joined(run: list[Turn]) -> Turn:
    """Cleaning must tell the messages apart, or it would cut all after the first signature."""
    if len(run) == 1:
        return run[0]
    texts = [turn.text for turn in run if turn.text]
    text = (NEXT_MESSAGE if any(without_asides(each) != each for each in texts) else " ").join(
        texts
    )
    return run[0]._replace(text=text, answerer=run[-1].answerer)
