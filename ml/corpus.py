"""The corpus table. A pair's *row* is its place in it: training pairs, validation, then test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

SPLITS = ("train", "validation", "test")
PAIR_COLUMNS = ("pair_id", "context", "response", "context_tokens", "response_tokens")
Side = Literal["context", "response"]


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

    def tokens(self, side: Side, split: str | None = None) -> pa.ChunkedArray:
        return self.read([f"{side}_tokens"], split).column(0)
