"""The pairs that replies start from, with the index of their contexts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpus import PAIR_COLUMNS, Corpus
from ml.retrieval.engines import build_index, open_search
from ml.retrieval.index import Index
from ml.settings import RetrievalSettings

_PAIRS = "pairs.arrow"
_COMMONEST = b"commonest_response"


@dataclass(frozen=True)
class Prototype:
    pair_id: str
    context: str
    response: str
    context_tokens: str
    response_tokens: str
    score: float  # BM25, of its context against the one being answered


def build_prototypes(corpus: Corpus, settings: RetrievalSettings, folder: Path) -> Index:
    pairs = corpus.read(PAIR_COLUMNS, "train")
    index = build_index(pairs, "context", settings, folder)
    counts = pairs["response_tokens"].value_counts()
    commonest = counts.field("values")[int(counts.field("counts").to_numpy().argmax())]
    written = pairs["response"][pc.index(pairs["response_tokens"], commonest).as_py()].as_py()
    # One uncompressed chunk, so that a few rows can be taken from the mapped file at no cost.
    schema = pa.schema(dict.fromkeys(PAIR_COLUMNS, pa.large_string()), {_COMMONEST: written})
    with pa.ipc.new_file(folder / _PAIRS, schema) as writer:
        writer.write_table(pairs.cast(schema).combine_chunks())
    return index


class Prototypes:
    def __init__(self, folder: Path, settings: RetrievalSettings) -> None:
        self.pairs = pa.ipc.open_file(pa.memory_map(str(folder / _PAIRS))).get_batch(0)
        self.commonest_response = self.pairs.schema.metadata[_COMMONEST].decode()
        self._search = open_search(folder, "context", settings)

    def find(self, contexts: Sequence[str], k: int) -> list[list[Prototype]]:
        """For each tokenised context, up to `k` pairs with a context like it, best first."""
        return [
            [
                Prototype(**pair, score=float(score))
                for pair, score in zip(
                    self.pairs.take(rows[rows >= 0]).to_pylist(), scores, strict=False
                )
            ]
            for rows, scores in zip(*self._search(contexts, k), strict=True)
        ]
