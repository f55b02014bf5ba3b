"""From a reply's id and what was sent, to a stored entry."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cachetools import TTLCache

from assets.home.feedback import Entry, Feedback, Outcome
from ml.responder import Reply
from ml.runtime import UserError
from ml.text.phrases import Phrases
from ml.text.tokens import BLANK, clean
from pipeline.serving.refusals import Refusal

_DAY, _ROOM, _OVERHEAD = (
    24 * 3600,
    32_000_000,
    500,
)  # seconds; bytes in all, and of each beside text
_TURNS = 199  # that are kept of a conversation, so that the first is a customer's


class _Waiting(NamedTuple):
    version: int | None
    turns: Sequence[str]
    suggestions: list[str]

    def size(self) -> int:
        return _OVERHEAD + sum(map(sys.getsizeof, [*self.turns, *self.suggestions]))


class Listener:
    def __init__(self, store: Feedback | None, withheld: Callable[[], Phrases]) -> None:
        self.store, self._withheld, self._writer = store, withheld, ThreadPoolExecutor(1)
        self._waiting: TTLCache[str, _Waiting] = TTLCache(_ROOM, _DAY, getsizeof=_Waiting.size)

    def expect(
        self, reply: str, version: int | None, turns: Sequence[str], replies: Sequence[Reply]
    ) -> None:
        if self.store:
            said = [each.reply for each in replies if each.reply]
            self._waiting[reply] = _Waiting(version, turns[-_TURNS:], said)

    async def record(self, reply: str, sent: str | None) -> Outcome:
        if not self.store:
            raise Refusal(409, "This server has no home. To keep feedback, give it --feedback DIR.")
        waiting, sent = self._waiting.get(reply), (sent or "").strip()
        job = self._writer.submit(self._record, self.store, reply, waiting, sent)
        try:
            return await asyncio.wrap_future(job)
        except (UserError, OSError) as error:
            raise Refusal(503, f"It was not kept. {error}", {"Retry-After": "5"}) from error

    def _record(self, store: Feedback, reply: str, waiting: _Waiting | None, sent: str) -> Outcome:
        if waiting:
            turns = [*waiting.turns, sent] if sent else []
            turns = turns[len(turns) % 2 :]  # an agent may have opened it
            exchanges = self._kept([*zip(turns[::2], turns[1::2], strict=True)])
            entry = Entry(reply, waiting.version, outcome_of(waiting.suggestions, sent), exchanges)
        else:
            entry = self._revised(store.get(reply), sent)
        store.put(entry)
        return entry.outcome

    def _revised(self, entry: Entry | None, sent: str) -> Entry:
        """After a restart, only what was stored is left of a conversation."""
        if not entry or (sent and not entry.exchanges):
            raise Refusal(404, "No reply with that id is waiting. It may be over a day old.")
        earlier, last = [*entry.exchanges[:-1]], []
        if sent and (last := self._kept([(entry.exchanges[-1][0], sent)])) == entry.exchanges[-1:]:
            return entry
        outcome: Outcome = "edited" if sent else "discarded"
        outcome = "unaided" if entry.outcome == "unaided" else outcome
        return Entry(entry.id, entry.version, outcome, earlier + last if sent else [])

    def _kept(self, exchanges: Sequence[tuple[str, str]]) -> list[list[str]]:
        """Masked, whatever the home's settings, and less what is blocked or forgotten."""
        from spark_jobs.cleaning.rules import Rules

        rules, kept = Rules(blocked=self._withheld()), list[list[str]]()
        for written in exchanges:
            line, whole = zip(*map(rules.forms, written), strict=True)
            kept.append([*whole] if all(whole) and not rules.withheld(written, line, whole) else [])
        return [*filter(None, kept)] if kept and kept[-1] else []


def outcome_of(suggestions: Sequence[str], sent: str) -> Outcome:
    if not suggestions:
        return "unaided"
    if not sent:
        return "discarded"
    return "as_is" if any(_fills(clean(each), clean(sent)) for each in suggestions) else "edited"


def _fills(suggestion: str, sent: str) -> bool:
    """To fill a blank is no edit."""
    first, *others = BLANK.split(suggestion)[::2]
    if not others or not sent.startswith(first):
        return sent == first
    end = len(first)
    for part in others[:-1]:
        if (found := sent.find(part, end + 1)) < 0:
            return False
        end = found + len(part)
    return sent.endswith(others[-1]) and end + len(others[-1]) < len(sent)
