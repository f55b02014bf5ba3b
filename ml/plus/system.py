"""The steps of edit-plus, for one conversation. docs/edit-plus.md describes them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ml.details.lexicon import words_of
from ml.details.patterns import WORD
from ml.plus.choosing import Chooser, Shortlist
from ml.plus.filling import Filler
from ml.plus.offers import Offer
from ml.plus.skeletons import Skeleton, Skeletons
from ml.text.phrases import Phrases

SAME = 0.8  # the cosine of two replies that say the same
_KIN, _DIFFERENT = (
    0.6,
    0.85,
)  # the cosine from which replies support each other; up to which they differ
_EDITED = 12  # skeletons that are filled, and then ranked again
_MISSING, _ODD, _LEFTOVER, _WORDLESS = 1.2, 0.5, 0.7, 3  # what each costs, in nats
_SHARED = 0.6  # of the shorter reply's word pairs, up to which two differ
_BARE = 0.8  # the likeness of a message that is only a value
_TRIED = 20  # of a skeleton's exchanges, for one that is not withheld


@dataclass(frozen=True)
class Edit:
    skeleton: Skeleton
    row: int  # of the exchange whose message is most like this one
    values: dict[str, str]
    score: float
    vector: np.ndarray
    support: float  # the chance that the reply says this, in these words or others
    likeness: float  # to this message, of the nearest that got such a reply
    familiarity: float  # of any past message to this one

    @property
    def text(self) -> str:
        return self.skeleton.filled(self.values)

    @property
    def blanks(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(s.name for s in self.skeleton.slots if s.name not in self.values)
        )


def _overlap(first: set[tuple[str, str]], second: set[tuple[str, str]]) -> bool:
    return len(first & second) > _SHARED * min(len(first), len(second))


class EditPlus:
    def __init__(self, folders: Mapping[str, Path], withheld: Phrases | None = None) -> None:
        self.skeletons = Skeletons(folders["skeletons"], withheld)
        self.choose = Chooser(folders, self.skeletons)
        self.filler = Filler(self.skeletons, folders["selector"])

    def edits(self, turns: Sequence[str], facts: Mapping[str, str] = {}) -> Iterator[Edit]:
        """For the last of the `turns`, best first. No two say the same."""
        found, floor = self.choose(turns), self.choose.encoder.floor
        cosines = (found.vectors @ found.vectors.T - floor) / (1 - floor)
        # Many wordings of one reply share its chance, and each would lose to a lone rival.
        kinship = ((cosines - _KIN) / (1 - _KIN)).clip(0, 1)
        scores = 0.5 * np.log(kinship @ found.chances) + 0.5 * np.log(found.chances)
        supports, order = (cosines >= SAME) @ found.chances, np.argsort(-scores, kind="stable")
        offers, said = self.filler.offers(turns), {w for turn in turns for w in words_of(turn)}
        nearest = np.array(
            [found.likeness[self.skeletons.members(n)].max() for n in found.skeletons]
        )
        # A name or a number alone is like no other message, and may answer any question.
        least = _BARE * self._is_bare(turns[-1], offers) * (len(turns) > 1)
        likeness = np.where(cosines >= _KIN, nearest, least).max(1).clip(least)
        given: dict[int, set[tuple[str, str]]] = {}
        for start in range(0, len(order), _EDITED):
            made = {
                at: edit
                for at in order[start : start + _EDITED]
                if (
                    edit := self._edit(
                        found, at, scores[at], (supports[at], likeness[at]), offers, facts, said
                    )
                )
            }
            for at in sorted(made, key=lambda at: -made[at].score):
                phrases = {*pairwise(["^", *words_of(made[at].skeleton.bare)])}
                if not any(
                    cosines[at, k] >= _DIFFERENT or _overlap(phrases, given[k]) for k in given
                ):
                    given[at] = phrases
                    yield made[at]

    def _edit(
        self,
        found: Shortlist,
        at: int,
        score: float,
        evidence: tuple[float, float],
        offers: Sequence[Offer],
        facts: Mapping[str, str],
        said: set[str],
    ) -> Edit | None:
        number, skeletons = int(found.skeletons[at]), self.skeletons
        rows, skeleton = skeletons.members(number), skeletons.get(number)
        nearest = rows[np.argsort(-found.likeness[rows], kind="stable")[:_TRIED]].tolist()
        if (row := next(filter(skeletons.allows, nearest), None)) is None:
            return None
        values = self.filler.fill(skeleton, offers, facts)
        # A blank is a bad sign where the customer usually gave the value, or nobody else said this.
        doubt = 1 / math.sqrt(len(rows))
        blanks = [slot for slot in skeleton.slots if slot.name not in values]
        score -= sum(_MISSING * slot.echoed + _ODD * doubt for slot in blanks)
        score -= _WORDLESS * bool(blanks and not words_of(skeleton.bare))
        if len(rows) < 3:
            score -= _LEFTOVER * len(self._leftovers(skeleton, row) - said)
        support, likeness, familiarity = map(
            float, (*evidence, max(found.familiarity, evidence[1]))
        )
        return Edit(
            skeleton, row, values, float(score), found.vectors[at], support, likeness, familiarity
        )

    def _is_bare(self, message: str, offers: Sequence[Offer]) -> bool:
        values = [each.value for each in offers if not each.turn and each.kind != WORD]
        rest = {*words_of(message)} - {*words_of(" ".join(values))} - self.skeletons.very_common
        return bool(values) and len(rest) <= 1

    def _leftovers(self, skeleton: Skeleton, row: int) -> set[str]:
        """Its rarer words that it took from its own conversation."""
        words = {*words_of(skeleton.bare)}
        return (words - self.skeletons.common) & {*words_of(self.skeletons.before(row))}
