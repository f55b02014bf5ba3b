"""Word vectors for the embedding metrics: trained on the corpus, or the user's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ml.data.ragged import map_array
from ml.data.vocabulary import Vocabulary
from ml.runtime import UserError
from ml.text.tokens import fold, is_word

_MAX_SENTENCES = 2_000_000  # more would cost time and hardly move the vectors
_WIDTH = 200


@dataclass(frozen=True)
class _Sentences:
    """Token lists, read afresh for each of gensim's passes."""

    column: pa.ChunkedArray

    def __iter__(self) -> Iterator[list[str]]:
        for start in range(0, len(self.column), 10_000):
            yield from map(str.split, self.column[start : start + 10_000].to_pylist())


@dataclass(frozen=True)
class WordVectors:
    words: Vocabulary
    vectors: np.ndarray  # [words, width]; none is zero

    @classmethod
    def train(cls, sentences: pa.ChunkedArray) -> Self:
        """Skip-gram. One thread, so that the same corpus always gives the same scores."""
        from gensim.models import Word2Vec

        sample = _Sentences(sentences[:_MAX_SENTENCES])
        rarest = 5 if len(sentences) >= 10_000 else 1
        # Undertrained vectors all point one way, so a small corpus is read more times.
        epochs = int(np.clip(500_000 // len(sentences), 5, 50))
        model = Word2Vec(vector_size=_WIDTH, sg=1, min_count=rarest, workers=1, seed=0)
        model.build_vocab(sample)
        if len(model.wv):
            model.train(sample, total_examples=model.corpus_count, epochs=epochs)
        return cls._of(model.wv)

    @classmethod
    def read(cls, path: Path) -> Self:
        """From word2vec's text or binary (`.bin`) format, or GloVe's; plain or gzipped."""
        from gensim.models import KeyedVectors
        from gensim.utils import open as open_any

        try:
            with open_any(str(path), "rb") as file:
                counted = len(file.readline().split()) == 2  # word2vec's header: words and width
            keyed = KeyedVectors.load_word2vec_format(
                str(path), binary=".bin" in path.suffixes, no_header=not counted
            )
        except (OSError, ValueError, EOFError, TypeError) as error:
            raise UserError(
                f"{path} cannot be read as word vectors ({error}). "
                "Give a word2vec or GloVe file, or none, so that vectors are trained."
            ) from error
        return cls._of(keyed)

    @classmethod
    def _of(cls, keyed: Any) -> Self:
        rows: dict[str, int] = {}
        for row in np.flatnonzero(keyed.vectors.any(axis=1)).tolist():
            word = keyed.index_to_key[row]
            if is_word(word) and (word.islower() or fold(word) not in rows):
                rows[fold(word)] = row  # tokens are lower case, so that spelling wins
        return cls(Vocabulary(rows), keyed.vectors[list(rows.values())])

    def of(self, tokens: list[str]) -> np.ndarray:
        """[usable words, width]"""
        ids = self.words.ids
        return self.vectors[[ids[token] for token in tokens if token in ids]].astype(np.float64)

    def save(self, folder: Path) -> None:
        self.words.save(folder / "words.json")
        np.save(folder / "vectors.npy", self.vectors)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Vocabulary.load(folder / "words.json"), map_array(folder / "vectors.npy"))
