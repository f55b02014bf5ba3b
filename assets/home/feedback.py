"""What was really sent after each suggestion. Servers write it, and a build gathers it as data."""

import json
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from ml.runtime import UserError, atomic, digest_of
from ml.text.phrases import Phrases
from ml.text.tokens import BLANK

if TYPE_CHECKING:
    import pyarrow as pa

Outcome = Literal["as_is", "edited", "discarded", "unaided"]  # the last, if nothing was suggested
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
PARTITION = "feedback/"  # of `cleaned_pairs`. No crawl file can have this name
_FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS feedback (id PRIMARY KEY, version, outcome, exchanges, at);
CREATE INDEX IF NOT EXISTS outcomes ON feedback (version, outcome);
PRAGMA user_version = {_FORMAT};
"""


class Entry(NamedTuple):
    id: str  # of the reply
    version: int | None  # that gave it
    outcome: Outcome
    exchanges: Sequence[Sequence[str]]  # masked, up to what was sent; empty if nothing was


@dataclass(frozen=True)
class Feedback:
    """Every `*.db` in the folder counts, so another server's can be copied in beside its own."""

    folder: Path

    @property
    def gathered_file(self) -> Path:
        """What builds read, since that must not change while they do."""
        return self.folder / "gathered.parquet"

    def put(self, entry: Entry) -> None:
        """It is on the disk when this returns, in place of any earlier word on that reply."""
        self.folder.mkdir(parents=True, exist_ok=True)
        row = *entry[:-1], json.dumps(entry.exchanges), time.time()
        with _opened(self.folder / "feedback.db") as store:
            store.execute("REPLACE INTO feedback VALUES (?, ?, ?, ?, ?)", row)

    def get(self, reply: str) -> Entry | None:
        return next(iter(self._entries("WHERE id = ?", reply)), None)

    def counts(self) -> dict[int | None, Counter[str]]:
        """Of each version's outcomes."""
        counts = defaultdict[int | None, Counter[str]](Counter)
        query = "SELECT version, outcome, count(*) FROM feedback GROUP BY version, outcome"
        for version, outcome, count in self._rows(query):
            counts[version][outcome] += count
        return dict(counts)

    def purge(self, phrases: Phrases) -> None:
        """Takes out the exchanges that match, for good. Their outcomes stay."""
        for file in self.folder.glob("*.db"):
            with _opened(file) as store:
                for reply, text in store.execute("SELECT id, exchanges FROM feedback").fetchall():
                    kept = json.dumps([e for e in json.loads(text) if not phrases.match(*e)])
                    if kept != text:  # unless a server has changed it since
                        change = "UPDATE feedback SET exchanges = ? WHERE id = ? AND exchanges = ?"
                        store.execute(change, (kept, reply, text))
        self.gather()

    def has_news(self) -> bool:
        """Whether gathering would change anything."""
        return self._differs(self._pairs())

    def gather(self) -> None:
        """The caller holds the home's lock."""
        if not self._differs(pairs := self._pairs()):
            return
        if pairs is None:
            self.gathered_file.unlink()
            return
        import pyarrow.parquet as pq

        with atomic(self.gathered_file) as draft:
            pq.write_table(pairs, draft, compression="zstd")

    def _differs(self, pairs: pa.Table | None) -> bool:
        if pairs is None or not self.gathered_file.exists():
            return pairs is not None or self.gathered_file.exists()
        import pyarrow.parquet as pq

        return not pairs.equals(pq.ParquetFile(self.gathered_file).read())

    def _pairs(self) -> pa.Table | None:
        """A ticket's feedback comes turn by turn, each with those before it, and counts once."""
        entries = [each for each in self._entries() if each.exchanges]
        stages = [
            [*accumulate(each.exchanges, lambda *so_far: digest_of(so_far), initial="")]
            for each in entries
        ]
        passed = {stage for own in stages for stage in own[:-1]}
        rows = [
            {"dialogue_id": each.id, "context": context, "response": response}
            for each, own in zip(entries, stages, strict=True)
            if own[-1] not in passed
            for context, response in each.exchanges
            if not BLANK.search(response)  # which would be given later as if it were filled
        ]
        if not rows:
            return None
        import pyarrow as pa

        return pa.Table.from_pylist(rows)

    def _entries(self, where: str = "", *values: str) -> list[Entry]:
        rows = sorted(self._rows(f"SELECT * FROM feedback {where}", values), key=lambda r: r[-1])
        return [*{r[0]: Entry(r[0], r[1], r[2], json.loads(r[3])) for r in rows}.values()]

    def _rows(self, query: str, values: Sequence[str] = ()) -> Iterator[tuple]:
        for file in sorted(self.folder.glob("*.db")):
            with _opened(file) as store:
                rows = store.execute(query, values).fetchall()
            yield from rows


def shares(counts: Counter[str]) -> dict[str, float]:
    """Of the suggestions that got feedback. Empty if none did."""
    judged = {outcome: counts[outcome] for outcome in OUTCOMES if outcome != "unaided"}
    total = sum(judged.values())
    return {outcome: count / total for outcome, count in judged.items() if total}


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, timeout=30)) as store, store:
            store.execute("PRAGMA secure_delete = ON")
            if not (stored := store.execute("PRAGMA user_version").fetchone()[0]):
                store.executescript(_SCHEMA)
            if stored > _FORMAT:
                raise UserError(f"{file} is from a later release. Upgrade protoedit.")
            yield store
    except sqlite3.Error as error:
        raise UserError(f"The feedback in {file} cannot be used: {error}.") from error
