"""Who answers, in order: a person, an approved answer that fits, and then the system."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from ml.approved.matching import PARAPHRASE, Match, Matcher
from ml.approved.slots import fill
from ml.approved.stored import Known, encode
from ml.data.approved import Approved, as_asked
from ml.details.lexicon import sentences
from ml.pretrained.encoder import Encoder
from ml.systems.answerer import Answerer, Candidate, Conversation, Prototype
from ml.text.diff import changes
from ml.text.language import language_of
from ml.text.tokens import clean

_ALARMING, _WORRYING = 0.6, 0.4  # likeness to an example: always; if nothing known is nearer
_SURELY_FITS, _RELATED = 0.8, 0.5  # likeness to a question: always; if it replaces the past reply
_SAMPLE, _REPLACED = 500, 3  # texts; past replies


@dataclass(frozen=True)
class HandOver:
    example: str


class Desk:
    def __init__(self, lists: Approved, encoder: Encoder, known: Known) -> None:
        self.lists, self.encoder = lists, encoder
        self.known = encode(encoder, lists.texts, known) if lists else {}
        vectors = dict(zip(lists.texts, self.known.values(), strict=True))
        self.match = Matcher(lists.entries, vectors, encoder)
        self._examples = np.array([vectors[each] for each in lists.hand_over], np.float32)
        self._questions = {as_asked(each.question): each for each in lists.entries}
        self._past_replies: Callable[..., list[str]] = lru_cache(2**12)(_past_replies)

    def __call__(
        self, asked: Conversation, system: Answerer
    ) -> HandOver | Iterator[Candidate] | None:
        """None if it is for the system. With an approved answer, no past reply is suggested: it
        may be what that corrects."""
        if not (self.lists and (message := clean(asked.message))):
            return None
        if entry := self._questions.get(as_asked(message)):
            return iter([self._candidate(Match(entry, 1, 1, 1), asked, 1.0)])
        if example := self._example(message, system):
            return HandOver(example)
        matches = self.match(self.encoder.remembered([message])[0])
        if matches and all(self._wins(matches[0], r, asked, system) for r in _best(system, asked)):
            return (self._candidate(each, asked, each.confidence) for each in matches)
        return None

    def _wins(self, match: Match, rival: Candidate, asked: Conversation, system: Answerer) -> bool:
        """Past messages are many, so one is usually nearer than any approved question."""
        if match.likeness >= min(_SURELY_FITS, max(rival.familiarity, _RELATED)):
            return True
        if match.likeness < (PARAPHRASE if asked.history else _RELATED) or not rival.prototype:
            return False
        replaced = self._past_replies(system, match.entry.question)
        return rival.prototype.response in replaced[: None if match.likeness >= PARAPHRASE else 1]

    def _example(self, message: str, system: Answerer) -> str | None:
        """One sentence of a long message is enough."""
        if not self.lists.hand_over:
            return None
        parts = [*dict.fromkeys([message, *(message[a:b] for a, b in sentences(message))])]
        likeness = self.encoder.likeness(self.encoder.remembered(parts) @ self._examples.T)
        for at in np.argsort(-likeness.max(1), kind="stable"):
            if (best := likeness[at].max()) < _WORRYING:
                break
            if best >= _ALARMING or best >= self._familiarity(parts[at], system):
                return self.lists.hand_over[likeness[at].argmax()]
        return None

    def _familiarity(self, text: str, system: Answerer) -> float:
        approved = (each.likeness for each in self.match(self.encoder.remembered([text])[0]))
        past = (each.familiarity for each in _best(system, Conversation(text)))
        return max([0, *approved, *past])

    def _candidate(self, match: Match, asked: Conversation, confidence: float) -> Candidate:
        entry, turns = match.entry, [*filter(str.strip, asked.history), asked.message]
        text, blanks = fill(entry.answer, turns, asked.facts, self._language)
        shown = Prototype(entry.pair_id, entry.question, entry.answer)
        edit = changes(entry.answer, text)
        return Candidate(text, match.score, shown, *edit, confidence, blanks, source="approved")

    @cached_property
    def _language(self) -> str:
        return language_of(self.lists.texts[:_SAMPLE])


def _best(system: Answerer, asked: Conversation, top: int = 1) -> list[Candidate]:
    (candidates,) = system.propose([asked], top)
    return [*islice(candidates, top)]


def _past_replies(system: Answerer, question: str) -> list[str]:
    """What the system would say to it, and so what its approved answer replaces."""
    best = _best(system, Conversation(question), _REPLACED)
    return [each.prototype.response for each in best if each.prototype]
