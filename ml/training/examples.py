"""Length-bucketed batches, cut from memory-mapped token ids."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import torch

from ml.data.encoded import EncodedCorpus
from ml.data.ragged import Ragged
from ml.models.editor import Quadruples
from ml.models.network import Pairs

Batch = Quadruples | Pairs


class Examples(Protocol):
    def __len__(self) -> int: ...

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One epoch, in random order."""


def buckets(lengths: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Places in `lengths`, in shuffled batches of like length."""
    order = rng.permutation(len(lengths))
    order = order[lengths[order].argsort(kind="stable")]
    # The last batch takes the remainder: a matcher cannot learn from a batch of one or two.
    batches = np.split(order, range(size, len(order) - size // 2, size))
    return [batches[place] for place in rng.permutation(len(batches))]


@dataclass(frozen=True)
class EditorExamples:
    """An epoch has each pair once, with one of its prototypes drawn afresh.

    Drawing from all quadruples alike would favour short, generic responses, which have most.
    """

    encoded: EncodedCorpus
    rows: np.ndarray  # the pairs that have a prototype
    starts: np.ndarray  # where each one's prototypes start in `prototypes`
    counts: np.ndarray
    prototypes: np.ndarray

    @classmethod
    def of(cls, encoded: EncodedCorpus, quadruples: pa.Table, split: range) -> Self:
        """The examples of one split. Quadruples may come in any order."""
        rows, prototypes = (quadruples[name].to_numpy() for name in ("row", "prototype_row"))
        inside = (rows >= split.start) & (rows < split.stop)
        keys = rows[inside].astype(np.int64)
        counts = np.bincount(keys)
        keys <<= 32  # in place, since there may be hundreds of millions
        keys |= prototypes[inside]
        keys.sort()
        starts, present = np.cumsum(counts) - counts, np.flatnonzero(counts)
        return cls(encoded, present, starts[present], counts[present], keys.astype(np.int32))

    def __len__(self) -> int:
        return len(self.rows)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Quadruples]:
        contexts, responses = self.encoded.contexts, self.encoded.responses
        drawn = self.prototypes[self.starts + rng.integers(self.counts)]
        lengths = responses.lengths(self.rows) << 16 | responses.lengths(drawn)
        for places in buckets(lengths, size, rng):
            rows, prototypes = self.rows[places], drawn[places]
            yield Quadruples(
                context=torch.from_numpy(contexts.padded(rows)),
                prototype_context=torch.from_numpy(contexts.padded(prototypes)),
                prototype_response=torch.from_numpy(responses.padded(prototypes)),
                response=torch.from_numpy(responses.padded(rows)),
            )


@dataclass(frozen=True)
class PairExamples:
    """Each pair of a split once an epoch."""

    contexts: Ragged
    responses: Ragged
    split: range

    def __len__(self) -> int:
        return len(self.split)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Pairs]:
        rows = np.arange(self.split.start, self.split.stop)
        sides = self.contexts, self.responses
        for places in buckets(self._lengths(rows), size, rng):
            yield Pairs(*(torch.from_numpy(side.padded(rows[places])) for side in sides))

    def _lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.responses.lengths(rows) << 16 | self.contexts.lengths(rows)


class MatcherExamples(PairExamples):
    """Bucketed by context alone: a batch's responses are each other's false ones, so they must
    stay a random sample."""

    def _lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.contexts.lengths(rows)
