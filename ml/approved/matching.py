"""Which approved answer a message asks for, and how surely.

It is kernel ridge regression among the message's nearest questions and answers, solved for each
message (Bottou and Vapnik 1992). So nothing is trained, and a new row counts at once.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ml.data.approved import Entry
from ml.pretrained.encoder import Encoder

_ON_TOPIC = 0.4  # the least likeness of a message to an answer that suits it, or to its question
PARAPHRASE = 0.6
_NEIGHBOURS, _SHARPNESS, _RIDGE = 128, 2.5, 0.1
_LEEWAY = 0.12  # by which a correction may be further from the message than another question
_WEIGHTS = 7.4, 5.1, -4.0  # of the margin, the likeness and 1. docs/approved.md has the fit


class Match(NamedTuple):
    entry: Entry  # its answer's nearest question
    score: float
    margin: float  # over the best other answer
    likeness: float

    @property
    def confidence(self) -> float:
        return float(1 / (1 + np.exp(-np.dot(_WEIGHTS, [self.margin, self.likeness, 1]))))


class Matcher:
    def __init__(
        self, entries: Sequence[Entry], vectors: Mapping[str, np.ndarray], encoder: Encoder
    ) -> None:
        answers = {text: at for at, text in enumerate(dict.fromkeys(e.answer for e in entries))}
        texts = [*(each.question for each in entries), *answers]
        self.entries, self._likeness = entries, encoder.likeness
        self.vectors = np.array([vectors[t] for t in texts], np.float32).reshape(-1, encoder.width)
        self._answers = np.array([*(answers[e.answer] for e in entries), *answers.values()], int)
        self._corrects = np.array([each.corrects for each in entries], bool)

    def __call__(self, message: np.ndarray, but: int | None = None) -> list[Match]:
        """Best first, and none if it is off topic. It answers as if entry `but` were not there."""
        likeness = self._likeness(np.vecdot(self.vectors, message))
        if but is not None:
            likeness[but] = -np.inf
        asked = likeness[: len(self.entries)]
        either = np.maximum(asked, likeness[len(asked) + self._answers[: len(asked)]])
        if not len(near := np.flatnonzero(either >= _ON_TOPIC)):
            return []
        scores, matches = self._scores(likeness), dict[int, Match]()
        second, first = np.sort([0, 0, *scores])[-2:]
        for at in near[np.argsort(-asked[near], kind="stable")][:_NEIGHBOURS].tolist():
            score = scores[answer := self._answers[at]]
            margin = score - (second if score == first else first)
            match = Match(self.entries[at], *map(float, (score, margin, either[at])))
            matches.setdefault(answer, match)
        ranked = sorted(matches.values(), key=lambda each: -each.score)
        corrected = self._corrects & (asked >= max(PARAPHRASE, asked.max() - _LEEWAY))
        if answers := {self.entries[at].answer for at in np.flatnonzero(corrected).tolist()}:
            # What a correction displaces is no rival of it.
            best, *rivals = (each for each in ranked if each.entry.answer in answers)
            score = max(best.score, ranked[0].score)
            return [best._replace(score=score, margin=best.margin if rivals else score), *rivals]
        return ranked

    def _scores(self, likeness: np.ndarray) -> np.ndarray:
        """Of each answer: near 1 for one of its own questions, and near 0 for another's."""
        near = np.argsort(-likeness, kind="stable")[: min(_NEIGHBOURS, np.isfinite(likeness).sum())]
        among = self._likeness(np.vecdot(self.vectors[near, None], self.vectors[near]))
        kernel, own = (np.exp(_SHARPNESS * (each - 1)) for each in (among, likeness[near]))
        weights = np.linalg.solve(kernel + _RIDGE * np.eye(len(near)), own)
        return np.bincount(self._answers[near], weights, self._answers.max() + 1)
