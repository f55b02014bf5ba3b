"""How likely each skeleton is to be the reply: by the selector, and by like past messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.plus.selector import LAST, Selector
from ml.plus.skeletons import Skeletons
from ml.plus.vectors import Vectors
from ml.pretrained.encoder import Encoder

_NEIGHBOURS, _SHORTLIST = 400, 40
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
    likeness: np.ndarray  # of every past message to this one: 0 if unrelated, 1 if the same


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Their places, highest first. Of equals, the earlier."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    some = np.flatnonzero(scores >= least)
    return some[np.argsort(-scores[some], kind="stable")[:count]]


class Chooser:
    def __init__(self, folders: Mapping[str, Path], skeletons: Skeletons, encoder: Encoder) -> None:
        self.skeletons, self.encoder = skeletons, encoder
        self.vectors, self.selector = (
            Vectors(folders["vector_index"]),
            Selector.load(folders["selector"]),
        )
        self.turns, self.examples = self._turns(), skeletons.table["row"].to_numpy()
        if self.selector:
            keys, known = self.selector.keys, self.selector.known
            _, self.common, self.own = np.intersect1d(skeletons.keys, keys, True, True)
            self.prior = np.log(skeletons.counts, dtype=np.float32)
            # Where few replies are ever repeated, the likeliest is "Yes", which says nothing. There
            # a reply's frequency is divided out (Li et al. 2016).
            self.freshness = _FRESHNESS * skeletons.openness
            self.is_new = ~np.isin(skeletons.pairs["key"].to_numpy(), known)
            self.trust = len(known) / (len(known) + _HALF_TRUSTED)

    def __call__(self, turns: Sequence[str], is_bare: bool) -> Shortlist:
        """`is_bare` if the message is little but a value."""
        last, vectors, selector = self._encode(turns[: -LAST - 1 : -1]), self.vectors, self.selector
        products = vectors.products(last[0])
        likeness = self.encoder.likeness(products.take(vectors.of_contexts))
        neighbours = best(likeness, _NEIGHBOURS)
        chances = self._votes(last, neighbours, likeness, products, is_bare)
        if selector:
            query, rare, own = selector.predict(turns, last)
            fits = vectors.skeleton_products(query)
            logits = fits + rare + self.prior
            logits[self.common] = fits[self.common] + own[self.own]
            logits -= self.freshness * self.prior
            # The selector knows a rare reply by its vector alone, and not by what it answered.
            nearest = likeness[self.examples]
            np.maximum.at(nearest, self.skeletons.of_rows[neighbours], likeness[neighbours])
            trust = self.trust * (1 - self._novelty(likeness))
            chances = trust * _softmax(logits + _NEARNESS * nearest) + (1 - trust) * chances
        some = best(chances, _SHORTLIST)
        some = some[chances[some] > 0]
        return Shortlist(some, chances[some], vectors.take(vectors.of_skeletons[some]), likeness)

    def _votes(
        self,
        last: np.ndarray,
        rows: np.ndarray,
        likeness: np.ndarray,
        products: np.ndarray,
        is_bare: bool,
    ) -> np.ndarray:
        """The message has found the neighbours. The turns before it only decide among them."""
        earlier, answers, scaled = (
            self.turns[rows],
            self.skeletons.of_rows[rows],
            self.encoder.likeness,
        )
        alike = scaled(np.einsum("ntw,tw->nt", self.vectors.take(earlier), last[1:]))
        ours, theirs = last[1:].any(1), earlier >= 0
        alike = np.where(
            ours & theirs, alike, (ours == theirs) / 2
        )  # no turn is a little like none
        fit = scaled(products[self.vectors.of_skeletons[answers]])
        weights = _AFTER_A_VALUE if is_bare else _WEIGHTS
        scores = np.column_stack([likeness[rows], alike, fit]) @ weights
        return np.bincount(answers, _softmax(scores / _WARMTH), len(self.skeletons))

    def _novelty(self, likeness: np.ndarray) -> float:
        """Near 1 if the message is on a topic that a refresh brought, which the selector lacks."""
        if not self.is_new.any():
            return 0
        lead = likeness[self.is_new].max() - likeness[~self.is_new].max(initial=0)
        return float(np.clip(lead / _NEWS, 0, 1))

    def _encode(self, turns: Sequence[str]) -> np.ndarray:
        """[LAST, width], from the message back."""
        last = np.zeros((LAST, self.vectors.width), np.float32)
        last[: len(turns)] = self.encoder.remembered(turns)
        return last

    def _turns(self) -> np.ndarray:
        """For each exchange, the vectors' places of the two turns before its message, or -1."""
        contexts, opens = self.vectors.of_contexts, self.skeletons.pairs["opens"].to_numpy()
        responses = np.roll(self.vectors.of_skeletons[self.skeletons.of_rows], 1)
        before = np.where(opens, -1, np.roll(contexts, 1))
        # In a chat the message is the last response, and the turn before it is the last message.
        in_chat = self.skeletons.pairs["in_chat"].to_numpy()
        first = np.where(in_chat | opens, before, responses)
        return np.column_stack([first, np.where(in_chat, np.roll(first, 1), before)])
