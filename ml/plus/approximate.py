"""FAISS's index of a large home's vectors, which narrows a search to a few thousand texts.

It has a bit for each element of a vector, in lists of like vectors, and reads the nearest lists.
"""

import math
from pathlib import Path

import faiss
import numpy as np

from ml.runtime import Progress

_READ, _FOUND = 2_000_000, 3000  # texts, at most, by one search
_LEARNT_FROM, _AT_ONCE = 50, 100_000  # texts: for each list; that are added


def write_index(vectors: np.ndarray, path: Path) -> None:
    (count, width), progress = vectors.shape, Progress("texts indexed", len(vectors))
    lists, parts = math.isqrt(count) // 2, width // math.gcd(width, 4)
    index = faiss.index_factory(width, f"IVF{lists},PQ{parts}x4fs", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[:: max(1, count // (lists * _LEARNT_FROM))].astype(np.float32))
    for start in range(0, count, _AT_ONCE):
        index.add(some := vectors[start : start + _AT_ONCE].astype(np.float32))
        progress.advance(len(some))
    faiss.write_index(index, str(path))


class Index:
    def __init__(self, path: Path) -> None:
        self._index = faiss.read_index(str(path))
        lists = faiss.extract_index_ivf(self._index).nlist
        self._lists = min(lists, math.ceil(lists * _READ / self._index.ntotal))

    def __call__(self, query: np.ndarray, end: int) -> np.ndarray:
        """The places, before `end`, of the texts that seem nearest."""
        some = faiss.IDSelectorRange(0, end)
        only = faiss.SearchParametersIVF(nprobe=self._lists, sel=some)  # type: ignore[call-arg]
        (places,) = self._index.search(query[None], _FOUND, params=only)[1]
        return np.unique(places.clip(0))  # it fills out too few with -1
