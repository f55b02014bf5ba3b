"""How likely each skeleton is to be the reply: by the selector, and by like past messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.plus.selector import LAST, Selector
from ml.plus.skeletons import Skeletons
from ml.plus.vectors import Products, Vectors, best
from ml.pretrained.encoder import Encoder

_NEIGHBOURS, _SHORTLIST, _MEMBERS = 400, 40, 500  # exchanges; skeletons; exchanges of each
# In a vote: of the message, the two turns before it, and the reply's likeness to the message. A
# value alone says nothing of the subject, which is in the customer's turn before.
_WEIGHTS, _AFTER_A_VALUE = np.array([1, 0.3, 0.15, 0.1]), np.array([0.3, 0.3, 0.7, 0])
_WARMTH = 0.04
_HALF_TRUSTED = 500  # exchanges, at which the selector counts for as much as the neighbours
_NEARNESS = 3  # nats, for a reply that answered this very message
_NEWS = 0.05  # how much nearer a new message must be than any that the selector knows
_FRESHNESS = 1.3


@dataclass(frozen=True)
class Shortlist:
    """Skeletons, the likeliest first."""

    skeletons: np.ndarray
    chances: np.ndarray
    vectors: np.ndarray
    rows: np.ndarray  # their first exchanges, and then the neighbours
    likeness: np.ndarray  # of those messages to this one: 0 if unrelated, 1 if the same
    nearest: np.ndarray  # for each skeleton, the highest of those among its own exchanges


def _softmax(scores: np.ndarray, weights: np.ndarray | float = 1) -> np.ndarray:
    odds = np.exp(scores - scores.max())
    return odds / (odds * weights).sum()


class Chooser:
    def __init__(self, folders: Mapping[str, Path], skeletons: Skeletons, encoder: Encoder) -> None:
        self.skeletons, self.encoder = skeletons, encoder
        self.vectors, self.selector = (
            Vectors(folders["vector_index"]),
            Selector.load(folders["selector"]),
        )
        self.examples = skeletons.table["row"].to_numpy()
        self._opens, self._in_chat, self._keys = (
            skeletons.pairs[name].to_numpy() for name in ("opens", "in_chat", "key")
        )
        if self.selector:
            keys, known = self.selector.keys, self.selector.known
            own = pc.index_in(skeletons.table["key"], pa.array(keys))
            self.common, self.own = np.flatnonzero(own.is_valid()), own.drop_null().to_numpy()
            self.prior = np.log(skeletons.counts, dtype=np.float32)
            self._asked = self.vectors.of_contexts[self.examples]
            # Where few replies are ever repeated, the likeliest is "Yes", which says nothing. There
            # a reply's frequency is divided out (Li et al. 2016).
            self.freshness = _FRESHNESS * skeletons.openness
            self.trust = len(known) / (len(known) + _HALF_TRUSTED)

    def __call__(self, turns: Sequence[str], is_bare: bool) -> Shortlist:
        """`is_bare` if the message is little but a value."""
        last, vectors, selector = self._encode(turns[: -LAST - 1 : -1]), self.vectors, self.selector
        rows, products = vectors.nearest_rows(last[0], _NEIGHBOURS)

        def like(places: np.ndarray) -> np.ndarray:
            return self.encoder.likeness(products[places])

        answers, likeness = self.skeletons.of_rows[rows], like(vectors.of_contexts[rows])
        said = np.column_stack(
            [likeness, self._likeness_before(rows, last[1:]), like(vectors.of_skeletons[answers])]
        )
        # The message has found the neighbours. The turns before it only decide among them.
        votes = _softmax(np.vecdot(said, _AFTER_A_VALUE if is_bare else _WEIGHTS) / _WARMTH)
        if selector:
            query, rare, own = selector.predict(turns, last)
            some, fits, weights = vectors.fits(query, self.common, answers)
            common, voted = some.searchsorted(self.common), some.searchsorted(answers)
            logits = fits + rare + (prior := self.prior[some])
            logits[common] = fits[common] + own[self.own]
            logits -= self.freshness * prior
            # The selector knows a rare reply by its vector alone, and not by what it answered.
            nearest = like(self._asked[some])
            np.maximum.at(nearest, voted, likeness)
            trust = self.trust * (1 - _novelty(likeness, selector.knows(self._keys[rows])))
            chances = trust * _softmax(logits + _NEARNESS * nearest, weights)
            np.add.at(chances, voted, ((1 - trust) * votes).astype(chances.dtype))
        else:
            some, voted = np.unique(answers, return_inverse=True)
            chances = np.bincount(voted, votes)
        top = best(chances, _SHORTLIST)
        some, chances = some[top := top[chances[top] > 0]], chances[top]
        members = self.skeletons.members.take(some, _MEMBERS)
        theirs = like(vectors.of_contexts[members.values])
        nearest = np.where(answers == some[:, None], likeness, -np.inf).max(1)
        return Shortlist(
            some,
            chances,
            vectors.take(vectors.of_skeletons[some]),
            np.append(members.values, rows),
            np.append(theirs, likeness),
            np.maximum(nearest, np.maximum.reduceat(theirs, members.offsets[:-1])),
        )

    def _encode(self, turns: Sequence[str]) -> np.ndarray:
        """[LAST, width], from the message back."""
        last = np.zeros((LAST, self.vectors.width), np.float32)
        last[: len(turns)] = self.encoder.remembered(turns)
        return last

    def _likeness_before(self, rows: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Of the two turns before each exchange's message, to the two `earlier` ones here."""
        before = np.where(self._opens[rows], -1, self.vectors.of_contexts[rows - 1])
        second = np.where(self._in_chat[rows], self._turn_before((rows - 1).clip(0)), before)
        turns = zip((self._turn_before(rows), second), earlier, strict=True)
        return np.column_stack([self._alike(*each) for each in turns])

    def _alike(self, places: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """No turn is a little like none."""
        if not turn.any():
            return (places < 0) / 2
        return self.encoder.likeness(Products(turn, self.vectors.bytes)[places]) * (places >= 0)

    def _turn_before(self, rows: np.ndarray) -> np.ndarray:
        """Its vector's place, or -1. In a chat, where the message is the last response, that turn
        is the last message."""
        response = self.vectors.of_skeletons[self.skeletons.of_rows[rows - 1]]
        turn = np.where(self._in_chat[rows], self.vectors.of_contexts[rows - 1], response)
        return np.where(self._opens[rows], -1, turn)


def _novelty(likeness: np.ndarray, is_known: np.ndarray) -> float:
    """Near 1 if the message is on a topic that a refresh brought, which the selector lacks."""
    lead = likeness[~is_known].max(initial=0) - likeness[is_known].max(initial=0)
    return float(np.clip(lead / _NEWS, 0, 1))
