"""The pairs that replies start from, with the index of their contexts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.corpus import PAIR_COLUMNS, Corpus, has_masked_response, regrouped
from ml.errors import UserError
from ml.phrases import Phrases
from ml.retrieval.engines import build_index, open_search
from ml.retrieval.index import Index
from ml.settings import RetrievalSettings

_PAIRS, _WITHHELD = "pairs.arrow", "withheld.json"
BATCH = 2**20  # pairs
_COMMONEST = b"commonest_response"


@dataclass(frozen=True)
class Prototype:
    pair_id: str
    context: str
    response: str
    context_tokens: str
    response_tokens: str
    score: float  # for the message that is being answered: BM25, or that of edit-plus


def build_prototypes(
    corpus: Corpus, settings: RetrievalSettings, folder: Path, withheld: Phrases | None = None
) -> Index:
    """`withheld` is stored with them, so that it goes wherever the prototypes do."""
    index = build_index(corpus, "context", settings, folder)
    sample = corpus.first(BATCH, ["response", "response_tokens"])
    if not (sample := sample.filter(~has_masked_response(sample))):
        raise UserError("Every training response has a masked detail, so none can be a prototype.")
    counts = sample["response_tokens"].value_counts()
    commonest = counts.field("values")[int(counts.field("counts").to_numpy().argmax())]
    written = sample["response"][pc.index(sample["response_tokens"], commonest).as_py()].as_py()
    (folder / _WITHHELD).write_text((withheld or Phrases()).to_json())
    # Uncompressed, so that a few rows can be taken from the mapped file at no cost.
    schema = pa.schema(dict.fromkeys(PAIR_COLUMNS, pa.large_string()), {_COMMONEST: written})
    with pa.ipc.new_file(folder / _PAIRS, schema) as writer:
        for pairs in regrouped(corpus.batches(PAIR_COLUMNS, "train"), BATCH):
            writer.write_table(pairs.cast(schema).combine_chunks())
    return index


def stored_pairs(folder: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(folder / _PAIRS))).read_all()


class Prototypes:
    def __init__(self, folder: Path, settings: RetrievalSettings) -> None:
        self.pairs = stored_pairs(folder)
        self.commonest_response = self.pairs.schema.metadata[_COMMONEST].decode()
        if Index.is_current(folder):
            self.search = open_search(folder, "context", settings)
            self.withheld = Phrases.from_json((folder / _WITHHELD).read_bytes())
        else:  # model folders of formats 1 and 2 have another layout, and withhold nothing
            self.search = Index.build(self.pairs["context_tokens"]).search
            self.withheld = Phrases()

    def find(self, contexts: Sequence[str], k: int) -> list[list[Prototype]]:
        """For each tokenised context, up to `k` pairs with a context like it, best first."""
        hits = self.search(contexts, k)
        pairs = self.take(hits.rows[hits.rows >= 0])
        return [
            [
                Prototype(**pairs[row], score=score)
                for row, score in zip(*found, strict=True)
                if row >= 0
            ]
            for found in zip(hits.rows.tolist(), hits.scores.tolist(), strict=True)
        ]

    def take(self, rows: np.ndarray) -> dict[int, dict[str, str]]:
        """Batch by batch, because a table's own `take` would first join them."""
        pairs, start = dict[int, dict[str, str]](), 0
        for batch in self.pairs.to_batches():
            if len(own := rows[(rows >= start) & (rows < start + len(batch))]):
                pairs.update(zip(own.tolist(), batch.take(own - start).to_pylist(), strict=True))
            start += len(batch)
        return pairs
