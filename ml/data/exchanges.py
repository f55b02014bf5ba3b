"""The table of exchanges: each reply as it was written, in the order of its conversation.

The turns before a reply are the rows above it, back to the one that `opens` the conversation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.data.corpus import SIDES

MAX_WORDS = 2000  # of either side
FROM_FEEDBACK = -1  # the `asker` of what a server was told
EXCHANGES = pa.schema(
    {
        "pair_id": pa.string(),  # as in the corpus, so not unique here
        "split": pa.string(),  # of its whole conversation
        "stretch": pa.int64(),
        "opens": pa.bool_(),
        "asker": pa.int64(),  # a hash of the context's speaker, if the file names one
        "context": pa.large_string(),
        "response": pa.large_string(),
    }
)


@dataclass(frozen=True)
class Exchanges:
    table: pa.Table

    @classmethod
    def read(cls, path: Path, split: str | None = None) -> Self:
        """From a Parquet file, or a folder of them."""
        only = None if split is None else pc.field("split") == split
        return cls(pq.read_table(path, columns=EXCHANGES.names, filters=only))

    @classmethod
    def of(cls, conversations: Sequence[Sequence[tuple[str, str]]], split: str = "train") -> Self:
        """From each conversation's contexts and responses."""
        rows = [
            (f"{split}-{number}-{turn}", split, number, not turn, None, *pair)
            for number, pairs in enumerate(conversations)
            for turn, pair in enumerate(pairs)
        ]
        named = [dict(zip(EXCHANGES.names, row, strict=True)) for row in rows]
        return cls(pa.Table.from_pylist(named, EXCHANGES))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def contexts(self) -> list[str]:
        return self.table["context"].to_pylist()

    @cached_property
    def responses(self) -> list[str]:
        return self.table["response"].to_pylist()

    @cached_property
    def conversations(self) -> list[range]:
        """Each one's rows."""
        starts = np.flatnonzero(self.table["opens"].to_numpy()).tolist()
        return [range(*ends) for ends in pairwise([*starts, len(self)])]

    @cached_property
    def in_chat(self) -> list[bool]:
        """Of each row, whether its context is the response above it."""
        return [
            row > rows.start and self.contexts[row] == self.responses[row - 1]
            for rows in self.conversations
            for row in rows
        ]

    def only(self, kept: Sequence[bool]) -> Self:
        numbers = self.table["opens"].to_numpy().cumsum()[kept]
        opens, table = pa.array(np.diff(numbers, prepend=0) > 0), self.table.filter(pa.array(kept))
        return type(self)(table.set_column(table.column_names.index("opens"), "opens", opens))

    def sample(self, count: int) -> list[str]:
        """The texts of the first rows."""
        return [
            text for row in self.table[:count].select(SIDES).to_pylist() for text in row.values()
        ]

    def first(self, count: int) -> Self:
        """The whole conversations that hold the first `count` rows. They are in order of a hash,
        so these are a fair sample."""
        ends = (rows.start for rows in self.conversations if rows.start >= count)
        return type(self)(self.table[: next(ends, len(self))])

    def turns(self, rows: range) -> tuple[list[str], list[int]]:
        """A conversation's turns, and the place among them of each row's response."""
        turns, places = list[str](), []
        for row in rows:
            if not self.in_chat[row]:
                turns.append(self.contexts[row])
            places.append(len(turns))
            turns.append(self.responses[row])
        return turns, places

    def histories(self) -> Iterator[list[str]]:
        """For each row, the turns before its context."""
        for turns, places in map(self.turns, self.conversations):
            yield from (turns[: place - 1] for place in places)
