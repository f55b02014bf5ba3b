"""A synthetic corpus of any size, with the word frequencies of a real one.

Sentences are drawn from the real responses' word bigrams. One word in a hundred is made up, by
Zipf's law, so that the vocabulary goes on growing. No response has to do with its context.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.ragged import offsets_of
from ml.data.vocabulary import Sentences, Vocabulary, commonest_first

TURNS, LONGEST, MADE_UP, AT_ONCE = 11, 30, 1_000_000, 50_000


class Synthesizer:
    def __init__(self, responses: Sentences) -> None:
        vocabulary = Vocabulary(commonest_first(responses))
        encoded, self.end = vocabulary.encode(responses), len(vocabulary)
        stream = np.insert(encoded.values, encoded.offsets, self.end)
        self.followers = stream[1:][stream[:-1].argsort(kind="stable")]
        self.counts = np.bincount(stream[:-1])
        self.starts = offsets_of(self.counts)
        self.tokens = pa.array([*vocabulary.tokens, *(f"syn{n:x}" for n in range(MADE_UP))])
        self.rng = np.random.default_rng(0)

    def sentences(self, count: int) -> pa.Array:
        ids, rows = np.full((count, LONGEST), self.end, np.int32), np.arange(count)
        last = np.full(count, self.end)
        for place in range(LONGEST):
            last = self.followers[self.starts[last] + self.rng.integers(self.counts[last])]
            rows, last = rows[last != self.end], last[last != self.end]
            ids[rows, place] = last
        values = ids[said := ids != self.end]
        new = np.flatnonzero(self.rng.random(len(values)) < 0.01)
        values[new] = self.end + (MADE_UP ** self.rng.random(len(new))).astype(np.int32) - 1
        lists = pa.ListArray.from_arrays(offsets_of(said.sum(1)), self.tokens.take(values))
        return pc.binary_join(lists, " ")

    def write(self, path: Path, pairs: int) -> None:
        """As TSV, in dialogues of ten pairs."""
        dialogues = pairs // (TURNS - 1)
        with path.open("w", encoding="utf-8") as file:
            print("dialogue_id\tcontext\tresponse", file=file)
            for start in range(0, dialogues, AT_ONCE):
                turns = self.sentences(TURNS * min(AT_ONCE, dialogues - start))
                places = np.arange(len(turns)).reshape(-1, TURNS)[:, :-1].ravel()
                names = pa.array(start + places // TURNS).cast(pa.string())
                rows = pc.binary_join_element_wise(
                    names, turns.take(places), turns.take(places + 1), "\t"
                )
                print("\n".join(rows.to_pylist()), file=file)
