"""Messages in any row order, into pairs. They wait in SQLite, on disk, until all have been read."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import Any, Literal

from ml.runtime import UserError
from spark_jobs.readers.dialogues import Roles, asker_of, pairs_of
from spark_jobs.readers.ordering import Ordering
from spark_jobs.readers.shapes import AUTOMATIC, BOT, Message, Row, Turn
from spark_jobs.readers.source import Source
from spark_jobs.readers.threads import threads
from spark_jobs.settings import NO_COLUMN

Pairing = Literal["links", "order"]
_DELETED = frozenset(("[deleted]", "[removed]", "[ Removed by Reddit ]"))
_QUOTED_LINE = re.compile(r"^(?:>|&gt;).*\n", re.MULTILINE)  # of the message that is answered
_MARKS = re.compile(r"t1_(\w+)|(\d+)\.0")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d\d")
_TURN = "{0}.text, {0}.speaker, {0}.role, {0}.line, {0}.mark"
_PARENT = (
    "p.rowid = (SELECT min(rowid) FROM m AS o "
    "WHERE o.id = m.parent AND o.dialogue IS m.dialogue AND o.record = m.record)"
)
# Two of the speakers who name each message, so that one is not its writer if any is not.
_ANSWERS = (
    "CREATE TABLE answers (named INTEGER PRIMARY KEY, first, last); INSERT INTO answers "
    f"SELECT p.rowid, min(m.speaker), max(m.speaker) FROM m JOIN m AS p ON {_PARENT} "
    "WHERE m.parent NOTNULL GROUP BY p.rowid"
)
_ID = "SELECT id FROM m WHERE rowid = ?"
_LOST = Turn("")  # what a message answers, if that is not in the file or is left out


def _bare(link: str | None) -> str | None:
    """Reddit marks a parent that is a comment, and pandas writes a column with gaps as floats."""
    return marked[1] or marked[2] if link and (marked := _MARKS.fullmatch(link)) else link


class Messages:
    def __init__(self, source: Source, roles: Roles, pairing: Pairing | None) -> None:
        """With no `pairing`, the messages themselves show which is meant."""
        self.source, self.roles, self.pairing = source, roles, pairing
        self.database = sqlite3.connect("", check_same_thread=False)  # a temporary file
        self.database.execute(
            "CREATE TABLE m "
            "(dialogue, record, text, speaker, role, line, mark, time, id, parent, clues)"
        )
        self.database.execute("CREATE TABLE gaps (after INTEGER PRIMARY KEY)")

    def add(self, message: Message) -> None:
        dialogue, turn, time, id_, parent, record, clues = message
        if (
            self.roles.admits(turn, opens=bool(record) and time == "0")
            and turn.text.strip() not in _DELETED
        ):
            if parent and _ROUNDED.fullmatch(parent):
                raise UserError(
                    f"{self.source.path}, line {turn.line}: the id {parent} was saved as a rounded "
                    "number, so replies cannot be linked. Export it again with its ids as text."
                )
            links = _bare(id_), _bare(parent)
            row = dialogue, record, *turn[:5], time, *links, json.dumps(clues) if clues else None
            self.database.execute("INSERT INTO m VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def add_gap(self) -> None:
        """For a row that cannot be read. The messages on either side of it are not paired."""
        self.database.execute("INSERT OR IGNORE INTO gaps SELECT coalesce(max(rowid), 0) FROM m")

    def pairs(self) -> Iterator[Row]:
        with closing(self.database):
            count, linked, spoken, dialogues, nested = self.database.execute(
                "SELECT count(*), count(parent), count(speaker), count(DISTINCT dialogue), "
                "max(record) FROM m"
            ).fetchone()
            if linked:
                self.database.execute("CREATE INDEX ids ON m (id, dialogue, record)")
            dialogues += self.source.options.dialogue_column == NO_COLUMN
            # In a chat, only the odd message names the one that it answers.
            is_chat = spoken and (
                not linked or nested or (count - linked > max(dialogues, linked) and dialogues)
            )
            by_links = self.pairing == "links" or not (self.pairing or is_chat)
            self._leave_out_bots(by_links)
            yield from self._by_links() if by_links else self._in_order()

    def _leave_out_bots(self, by_links: bool) -> None:
        people = f"m.mark IS NOT '{BOT}'"
        talk = (
            f"SELECT 1 FROM m JOIN m AS p ON {_PARENT} "
            f"WHERE m.parent NOTNULL AND {people} AND p.mark IS NOT '{BOT}'"
            if by_links
            else f"SELECT 1 FROM m WHERE {people} GROUP BY dialogue, record "
            "HAVING count(DISTINCT speaker) > 1"
        )
        bot = self.database.execute(
            f"SELECT {_TURN.format('m')} FROM m WHERE NOT {people}"
        ).fetchone()
        if not bot or (self.roles.wanted and self.roles.replies(Turn(*bot))):
            return
        if self.roles.people_talk or self.database.execute(talk).fetchone():
            self.roles.left_out[AUTOMATIC] += self.database.execute(
                f"DELETE FROM m WHERE NOT {people}"
            ).rowcount

    def _by_links(self) -> Iterator[Row]:
        """In mail and on Twitter, whoever answers themselves is only going on."""
        run = self.database.execute
        links = f"FROM m JOIN m AS p ON {_PARENT} WHERE m.parent NOTNULL AND p.rowid != m.rowid"
        (rows,) = run("SELECT coalesce(max(rowid), 0) + 1 FROM m").fetchone()
        roots, branches, depths = threads(run(f"SELECT m.rowid, p.rowid {links}"), rows)
        for row, dialogue, *cells in run(
            f"SELECT m.rowid, m.dialogue, {_TURN.format('p')}, {_TURN.format('m')} {links} "
            "ORDER BY m.rowid"
        ):
            parent, reply = Turn(*cells[:5]), Turn(*cells[5:])
            if not self.pairing:
                parent, reply = (
                    each._replace(text=_QUOTED_LINE.sub("", each.text)) for each in (parent, reply)
                )
            elif parent.speaker == reply.speaker:
                continue
            if self.roles.keeps(parent, reply):
                if dialogue is None:  # a thread goes by its first message
                    (dialogue,) = run(_ID, [int(roots[row])]).fetchone()
                place = asker_of(parent.speaker), int(branches[row]), int(depths[row])
                yield Row(reply.line, dialogue, parent.text, reply.text, *place)

    def _in_order(self) -> Iterator[Row]:
        order = Ordering(self.database, self.source).clause()
        columns = f"talk, row, m.dialogue, {_TURN.format('m')}"
        tables = "m JOIN times ON row = m.rowid"
        if self.database.execute("SELECT 1 FROM m WHERE parent NOTNULL").fetchone():
            self.database.executescript(_ANSWERS)
            answerer = "coalesce(nullif(a.first, m.speaker), nullif(a.last, m.speaker))"
            columns += f", {answerer}, m.parent, {_TURN.format('p')}"
            tables += f" LEFT JOIN answers AS a ON a.named = m.rowid LEFT JOIN m AS p ON {_PARENT}"
        rows = self.database.execute(f"SELECT {columns} FROM {tables} ORDER BY talk, {order}")
        gaps = {after for (after,) in self.database.execute("SELECT after FROM gaps")}
        stretch = last = 0

        def unbroken(row: tuple[Any, ...]) -> tuple[int, int, str | None]:
            nonlocal stretch, last
            stretch += abs(row[1] - last) == 1 and min(row[1], last) in gaps
            last = row[1]
            return row[0], stretch, row[2]

        for (_, _, name), group in groupby(rows, unbroken):
            yield from pairs_of(name or "1", (_turn(*row[3:]) for row in group), self.roles)


def _turn(*cells: Any) -> Turn:
    if len(cells) == 5:
        return Turn(*cells)
    (answerer, link), named = cells[5:7], Turn(*cells[7:])
    own = named.speaker == cells[1]  # whoever names their own message is only going on
    answers = None if not link or own else _LOST if named.text is None else named
    return Turn(*cells[:5])._replace(answers=answers, answerer=answerer)
