"""Whether a replay's replies could be sent: what raters are shown, and what they found."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa

from ml.evaluation.comparison import TRUE_RESPONSES
from ml.evaluation.rating.key import deal
from ml.evaluation.rating.scales import SCALES, SEND
from ml.evaluation.replay.measures import Turn
from ml.evaluation.replay.summary import Summary, speakers
from ml.evaluation.statistics import Ratio, estimate, fleiss_kappa

_NO_REPLY = "(no reply)"
_FITS_A_CELL = 30_000  # characters
Row = Mapping[str, Any]


def send_key(table: pa.Table, contexts: int, raters: int) -> tuple[pa.Table, dict[str, str]]:
    """The key, and the conversation that each of its `beside` stands for.

    The key is kept for good, so it holds no conversation: `forget` could not find a turn in one.
    """
    drawn = _drawn(table)[:contexts]
    groups = [_items(turns) for turns in drawn]
    return deal(SEND, groups, raters), {_digest(t[0]): _transcript(t[0]) for t in drawn}


def add_send_ratings(
    summary: Summary, table: pa.Table, keys: Iterable[pa.Table], ratings: Mapping[str, int]
) -> set[str]:
    """Puts each rated system's shares in the summary, and returns the items that were used.

    A system whose replies have changed since a round loses that round, as in the other kinds.
    """
    now = {
        (turn["system"], _digest(turn), _shown(turn)): turn
        for turns in _drawn(table)
        for turn in turns
    }
    votes, used = defaultdict[str, list[tuple[Turn, int]]](list), set[str]()
    for key in keys:
        rows = [row for row in key.to_pylist() if row["kind"] == SEND]
        turns = [now.get((row["system"], row["beside"], row["reply"])) for row in rows]
        changed = {row["system"] for row, turn in zip(rows, turns, strict=True) if not turn}
        for row, turn in zip(rows, turns, strict=True):
            if turn and row["system"] not in changed and row["item"] in ratings:
                votes[row["system"]].append((turn, ratings[row["item"]]))
                used.add(row["item"])
    systems = [name for name in (*summary["systems"], TRUE_RESPONSES) if name in votes]
    if systems:
        summary["rated"] = {system: _shares(votes[system]) for system in systems}
    return used


def _drawn(table: pa.Table) -> list[list[Turn]]:
    """One turn of each conversation, since a later one would show what was really sent: each
    system's row for it, and one for the true reply."""
    talks = defaultdict[int, defaultdict[int, list[Turn]]](lambda: defaultdict(list))
    for turn in table.to_pylist():
        talks[turn["conversation"]][turn["turn"]].append(turn)
    drawn = [min(talk.values(), key=lambda rows: _digest(rows[0])) for talk in talks.values()]
    true = {"system": TRUE_RESPONSES, "foreign": []}
    return [[*rows, {**rows[0], **true, "reply": rows[0]["response"]}] for rows in drawn]


def _items(turns: Sequence[Turn]) -> list[list[Row]]:
    """Systems that gave the same reply share one."""
    items = defaultdict[str, list[Row]](list)
    for turn in turns:
        row = {"system": turn["system"], "pair_id": turn["pair_id"], "beside": _digest(turn)}
        items[reply := _shown(turn)].append(row | {"reply": reply, "shown": ["", reply]})
    return [*items.values()]


def _shown(turn: Turn) -> str:
    return turn["reply"].strip() or _NO_REPLY


def _transcript(turn: Turn) -> str:
    return "\n".join(f"{who}: {said}" for who, said in speakers(turn))[-_FITS_A_CELL:]


def _digest(turn: Turn) -> str:
    said = repr((turn["history"], turn["context"], turn["response"]))
    return blake2b(said.encode(), digest_size=8).hexdigest()


def _shares(votes: Sequence[tuple[Turn, int]]) -> dict[str, Any]:
    turns = {turn["turn"]: turn for turn, _ in votes}
    places = {number: place for place, number in enumerate(turns)}
    counts = np.zeros((len(turns), len(SCALES[SEND].meanings)))
    for turn, rating in votes:
        counts[places[turn["turn"]], rating] += 1
    twos = counts[:, -1] / counts.sum(1) * [bool(turn["reply"]) for turn in turns.values()]
    sound = np.array([not turn["foreign"] for turn in turns.values()])
    ratios = {"send": Ratio.mean(twos), "sendable": Ratio.mean(twos * sound)}
    found = estimate(ratios, np.arange(len(turns)))
    row: dict[str, Any] = {key: each.value for key, each in found.items()}
    row["intervals"] = {key: each.interval for key, each in found.items()}
    return row | {"replies": len(turns), "ratings": len(votes), "kappa": fleiss_kappa(counts)}
