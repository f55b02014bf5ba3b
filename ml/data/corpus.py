"""The corpus table. A pair's *row* is its place in it: training pairs, validation, then test."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from ml.text.tokens import ANY_MASK

SPLITS = ("train", "validation", "test")
PAIR_COLUMNS = ("pair_id", "context", "response", "context_tokens", "response_tokens")
# In an exported corpus's metadata: what replies must not say, and which tokenizer made its tokens.
WITHHELD, TOKENIZED_BY = b"withheld", b"tokenizer"
Side = Literal["context", "response"]
SIDES: tuple[Side, ...] = ("context", "response")


def regrouped(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """In tables of `size` rows, and one of the rest."""
    waiting = None
    for table in map(pa.table, batches):
        waiting = pa.concat_tables([waiting, table]) if waiting else table
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]
    if waiting:
        yield waiting


def has_masked_response(pairs: pa.Table) -> np.ndarray:
    """Of each pair. Such a pair is never a prototype."""
    return pc.match_substring_regex(pairs["response_tokens"], ANY_MASK).to_numpy()


@dataclass(frozen=True)
class Corpus:
    path: Path  # one Parquet file, or a folder of parts whose names sort in row order

    @cached_property
    def sizes(self) -> dict[str, int]:
        column = self.read(["split"])["split"]
        return {split: pc.sum(pc.equal(column, split), min_count=0).as_py() for split in SPLITS}

    def rows(self, split: str) -> range:
        start = sum(self.sizes[earlier] for earlier in SPLITS[: SPLITS.index(split)])
        return range(start, start + self.sizes[split])

    def read(self, columns: Sequence[str], split: str | None = None) -> pa.Table:
        only = None if split is None else pc.field("split") == split
        return pq.read_table(self.path, columns=list(columns), filters=only)

    def batches(self, columns: Sequence[str], split: str) -> Iterator[pa.RecordBatch]:
        """As `read`, a little at a time."""
        for part in ds.dataset(self.path).files:
            for batch in pq.ParquetFile(part).iter_batches(columns=[*columns, "split"]):
                yield batch.filter(pc.field("split") == split).select(columns)

    def first(self, count: int, columns: Sequence[str]) -> pa.Table:
        """Of the training pairs. They are in order of a hash, so these are a fair sample."""
        return next(regrouped(self.batches(columns, "train"), count))

    def digest(self) -> str:
        """Of its pairs and their splits, however they are cut into parts."""
        hashed = hashlib.sha256()
        for batch in ds.dataset(self.path).to_batches(["split", *PAIR_COLUMNS[:3]]):
            lines = pc.binary_join_element_wise(*batch.columns, "\n", "\t")
            hashed.update(
                lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]
            )
        return hashed.hexdigest()[:16]

    def tokens(self, side: Side, split: str | None = None) -> pa.ChunkedArray:
        return self.read([f"{side}_tokens"], split).column(0)
