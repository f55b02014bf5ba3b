"""Intervals and paired tests, by resampling whole dialogues.

Replies within a dialogue share its topic and its speakers, so they are not independent.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

SIGNIFICANT = 0.01
RESAMPLES = 2000
_AT_ONCE = 100


class Ratio(NamedTuple):
    """A measure, and what each reply adds above and below its fraction's line."""

    value: float
    above: np.ndarray
    below: np.ndarray

    @classmethod
    def pooled(cls, above: np.ndarray, below: np.ndarray) -> Self:
        return cls(float(above.sum() / max(1, below.sum())), above, below)

    @classmethod
    def mean(cls, values: np.ndarray) -> Self:
        """Of the values that are not NaN."""
        return cls.pooled(np.nan_to_num(values), ~np.isnan(values))


@dataclass(frozen=True)
class Estimate:
    value: float
    shifts: np.ndarray  # how far each resample moves the value
    dialogues: int

    def __sub__(self, other: Estimate) -> Estimate:
        """Both are from the same resamples, so their difference is paired."""
        dialogues = min(self.dialogues, other.dialogues)
        return Estimate(self.value - other.value, self.shifts - other.shifts, dialogues)

    @property
    def interval(self) -> list[float] | None:
        """95%, by Student's t, which stays honest with few dialogues. One dialogue gives none."""
        if self.dialogues < 2:
            return None
        margin = float(stdtrit(self.dialogues - 1, 0.975)) * self._error
        return [self.value - margin, self.value + margin]

    @property
    def p(self) -> float:
        """Two-sided, of the value being zero."""
        if self.dialogues < 2 or abs(self.value) < 1e-9:
            return 1.0
        return 2 * float(stdtr(self.dialogues - 1, -abs(self.value) / max(self._error, 1e-12)))

    @property
    def _error(self) -> float:
        return float(self.shifts.std() * np.sqrt(self.dialogues / (self.dialogues - 1)))


def estimate[Name: Hashable](
    ratios: Mapping[Name, Ratio], dialogues: np.ndarray
) -> dict[Name, Estimate]:
    """`dialogues` has a label for each reply. Every ratio gets the same seeded resamples."""
    places = np.unique(dialogues, return_inverse=True)[1]
    sums = np.array([[np.bincount(places, side) for side in each[1:]] for each in ratios.values()])
    above, below = sums[:, 0], sums[:, 1]  # [ratios, dialogues]
    values = [ratio.value for ratio in ratios.values()]
    pulls = above - np.array(values)[:, None] * below
    rng, count, shifts = np.random.default_rng(0), above.shape[1], []
    for _ in range(RESAMPLES // _AT_ONCE):
        copies = rng.multinomial(count, np.full(count, 1 / count), _AT_ONCE).T
        shifts.append(pulls @ (copies - 1) / np.maximum(below @ copies, 1))
    counts = np.count_nonzero(below, axis=1).tolist()
    return dict(zip(ratios, map(Estimate, values, np.hstack(shifts), counts), strict=True))


def fleiss_kappa(counts: np.ndarray) -> float | None:
    """From how many raters put each item in each category [items, categories].

    Items with one rating say nothing of agreement. It is undefined if one category has them all.
    """
    counts = counts[counts.sum(1) >= 2]
    if np.count_nonzero(counts.sum(0)) < 2:
        return None
    raters = counts.sum(1)
    agreement = ((counts * (counts - 1)).sum(1) / (raters * (raters - 1))).mean()
    chance = np.square((counts / raters[:, None]).mean(0)).sum()
    return float((agreement - chance) / (1 - chance))
