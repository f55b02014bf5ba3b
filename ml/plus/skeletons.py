"""The stored skeletons, and the exchanges that they came from.

A skeleton is a reply with its details turned into slots. Text leaves here only with those hidden.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ml.data.exchanges import EXCHANGES, Exchanges
from ml.data.ragged import Ragged
from ml.details.finder import Finder
from ml.details.naming import AGENT, slot_names
from ml.details.patterns import Detail
from ml.text.phrases import Phrases

PAIRS, SKELETONS, WORDS, WITHHELD = "pairs.arrow", "skeletons.arrow", "words.json", "withheld.json"
DETAILS = pa.list_(pa.struct({"start": pa.int32(), "end": pa.int32(), "kind": pa.string()}))


class Slot(NamedTuple):
    start: int
    end: int
    kind: str
    name: str
    echoed: float  # how often its value had been said in the conversation


@dataclass(frozen=True)
class Skeleton:
    text: str  # of one reply, with its own details still in
    slots: list[Slot]

    @property
    def bare(self) -> str:
        return replaced(self.text, self.slots, " " * len(self.slots))

    def filled(self, values: Mapping[str, str] = {}) -> str:
        """By the slots' names. A slot with no value is a blank."""
        said = [values.get(slot.name, f"{{{slot.name}}}") for slot in self.slots]
        return replaced(self.text, self.slots, said)


def replaced(text: str, spans: Sequence[Detail | Slot], values: Iterable[str]) -> str:
    parts, end = [], 0
    for span, value in zip(spans, values, strict=True):
        parts += [text[end : span.start], value]
        end = span.end
    return "".join([*parts, text[end:]])


def key_of(text: str) -> int:
    """Stands for a text in what is kept from one build to the next, or holds no text itself."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def write_table(path: Path, table: pa.Table) -> None:
    """Uncompressed, so that a few rows can be taken from the mapped file at no cost."""
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table.combine_chunks())


def map_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def details_of(stored: Iterable[Mapping[str, Any]]) -> list[Detail]:
    return [Detail(**each) for each in stored]


class Skeletons:
    def __init__(self, folder: Path, withheld: Phrases | None = None) -> None:
        """What is `withheld` is never shown, though it was stored before it was."""
        self.pairs, self.table = map_table(folder / PAIRS), map_table(folder / SKELETONS)
        self.words = json.loads((folder / WORDS).read_bytes())
        self.keys, self.counts = (self.table[name].to_numpy() for name in ("key", "count"))
        self.of_rows = self.pairs["skeleton"].to_numpy()
        self.very_common = frozenset(self.words["very_common"])
        self.common = frozenset(self.words["common"])
        stored = Phrases.from_json((folder / WITHHELD).read_bytes())
        self._since = withheld if withheld and not withheld <= stored else Phrases()
        self.withheld = stored | self._since
        self.get = lru_cache(2**14)(self._get)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def exchanges(self) -> Exchanges:
        return Exchanges(self.pairs.select(EXCHANGES.names))

    @property
    def openness(self) -> float:
        """0 for a desk where half of the replies are repeated ones, and 1 where none is."""
        return max(0, 1 - 2 * float(self.counts[self.counts > 1].sum()) / len(self.pairs))

    @cached_property
    def finder(self) -> Finder:
        """For a new conversation."""
        return Finder(self.words["names"], frozenset(self.words["ordinary"]))

    @cached_property
    def members(self) -> Ragged:
        """For each, the rows of the exchanges whose reply has it."""
        return Ragged.places_of(self.of_rows)

    def allows(self, row: int) -> bool:
        sides = (self.pairs[side][row].as_py() for side in ("context", "response"))
        return not (self._since and self._since.match(*sides))

    def context(self, row: int) -> str:
        """With its details hidden."""
        text, hidden = self.pairs["context"][row].as_py(), self.pairs["hidden"][row].as_py()
        details = details_of(hidden)
        names = slot_names(text, details, [""] * len(details), self.very_common)
        return replaced(text, details, (f"{{{name.replace(AGENT, 'name')}}}" for name in names))

    def before(self, row: int) -> str:
        """Its last messages as they were written, for scoring alone."""
        rows = [row] if self.pairs["opens"][row].as_py() else [row - 1, row]
        return " ".join(self.pairs["context"][each].as_py() for each in rows)

    def _get(self, skeleton: int) -> Skeleton:
        row, slots = (self.table[name][skeleton].as_py() for name in ("row", "slots"))
        return Skeleton(self.pairs["response"][row].as_py(), [Slot(**each) for each in slots])
