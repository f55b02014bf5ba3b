"""The pairs that replies start from, with the index of their contexts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.data.corpus import PAIR_COLUMNS, SIDES, Corpus, has_masked_response, regrouped
from ml.parts import Facts, PartBuild
from ml.runtime import TooLittle, UserError
from ml.settings import RetrievalSettings
from ml.text.phrases import Phrases
from ml.text.tokens import TOKENIZERS, Tokenizer

if TYPE_CHECKING:  # search needs numba, which a model that only edit-plus answers from does not
    from ml.retrieval.index import Index

_PAIRS, _WITHHELD = "pairs.arrow", "withheld.json"
BATCH = 2**20  # pairs
_COMMONEST = b"commonest_response"
_DEEPER = 10  # times as many pairs are searched for, where some may be withheld


@dataclass(frozen=True)
class Prototype:
    pair_id: str
    context: str
    response: str
    context_tokens: str
    response_tokens: str
    score: float  # BM25, for the message that is being answered


def build_prototypes(
    corpus: Corpus, settings: RetrievalSettings, folder: Path, withheld: Phrases | None = None
) -> Index:
    """`withheld` is stored with them, so that it goes wherever the prototypes do."""
    from ml.retrieval.engines import build_index

    index = build_index(corpus, "context", settings, folder)
    sample = corpus.first(BATCH, ["response", "response_tokens"])
    if not (sample := sample.filter(~has_masked_response(sample))):
        raise TooLittle("Every training response has a masked detail, so none can be a prototype.")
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


def build(part: PartBuild) -> Facts:
    index = build_prototypes(part.corpus, part.settings.retrieval, part.folder, part.withheld)
    return {"pairs": len(index), "terms": len(index.terms)}


def stored_pairs(folder: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(folder / _PAIRS))).read_all()


def stored_withheld(folder: Path, indexed: bool) -> Phrases:
    """Prototypes from before today's index withhold nothing."""
    return Phrases.from_json((folder / _WITHHELD).read_bytes()) if indexed else Phrases()


def matching_rows(pairs: pa.Table, phrases: Phrases) -> Iterator[int]:
    sides = (batch.to_pydict().values() for batch in pairs.select(SIDES).to_batches(100_000))
    texts = (pair for columns in sides for pair in zip(*columns, strict=True))
    return (row for row, pair in enumerate(texts) if phrases.match(*pair))


def _retokenized(pairs: pa.Table, tokenize: Tokenizer) -> pa.Table:
    """Every tokenizer gives the same tokens for ASCII."""
    for side in SIDES:
        name, other = f"{side}_tokens", pc.invert(pc.string_is_ascii(pairs[side])).combine_chunks()
        tokens = [" ".join(tokenize(text)) for text in pairs[side].filter(other).to_pylist()]
        column = pairs[name].combine_chunks()
        column = pc.replace_with_mask(column, other, pa.array(tokens, column.type))
        pairs = pairs.set_column(pairs.column_names.index(name), name, column)
    return pairs


def rebuild_prototypes(
    original: Path, indexed: bool, folder: Path, tokenizer: int | None, withheld: Phrases | None
) -> bool:
    """Without what is `withheld`, or with another tokenizer's tokens. False if a copy would do."""
    pairs, stored, changed = stored_pairs(original), stored_withheld(original, indexed), not indexed
    if withheld and not withheld <= stored:
        kept = np.ones(len(pairs), bool)
        kept[[*matching_rows(pairs, withheld)]] = False
        if not kept.any():
            raise UserError("Every prototype of this model is blocked or forgotten. Use another.")
        pairs, stored, changed = pairs.filter(kept), stored | withheld, True
    if tokenizer:
        before, pairs = pairs, _retokenized(pairs, TOKENIZERS[tokenizer])
        changed = changed or not pairs.equals(before)
    if changed:
        folder.mkdir(parents=True)
        corpus = folder / "corpus.parquet"
        pq.write_table(pairs.append_column("split", pa.repeat("train", len(pairs))), corpus)
        build_prototypes(Corpus(corpus), RetrievalSettings(), folder, stored)
        corpus.unlink()
    return changed


class Prototypes:
    def __init__(
        self,
        folder: Path,
        settings: RetrievalSettings,
        withheld: Phrases | None = None,
        indexed: bool = True,
    ) -> None:
        """What is `withheld` is never found, though the pairs were stored before it was."""
        from ml.retrieval.engines import open_search
        from ml.retrieval.index import Index

        self.pairs, self.withheld = stored_pairs(folder), stored_withheld(folder, indexed)
        if indexed:
            self.search = open_search(folder, "context", settings)
        else:
            self.search = Index.build(self.pairs["context_tokens"]).search
        self._since = withheld if withheld and not withheld <= self.withheld else Phrases()
        self._is_withheld = lru_cache(2**16)(self._since.match)
        self.withheld |= self._since
        self.commonest_response = self.pairs.schema.metadata[_COMMONEST].decode()

    def find(self, contexts: Sequence[str], k: int) -> list[list[Prototype]]:
        """For each tokenised context, up to `k` pairs with a context like it, best first."""
        hits = self.search(contexts, k * _DEEPER if self._since else k)
        pairs = self.take(hits.rows[hits.rows >= 0])
        return [
            [
                Prototype(**pairs[row], score=score)
                for row, score in zip(*found, strict=True)
                if row in pairs
            ][:k]
            for found in zip(hits.rows.tolist(), hits.scores.tolist(), strict=True)
        ]

    def take(self, rows: np.ndarray) -> dict[int, dict[str, str]]:
        """Those that are not withheld. Batch by batch, since a table's `take` would join them."""
        pairs, start = dict[int, dict[str, str]](), 0
        for batch in self.pairs.to_batches():
            if len(own := rows[(rows >= start) & (rows < start + len(batch))]):
                pairs.update(zip(own.tolist(), batch.take(own - start).to_pylist(), strict=True))
            start += len(batch)
        if not self._since:
            return pairs
        return {
            row: pair
            for row, pair in pairs.items()
            if not self._is_withheld(pair["context"], pair["response"])
        }
