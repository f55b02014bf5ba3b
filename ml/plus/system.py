"""The steps of edit-plus, for one conversation. docs/edit-plus.md describes them."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ml.details.lexicon import words_of
from ml.details.patterns import WORD
from ml.plus.choosing import Chooser
from ml.plus.filling import Filler
from ml.plus.offers import Offer
from ml.plus.questions import Marks, load_questions, marks_of
from ml.plus.selector import MAX_TURNS
from ml.plus.skeletons import Skeleton, Skeletons, Slot
from ml.plus.vectors import best
from ml.pretrained.encoder import Encoder
from ml.text.phrases import Phrases

# The likeness from which two replies support each other, say the same, and are one suggestion.
_KIN, SAME, _DIFFERENT = 0.6, 0.8, 0.85
_SHARED = 0.6  # of the shorter reply's word pairs, from which two are one suggestion too
_MISSING, _ODD, _LEFTOVER, _WORDLESS = 1.8, 0.5, 0.7, 3  # costs, in nats
_ASKS_AGAIN, _REPEATS = 1.5, 1.0  # for what the customer has said; of what the agent has
_EDITED = 12  # skeletons that are filled, and then ranked again
_RARE = 3  # replies
_BARE = 0.8  # the likeness of a message that is only a value
_TRIED = 20  # of a skeleton's exchanges, for one that is not withheld


class Evidence(NamedTuple):
    support: float  # the chance that the reply says this, in these words or others
    likeness: float  # to this message, of the nearest that got such a reply
    familiarity: float  # of the nearest of all


@dataclass(frozen=True)
class Edit:
    skeleton: Skeleton
    row: int  # of its exchange whose message is most like this one
    values: dict[str, str]
    score: float
    vector: np.ndarray
    evidence: Evidence

    @property
    def text(self) -> str:
        return self.skeleton.filled(self.values)

    @property
    def blanks(self) -> list[Slot]:
        return [*{s.name: s for s in self.skeleton.slots if s.name not in self.values}.values()]


class _Said(NamedTuple):
    words: set[str]
    marks: Marks  # of the customer's turns
    replies: list[list[str]]  # the words of the agent's

    @classmethod
    def of(cls, turns: Sequence[str], offers: Sequence[Offer]) -> Self:
        words = [*map(words_of, turns[: -MAX_TURNS - 1 : -1])]
        marks = marks_of({*chain(*words[::2])}, (each.kind for each in offers if not each.turn % 2))
        return cls({*chain(*words)}, marks, words[1::2])


class EditPlus:
    def __init__(
        self, folders: Mapping[str, Path], encoder: Encoder, withheld: Phrases | None = None
    ) -> None:
        self.skeletons = Skeletons(folders["skeletons"], withheld)
        self.choose = Chooser(folders, self.skeletons, encoder)
        self.filler = Filler.of(self.skeletons, folders["selector"])
        self.questions = load_questions(folders["selector"])

    def edits(self, turns: Sequence[str], facts: Mapping[str, str] = {}) -> Iterator[Edit]:
        """For the last of the `turns`, best first. No two say the same."""
        offers = self.filler.offers(turns)
        said = _Said.of(turns, offers)
        unedited = self._unedited(turns, len(turns) > 1 and self._is_bare(turns[-1], offers))

        def edited(edit: Edit) -> Edit:
            edit = replace(edit, values=self.filler.fill(edit.skeleton, offers, facts))
            return replace(edit, score=edit.score - self._cost(edit, said))

        given: list[Edit] = []
        for first in unedited:
            for edit in _best_first(chain([first], islice(unedited, _EDITED - 1)), edited):
                if all(self._differ(edit, other) for other in given):
                    given.append(edit)
                    yield edit

    def _unedited(self, turns: Sequence[str], is_bare: bool) -> Iterator[Edit]:
        found, skeletons = self.choose(turns, is_bare), self.skeletons
        # For `@`, BLAS would wake threads that then spin, on the cores that other replies need.
        cosines = self.choose.encoder.likeness(np.vecdot(found.vectors[:, None], found.vectors))
        # Many wordings of one reply share its chance, and each would lose to a lone rival.
        kinship = ((cosines - _KIN) / (1 - _KIN)).clip(0, 1)
        scores = (np.log(kinship @ found.chances) + np.log(found.chances)) / 2
        # A name or a number alone is like no other message, and may answer any question.
        supports, least = (cosines >= SAME) @ found.chances, _BARE * is_bare
        nearest, familiarity = found.nearest.clip(least), max(found.likeness.max(), least)
        owners = skeletons.of_rows[found.rows]
        for at in np.argsort(-scores, kind="stable"):
            own = owners == found.skeletons[at]
            rows = found.rows[own][best(found.likeness[own], _TRIED)]
            evidence = map(float, (supports[at], nearest[cosines[at] >= _KIN].max(), familiarity))
            for row in islice(filter(skeletons.allows, rows.tolist()), 1):
                skeleton, score = skeletons.get(int(found.skeletons[at])), float(scores[at])
                yield Edit(skeleton, row, {}, score, found.vectors[at], Evidence(*evidence))

    def _cost(self, edit: Edit, said: _Said) -> float:
        """A blank is a bad sign where the customer usually gave the value, or few replies had it.

        So is a rare word that a rare reply took from its own conversation, and this one lacks.
        """
        skeletons, words = self.skeletons, {*words_of(edit.skeleton.bare)}
        count = skeletons.counts[skeletons.of_rows[edit.row]]
        cost = sum(_MISSING * slot.echoed + _ODD / math.sqrt(count) for slot in edit.blanks)
        if count < _RARE:
            leftovers = words.intersection(words_of(skeletons.before(edit.row))) - said.words
            cost += _LEFTOVER * len(leftovers - skeletons.common)
        wanted = self.questions.get(int(skeletons.keys[skeletons.of_rows[edit.row]]), ())
        cost += _ASKS_AGAIN * (not said.marks.isdisjoint(wanted))
        cost += _REPEATS * (words_of(edit.text) in said.replies)
        return cost + _WORDLESS * bool(edit.blanks and not words)

    def _differ(self, first: Edit, second: Edit) -> bool:
        ours, theirs = ({*pairwise(["^", *words_of(e.skeleton.bare)])} for e in (first, second))
        overlap = len(ours & theirs) > _SHARED * min(len(ours), len(theirs))
        likeness = self.choose.encoder.likeness(first.vector @ second.vector)
        return bool(likeness < _DIFFERENT and not overlap)

    def _is_bare(self, message: str, offers: Sequence[Offer]) -> bool:
        values = [each.value for each in offers if not each.turn and each.kind != WORD]
        rest = {*words_of(message)} - {*words_of(" ".join(values))} - self.skeletons.very_common
        return bool(values) and len(rest) <= 1


def _best_first(unedited: Iterable[Edit], edited: Callable[[Edit], Edit]) -> Iterator[Edit]:
    """They come best first, and editing only lowers a score. So most need never be edited."""
    waiting: list[tuple[float, int, Edit]] = []
    for place, edit in enumerate(unedited):
        while waiting and -waiting[0][0] >= edit.score:
            yield heapq.heappop(waiting)[-1]
        heapq.heappush(waiting, (-(done := edited(edit)).score, place, done))
    yield from (edit for *_, edit in sorted(waiting))
