"""Which column gives the order of a dialogue's messages, and that order."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ml.runtime import UserError
from spark_jobs.readers.fields import text_of
from spark_jobs.readers.source import Source
from spark_jobs.readers.times import moments

_READINGS = ("month_first", "day_first")
_NAMES_ORDER = re.compile(
    r"(?:msg|message|comment|utterance|turn|post|event)?(?:"
    r"(?:sent|send|created?|creation|posted|received)?(?:date|time|datetime|timestamp|ts|at|on)"
    r"(?:sent|created|posted|received)?(?:ms|utc|unix|epoch)?|created|posted|when"
    r"|seq|sequence|index|idx|position|order|step)|(?:msg|message|turn)(?:no|num|number)"
)
_OF_LATER = re.compile(r"(?i)updat|edit|modif|delet|read|seen|clos|solv|due|expir|notif|birth|id$")
_DATE = (
    r"\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4}|(?:\w{3,9},? )?(?:\d\d? [^\W\d]{3,9}"
    r"|[^\W\d]{3,9} \d\d?),? \d[\d:]+"
)
_CLOCK = re.compile(r"(?i)\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?")
_MOMENT = re.compile(rf"(?:{_DATE})(?:[ T,].{{0,30}})?|1\d{{9}}(?:\d{{3}}|\d{{6}})?(?:\.\d+)?")
_TIME, _ID = "", "id"  # beside the clues: the time column that has a known name, and the ids
_AS_IT_IS = "`--time-column none` keeps the order of the rows."


@lru_cache(maxsize=4096)
def names_an_order(name: str) -> bool:
    return bool(_NAMES_ORDER.fullmatch(re.sub(r"[\W_]", "", name).casefold()))


def clue_places(others: dict[str, tuple[int, Any]]) -> dict[str, list[int]]:
    """Of columns with their places and first cells, those that may hold a message's time."""
    first = {name: (text_of(cell) or "").strip() for name, (_, cell) in others.items()}
    clocks = [others[name][0] for name, cell in first.items() if _CLOCK.fullmatch(cell)]
    dated = [
        name for name in others if _MOMENT.fullmatch(first[name]) and not _OF_LATER.search(name)
    ]
    days = [name for name in dated if re.fullmatch(_DATE, first[name]) and len(clocks) == 1]
    named = (
        name for name in others if names_an_order(name) and not (days and others[name][0] in clocks)
    )
    return {name: [others[name][0], *(clocks if name in days else ())] for name in (*named, *dated)}


def is_in_order(times: Sequence[str | None]) -> bool:
    """Whether a list of turns may stay as it is: by some reading, or for want of any."""
    if not any(times):
        return True
    readings = zip(*(moments(time) for time in times if time), strict=True)
    whole = [[*each] for each in readings if None not in each]
    return not whole or any(each == sorted(each) for each in whole)


@dataclass
class _Trend:
    """How often a column goes up, and down, from a message to the next row of its dialogue."""

    rises: int = 0
    falls: int = 0


class Ordering:
    """Of the table `m`, whose `talk` numbers each dialogue by its first row."""

    def __init__(self, database: sqlite3.Connection, source: Source) -> None:
        self.database, self.source = database, source

    def clause(self) -> str:
        """Makes the table `times`, and returns what to order a dialogue's rows by."""
        column = self._column()
        unread: dict[str, tuple[int, str]] = {}  # a reading → a line and time that it cannot read
        doubtful: list[tuple[int, str]] = []

        def times() -> Iterator[tuple[object, ...]]:
            found: tuple[float | None, ...] = (None, None)
            for row, talk, line, columns in self._rows():
                if written := columns.get(column):  # one with no time follows the one above it
                    found = moments(written)
                    for reading, moment in zip(_READINGS, found, strict=True):
                        if moment is None:
                            unread.setdefault(reading, (line, written))
                    if found[0] != found[1] and not doubtful:
                        doubtful.append((line, written))
                elif row == talk:
                    found = (float("-inf"),) * 2
                yield row, talk, *found

        self.database.execute(
            f"CREATE TABLE times (row INTEGER PRIMARY KEY, talk, {', '.join(_READINGS)})"
        )
        self.database.executemany("INSERT INTO times VALUES (?, ?, ?, ?)", times())
        if not (readings := [reading for reading in _READINGS if reading not in unread]):
            raise self._unclear(*max(unread.values()), "is no time, or not one like the others")
        if len(readings) > 1 and doubtful and self._readings_differ():
            raise self._unclear(*doubtful[0], "could start with the day or the month")
        # In a file that has the newest first, so have messages of one time.
        (falls,) = self.database.execute(
            f"SELECT total(sign) FROM (SELECT ({readings[0]} < lag({readings[0]}) OVER own) - "
            f"({readings[0]} > lag({readings[0]}) OVER own) AS sign FROM times "
            "WINDOW own AS (PARTITION BY talk ORDER BY row))"
        ).fetchone()
        return f"{readings[0]}, row {'DESC' if falls > 0 else ''}"

    def _rows(self) -> Iterator[tuple[int, int, int, dict[str, str | None]]]:
        for row, talk, line, time, id_, clues in self.database.execute(
            "SELECT rowid, min(rowid) OVER (PARTITION BY dialogue, record), line, time, id, clues "
            "FROM m ORDER BY dialogue, record, rowid"
        ):
            yield row, talk, line, {_TIME: time, _ID: id_} | (json.loads(clues) if clues else {})

    def _column(self) -> str:
        """A time that is the same all through each dialogue is the ticket's, and no message's."""
        timed, numbered, clued = self.database.execute(
            "SELECT count(time), count(id), count(clues) FROM m"
        ).fetchone()
        if self.source.options.time_column or not (clued or (numbered and not timed)):
            return _TIME
        trends, unread = self._trends()
        ids = trends.pop(_ID, _Trend())
        if _TIME in trends or _TIME in unread:
            return _TIME
        falling = [name for name, trend in trends.items() if trend.falls]
        if len(trends) > 1 and falling and any(trend.rises for trend in trends.values()):
            raise self._unsettled(f"{' and '.join(map(repr, trends))} give different orders")
        if not trends and (times := [name for name in unread if re.search(r"(?i)time|date", name)]):
            return times[0]  # to be refused by its line
        if not trends and ids.falls and not ids.rises:
            raise self._unsettled("it has no times, and its ids fall, as if the newest were first")
        return falling[0] if falling else _TIME

    def _trends(self) -> tuple[dict[str, _Trend], list[str]]:
        """Of the columns that change within a dialogue; and those that hold other than times."""
        steps, unread = Counter[tuple[str, int, bool]](), defaultdict[str, set[int]](set)
        for (_, talk, _, before), (_, same, _, after) in pairwise(self._rows()):
            for name, written in after.items() if talk == same else ():
                if not (written and (earlier := before.get(name))) or len(unread[name]) == 2:
                    continue
                if name == _ID and not (written + earlier).isdecimal():
                    unread[name] = {0, 1}
                    continue
                for reading, (was, now) in enumerate(
                    zip(moments(earlier), moments(written), strict=True)
                ):
                    if was is None or now is None:
                        unread[name].add(reading)
                    elif was != now:
                        steps[name, reading, now < was] += 1
        trends = {}
        for name, failed in unread.items():
            readings = [
                _Trend(steps[name, at, False], steps[name, at, True]) for at in {0, 1} - failed
            ]
            if (best := min(readings, key=lambda each: each.falls, default=_Trend())) != _Trend():
                trends[name] = best
        return trends, [name for name, failed in unread.items() if len(failed) == 2]

    def _readings_differ(self) -> bool:
        ranks = " != ".join(
            f"row_number() OVER (PARTITION BY talk ORDER BY {reading}, row)"
            for reading in _READINGS
        )
        return self.database.execute(
            f"SELECT max(d) FROM (SELECT {ranks} AS d FROM times)"
        ).fetchone()[0]

    def _unclear(self, line: int, written: str, why: str) -> UserError:
        return UserError(
            f"{self.source.path}, line {line}: {written[:40]!r} {why}. Write times as in "
            f"2026-01-31 14:05, or name another column with --time-column. {_AS_IT_IS}"
        )

    def _unsettled(self, why: str) -> UserError:
        return UserError(
            f"The order of the messages in {self.source.path} is unclear: {why}. Name the column "
            f"to sort by with --time-column. {_AS_IT_IS}"
        )
