"""Rows of unequal length in two flat arrays, which can be memory-mapped."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np


def map_array(path: Path) -> np.ndarray:
    """A stored array, memory-mapped, as a plain ndarray: `np.memmap` is slow to index."""
    return np.asarray(np.load(path, mmap_mode="r"))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Ragged:
    values: np.ndarray
    offsets: np.ndarray  # row i is values[offsets[i] : offsets[i + 1]]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.offsets[rows + 1] - self.offsets[rows]

    @classmethod
    def places_of(cls, numbers: np.ndarray) -> Self:
        """Row n has the places that hold n, ascending."""
        return cls(
            numbers.argsort(kind="stable").astype(np.int32), offsets_of(np.bincount(numbers))
        )

    def take(self, rows: np.ndarray, most: int = sys.maxsize) -> Self:
        """Of each, the first values."""
        lengths = np.minimum(self.lengths(rows), most)
        offsets = offsets_of(lengths)
        places = (self.offsets[rows] - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])
        return type(self)(self.values[places], offsets)

    def padded(self, rows: np.ndarray | None = None) -> np.ndarray:
        """[rows, longest], filled out with zeros and at least one column wide. Else every row."""
        rows = np.arange(len(self)) if rows is None else rows
        lengths = self.lengths(rows)
        columns = np.arange(lengths.max(initial=1))
        inside = columns < lengths[:, None]
        table = np.zeros(inside.shape, np.int64)
        table[inside] = self.values[(self.offsets[rows, None] + columns)[inside]]
        return table

    def save(self, folder: Path, name: str) -> None:
        np.save(folder / f"{name}.values.npy", self.values)
        np.save(folder / f"{name}.offsets.npy", self.offsets)

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(*(map_array(folder / f"{name}.{part}.npy") for part in ("values", "offsets")))
