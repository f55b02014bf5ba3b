"""A BM25 index over one side of the training pairs. A document's number is its pair's row."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ml.ragged import map_array, offsets_of
from ml.retrieval import bm25, kernel
from ml.text import is_word
from ml.vocabulary import Sentences, Vocabulary, commonest_first

_COMMON = 1 / 96  # a term in more than this share of the documents gets a dense row


class Hits(NamedTuple):
    rows: np.ndarray  # [queries, k], best first; -1 beyond the last match
    scores: np.ndarray  # [queries, k]; 0 beyond the last match


@dataclass(frozen=True)
class Index:
    terms: Vocabulary
    postings: kernel.Postings

    def __len__(self) -> int:
        return len(self.postings.document_offsets) - 1

    def search(self, queries: Sentences, k: int) -> Hits:
        """The `k` best documents for each query. Each distinct query word counts once."""
        return Hits(*kernel.top_k(self.postings, *self._sets(queries), k))

    def jaccard(self, queries: Sentences, rows: np.ndarray) -> np.ndarray:
        """Token-set overlap of each query with each of its `rows`; NaN where the row is -1."""
        return kernel.jaccard(self.postings, *self._sets(queries), rows)

    def _sets(self, queries: Sentences) -> tuple[np.ndarray, np.ndarray]:
        encoded = self.terms.encode(queries)
        terms, _, offsets = kernel.distinct(encoded.values, encoded.offsets)
        return terms, offsets

    @classmethod
    def build(cls, documents: Sentences) -> Self:
        vocabulary = Vocabulary(commonest_first(documents))
        encoded = vocabulary.encode(documents)
        terms, counts, offsets = kernel.distinct(encoded.values, encoded.offsets)
        searchable = np.array([is_word(token) for token in vocabulary.tokens], bool)

        lengths = np.diff(offsets_of(searchable[encoded.values])[encoded.offsets])
        holding = np.bincount(terms, minlength=len(vocabulary)) * searchable
        idf = bm25.inverse_document_frequency(holding, len(documents)) * searchable
        norms = np.repeat(bm25.length_norms(lengths), np.diff(offsets))
        scores = bm25.term_score(idf[terms], counts, norms).astype(np.float32)

        common = holding > _COMMON * len(documents)
        rows = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)
        rare_offsets = offsets_of(holding * ~common)
        dense, *rare = kernel.invert(offsets, terms, scores, rows, rare_offsets)
        arrays = offsets, terms, scores, rows, dense, dense.max(axis=2), rare_offsets, *rare
        for array in arrays:  # as memory-mapped arrays are, so that numba compiles once for both
            array.flags.writeable = False
        return cls(vocabulary, kernel.Postings(*arrays))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.terms.save(folder / "terms.json")
        for name, array in self.postings._asdict().items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = (map_array(folder / f"{name}.npy") for name in kernel.Postings._fields)
        return cls(Vocabulary.load(folder / "terms.json"), kernel.Postings(*arrays))
