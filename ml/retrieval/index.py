"""A BM25 index over one side of the training pairs. A sentence's number is its pair's row."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ml.data.ragged import map_array
from ml.data.vocabulary import Sentences, Vocabulary, commonest_first
from ml.retrieval import kernel
from ml.retrieval.postings import Postings, distinct, lay_out
from ml.text.tokens import is_word


class Hits(NamedTuple):
    rows: np.ndarray  # [queries, k], best first; -1 beyond the last match
    scores: np.ndarray  # [queries, k]; 0 beyond the last match


@dataclass(frozen=True)
class Index:
    terms: Vocabulary
    postings: Postings

    def __len__(self) -> int:
        return len(self.postings.documents)

    def search(self, queries: Sentences, k: int) -> Hits:
        """The `k` best sentences for each query. Each distinct query word counts once."""
        return Hits(*kernel.top_k(self.postings, *self._sets(queries), k))

    def jaccard(self, queries: Sentences, rows: np.ndarray) -> np.ndarray:
        """Token-set overlap of each query with each of its `rows`; NaN where the row is -1."""
        return kernel.jaccard(self.postings, *self._sets(queries), rows)

    def _sets(self, queries: Sentences) -> tuple[np.ndarray, np.ndarray]:
        encoded = self.terms.encode(queries)
        terms, _, offsets = distinct(encoded.values, encoded.offsets, np.arange(len(encoded)))
        return terms, offsets

    @classmethod
    def build(cls, sentences: Sentences, hidden: np.ndarray | None = None) -> Self:
        vocabulary = Vocabulary(commonest_first(sentences))
        searchable = np.array([is_word(token) for token in vocabulary.tokens], bool)
        encoded = vocabulary.encode(sentences)
        del sentences  # a gigabyte and more, on a large corpus
        pa.default_memory_pool().release_unused()
        return cls(vocabulary, lay_out(encoded, searchable, hidden))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.terms.save(folder / "terms.json")
        for name, array in self.postings._asdict().items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = (map_array(folder / f"{name}.npy") for name in Postings._fields)
        return cls(Vocabulary.load(folder / "terms.json"), Postings(*arrays))
