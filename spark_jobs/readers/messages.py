"""Messages in any row order, into pairs. They wait in SQLite, on disk, until all have been read."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby

from ml.errors import UserError
from spark_jobs.readers.shapes import Dialogue, Message, Roles, Row, Turn, pairs_of
from spark_jobs.readers.source import Source
from spark_jobs.readers.times import moments

_DELETED = frozenset(("[deleted]", "[removed]", "[ Removed by Reddit ]"))
_QUOTED_LINE = re.compile(r"^(?:>|&gt;).*\n", re.MULTILINE)  # of the message that is answered
_MARKS = re.compile(r"t1_(\w+)|(\d+)\.0")
_TURN = "{0}.text, {0}.speaker, {0}.role, {0}.line"
_ORDERS = ("month_first", "day_first")


def _bare(link: str | None) -> str | None:
    """Reddit marks a parent that is a comment, and pandas writes a column with gaps as floats."""
    return marked[1] or marked[2] if link and (marked := _MARKS.fullmatch(link)) else link


class Messages:
    def __init__(self, source: Source, roles: Roles) -> None:
        self.source, self.roles = source, roles
        self.database = sqlite3.connect("", check_same_thread=False)  # a temporary file
        self.database.execute(
            "CREATE TABLE m (dialogue, text, speaker, role, line, time, id, parent)"
        )
        self.database.execute("CREATE TABLE gaps (after INTEGER PRIMARY KEY)")

    def add(self, message: Message) -> None:
        row = (
            message.dialogue,
            *message.turn,
            message.time,
            _bare(message.id),
            _bare(message.parent),
        )
        self.database.execute("INSERT INTO m VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def add_gap(self) -> None:
        """For a row that cannot be read. The messages on either side of it are not paired."""
        self.database.execute("INSERT OR IGNORE INTO gaps SELECT coalesce(max(rowid), 0) FROM m")

    def pairs(self) -> Iterator[Row]:
        with closing(self.database):
            count, linked, spoken, dialogues = self.database.execute(
                "SELECT count(*), count(parent), count(speaker), count(DISTINCT dialogue) FROM m"
            ).fetchone()
            # In a chat, only the odd message names the one that it answers.
            is_chat = spoken and (
                not linked or (dialogues and count - linked > max(dialogues, linked))
            )
            yield from self._in_order() if is_chat else self._by_links()

    def _by_links(self) -> Iterator[Row]:
        self.database.execute("CREATE INDEX ids ON m (id, dialogue)")
        for dialogue, *cells in self.database.execute(
            f"SELECT m.dialogue, {_TURN.format('p')}, {_TURN.format('m')} FROM m JOIN m AS p ON "
            "p.rowid = (SELECT min(rowid) FROM m AS o WHERE o.id = m.parent "
            "AND o.dialogue IS m.dialogue) WHERE p.rowid != m.rowid ORDER BY m.rowid"
        ):
            parent, reply = turns = Turn(*cells[:4]), Turn(*cells[4:])
            if all(map(self._counts, turns)) and self.roles.replies(reply):
                texts = (_QUOTED_LINE.sub("", turn.text) for turn in (parent, reply))
                yield Row(reply.line, dialogue, *texts)

    def _counts(self, turn: Turn) -> bool:
        return self.roles.speaks(turn) and turn.text.strip() not in _DELETED

    def _in_order(self) -> Iterator[Row]:
        rows = self.database.execute(
            f"SELECT dialogue, m.rowid, {_TURN.format('m')} FROM m "
            f"JOIN times ON times.rowid = m.rowid ORDER BY first, {self._order()}, m.rowid"
        )
        gaps = {after for (after,) in self.database.execute("SELECT after FROM gaps")}
        stretch = last = 0

        def unbroken(row: tuple[str | None, int]) -> tuple[str | None, int]:
            nonlocal stretch, last
            stretch += abs(row[1] - last) == 1 and min(row[1], last) in gaps
            last = row[1]
            return row[0], stretch

        for (name, _), group in groupby(rows, unbroken):
            turns = filter(self._counts, (Turn(*row[2:]) for row in group))
            yield from pairs_of(Dialogue(1, name, turns), self.roles)

    def _order(self) -> str:
        """Makes the table `times`, and returns its column that orders each dialogue."""
        unread: dict[str, tuple[int, str]] = {}  # an order → a line and time that it cannot read
        doubtful: list[tuple[int, str]] = []

        def times(rows: Iterable[tuple[int, int, int, str | None]]) -> Iterator[tuple[object, ...]]:
            found: tuple[float | None, ...] = (None, None)
            for row, first, line, written in rows:
                if written:  # a message with no time follows the one above it
                    found = moments(written)
                    for order, moment in zip(_ORDERS, found, strict=True):
                        if moment is None:
                            unread.setdefault(order, (line, written))
                    if found[0] != found[1] and not doubtful:
                        doubtful.append((line, written))
                elif row == first:
                    found = (float("-inf"),) * 2
                yield row, first, *found

        self.database.execute(
            f"CREATE TABLE times (row INTEGER PRIMARY KEY, first, {', '.join(_ORDERS)})"
        )
        rows = self.database.execute(
            "SELECT rowid, min(rowid) OVER (PARTITION BY dialogue), line, time "
            "FROM m ORDER BY dialogue, rowid"
        )
        self.database.executemany("INSERT INTO times VALUES (?, ?, ?, ?)", times(rows))
        if not (orders := [order for order in _ORDERS if order not in unread]):
            raise self._unclear(*max(unread.values()), "is no time, or not one like the others")
        if len(orders) > 1 and doubtful and self._orders_differ():
            raise self._unclear(*doubtful[0], "could start with the day or the month")
        return orders[0]

    def _orders_differ(self) -> bool:
        ranks = " != ".join(
            f"row_number() OVER (PARTITION BY first ORDER BY {order}, row)" for order in _ORDERS
        )
        return self.database.execute(
            f"SELECT max(d) FROM (SELECT {ranks} AS d FROM times)"
        ).fetchone()[0]

    def _unclear(self, line: int, written: str, why: str) -> UserError:
        return UserError(
            f"{self.source.path}, line {line}: {written[:40]!r} {why}. Write times as in "
            "2026-01-31 14:05, or name another column with --time-column."
        )
