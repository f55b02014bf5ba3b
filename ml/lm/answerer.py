"""edit-lm as an `Answerer`: edit-plus finds the prototypes, and a language model edits them."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ml.details.lexicon import words_of
from ml.lm.adapter import as_folder
from ml.lm.choice import Choice, merits
from ml.lm.details import Screen
from ml.lm.prompts import SHOWN, Example, prompt, room_for
from ml.lm.writer import Draft, Writer, open_writer
from ml.plus.answerer import PlusAnswerer, turns_of
from ml.plus.confidence import log_odds, logistic
from ml.plus.system import Edit
from ml.runtime import UserError, log
from ml.systems import PLUS
from ml.systems.answerer import Candidate, Conversation, Model
from ml.text.diff import changes

_DRAFTS, RIVALS = 2, 3  # more drafts take longer, and were rated no better
_BLANK = 0.1  # the cost of one that its prototypes do not have
_PAUSE = 5  # seconds after a failure, in which nobody waits for another
_SENTENCES = re.compile(r"(?s).*[.!?。！？](?=\s|$)")


class Written(NamedTuple):
    candidate: Candidate
    evidence: list[float]  # for its confidence


class LmAnswerer:
    def __init__(self, model: Model, past: PlusAnswerer) -> None:
        self.past, self.encoder = past, past.plus.choose.encoder
        self.screen, learnt = Screen(past.plus.skeletons), model.parts.get("lm_calibration")
        is_own = learnt and learnt.model == model.lm.model  # else a home has since named another
        # Where agents have set phrases, a small model's drafts are worse until it shows otherwise.
        is_trusted = past.plus.skeletons.openness or model.lm.url
        self.untried = Choice() if is_trusted else Choice(threshold=0)
        self.choice: Choice = learnt if learnt and is_own else self.untried
        self._model, self._adapter = model, model.parts.get("adapter", {}) if is_own else {}
        self.failure, self._failed_at = "", -np.inf
        if self.choice.threshold and isinstance(self._opened, UserError):
            self._fail(self._opened)

    @property
    def writer(self) -> Writer:
        if isinstance(self._opened, UserError):
            raise UserError(str(self._opened))
        return self._opened

    @cached_property
    def _opened(self) -> Writer | UserError:
        """A model that would never be asked is never loaded."""
        try:
            with as_folder(self._adapter) as adapter:
                device = self._model.device.type
                return open_writer(self._model.lm, device, self.choice.revision, adapter)
        except UserError as error:
            return error

    def propose(
        self, conversations: Sequence[Conversation], top: int
    ) -> Iterator[Iterator[Candidate]]:
        return map(self._candidates, conversations)

    def shown(self, edits: Iterable[Edit]) -> list[Example]:
        return [Example(*self.past.prototype(each)[1:]) for each in islice(edits, RIVALS)]

    def written(self, asked: Conversation, edits: Sequence[Edit]) -> list[Written]:
        """The model's different drafts, under the rule on details. Each has its merit."""
        turns, examples = turns_of(asked), self.shown(edits[:SHOWN])
        drafts = self.writer(prompt(turns, examples), _DRAFTS, room_for(examples))
        texts = dict.fromkeys(filter(words_of, map(finished, drafts)))
        return [self._written(text, turns, asked, edits) for text in texts]

    def ranked(
        self, asked: Conversation, unedited: Sequence[Candidate], drafts: Sequence[Candidate]
    ) -> list[Candidate]:
        """The best unedited reply competes with the drafts. The others follow."""
        best, *others = unedited
        (merit,) = merits([best.text], turns_of(asked), self.encoder)
        best = replace(best, score=float(merit) - self.choice.handicap(best.confidence or 0))
        past = {tuple(words_of(each.text)): each for each in unedited}
        # A draft that is an unedited reply is the model's vote for that one.
        voted = (replace(past.get(tuple(words_of(e.text)), e), score=e.score) for e in drafts)
        ranked = dict[tuple[str, ...], Candidate]()
        for each in *sorted([*voted, best], key=lambda each: -each.score), *others:
            ranked.setdefault(tuple(words_of(each.text)), each)
        return [*ranked.values()]

    def _candidates(self, asked: Conversation) -> Iterator[Candidate]:
        best = [*islice(edits := self.past.edits(asked), RIVALS)]
        first, rest = [*map(self.past.candidate, best)], map(self.past.candidate, edits)
        if not first or (first[0].confidence or 0) >= self.choice.threshold:
            yield from chain(first, rest)
        elif (drafts := self._tried(asked, best)) is None:
            yield from (replace(each, system=PLUS) for each in chain(first, rest))
        else:
            yield from chain(self.ranked(asked, first, [each.candidate for each in drafts]), rest)

    def _tried(self, asked: Conversation, edits: Sequence[Edit]) -> list[Written] | None:
        if time.monotonic() < self._failed_at + _PAUSE:
            return None
        try:
            written, self.failure = self.written(asked, edits), ""
        except (UserError, RuntimeError) as error:  # the second is an engine's, as for memory
            self._fail(error)
            return None
        return written

    def _fail(self, error: Exception) -> None:
        if str(error) != self.failure:
            log.warning(f"{PLUS} answers in place of the language model. {error}")
        self.failure, self._failed_at = str(error), time.monotonic()

    def _written(
        self, text: str, turns: Sequence[str], asked: Conversation, edits: Sequence[Edit]
    ) -> Written:
        filler, skeletons = self.past.plus.filler, [each.skeleton for each in edits]
        skeleton = self.screen(text, [*turns, *asked.facts.values()], skeletons)
        values = filler.fill(skeleton, filler.offers(turns), asked.facts)
        vector = self.encoder.remembered([text := skeleton.filled(values)])[0]
        likeness = self.encoder.likeness(np.array([each.vector for each in edits]) @ vector)
        nearest = self.past.candidate(edit := edits[int(likeness.argmax())])
        blanks = tuple(dict.fromkeys(s.name for s in skeleton.slots if s.name not in values))
        odd = len({*blanks} - {slot.name for each in skeletons for slot in each.slots})
        evidence = [log_odds(nearest.confidence or 0), float(likeness.max()) - 1, odd, 1]
        inserted, deleted = changes(edit.skeleton.filled(), text)
        made = replace(
            nearest,
            text=text,
            score=float(merits([text], turns, self.encoder)[0]) - _BLANK * odd,
            inserted=inserted,
            deleted=deleted,
            confidence=float(logistic(np.dot(self.choice.weights, evidence))),
            blanks=blanks,
            source="generated",
        )
        return Written(made, evidence)


def finished(draft: Draft) -> str:
    """Of one that ran out of tokens, the whole sentences."""
    if draft.is_whole:
        return draft.text.strip()
    return found[0].strip() if (found := _SENTENCES.match(draft.text)) else ""
