"""Tokens to ids.

Sentences travel as their tokens joined by spaces, in a list or an Arrow column.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.ragged import Ragged, offsets_of

type Sentences = Sequence[str] | pa.Array | pa.ChunkedArray

# The tokenizer splits at "<", except in a mask, so no text can be mistaken for one of these.
SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")
PAD, UNK, START, END = range(len(SPECIALS))
_CHUNK = 200_000  # sentences split at a time
_FEW = 50  # sentences, which Python has split before Arrow has started


def _chunks(sentences: Sentences) -> Iterator[tuple[list[str], np.ndarray, np.ndarray]]:
    """For each chunk: its distinct tokens, every token's place among them, sentence lengths."""
    if isinstance(sentences, list) and len(sentences) <= _FEW:
        split, seen = [sentence.split() for sentence in sentences], dict[str, int]()
        places = [seen.setdefault(token, len(seen)) for tokens in split for token in tokens]
        yield list(seen), np.array(places, np.int32), np.array([*map(len, split)], np.int32)
        return
    for start in range(0, len(sentences), _CHUNK):
        chunk = sentences[start : start + _CHUNK]
        if isinstance(chunk, pa.ChunkedArray):
            chunk = chunk.combine_chunks()
        chunk = pa.array(chunk, pa.large_string())
        tokens = pc.split_pattern(pc.if_else(pc.equal(chunk, ""), None, chunk), " ")
        coded = tokens.flatten().dictionary_encode()
        yield coded.dictionary.to_pylist(), coded.indices.to_numpy(), np.diff(tokens.offsets)


def commonest_first(*columns: Sentences) -> list[str]:
    """Every distinct token, by falling count and then by spelling."""
    counts: Counter[str] = Counter()
    for column in columns:
        for distinct, places, _ in _chunks(column):
            counts.update(dict(zip(distinct, np.bincount(places).tolist(), strict=True)))
    return sorted(counts, key=lambda token: (-counts[token], token))


class Vocabulary:
    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = list(tokens)
        self.ids = {token: id_ for id_, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, sentences: Sentences) -> Ragged:
        """Token ids. Each unknown token gets an id of its own, from `len(self)` up.

        Within one call two unknown tokens can therefore be told apart, which insertions,
        deletions and Jaccard similarity all need.
        """
        unknown: dict[str, int] = {}
        values, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        for distinct, places, chunk_lengths in _chunks(sentences):
            ids = [
                self.ids[token]
                if token in self.ids
                else unknown.setdefault(token, len(self) + len(unknown))
                for token in distinct
            ]
            values.append(np.array(ids, np.int32)[places])
            lengths.append(chunk_lengths)
        return Ragged(np.concatenate(values), offsets_of(np.concatenate(lengths)))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self.tokens, ensure_ascii=False), "utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(json.loads(path.read_bytes()))
