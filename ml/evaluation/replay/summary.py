"""A replay added up: each system's measures, what a threshold buys, and the cases to read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.evaluation.replay.measures import MEASURES, Turn, words_to_type
from ml.evaluation.statistics import Ratio, estimate

Summary = dict[str, Any]  # docs/report.md lists the keys
_THRESHOLDS = [step / 10 for step in range(10)]
_CASE = ("pair_id", "history", "context", "response", "reply", "confidence", "foreign")


def summarize(table: pa.Table, cases: int = 20) -> Summary:
    """From a table of `TURNS` that has rows. `cases` bounds each list of the worst.

    Some systems may have answered only the first turns. Then all are also compared on those.
    """
    by_system = defaultdict[str, list[Turn]](list)
    for turn in table.to_pylist():
        by_system[turn["system"]].append(turn)
    asked, fewest = next(iter(by_system.values())), min(map(len, by_system.values()))
    found = {
        "turns": len(asked),
        "conversations": len({turn["conversation"] for turn in asked}),
        "words_sent": float(np.mean([words_to_type("", turn["response"]) for turn in asked])),
        "systems": {system: _row(turns, cases) for system, turns in by_system.items()},
    }
    if fewest < len(asked):
        found["shared"] = summarize(table.filter(pc.field("turn") < fewest), 0)
    return found


def speakers(turn: Turn) -> list[tuple[str, str]]:
    """The turns before a reply, each with who said it."""
    turns = [*turn["history"], turn["context"]]
    return [("customer" if (len(turns) - at) % 2 else "agent", t) for at, t in enumerate(turns)]


def _row(turns: Sequence[Turn], cases: int) -> dict[str, Any]:
    ratios = {key: measure.of(turns) for key, measure in MEASURES.items()}
    hits, found = ratios["hit_first"].above, [turn for turn in turns if turn["foreign"]]
    row = estimates(ratios, talks := np.array([turn["conversation"] for turn in turns]))
    row["median_ms"] = 1000 * float(np.median([turn["seconds"] for turn in turns]))
    row["turns"] = len(turns)
    row["worst"] = {"foreign": _shown(found, cases)}
    if turns[0]["confidence"] is not None:
        confidences = np.array([turn["confidence"] if turn["reply"] else -1 for turn in turns])
        row["thresholds"] = at_thresholds(confidences, hits, talks)
        misses = [turn for turn, hit in zip(turns, hits, strict=True) if turn["reply"] and not hit]
        misses.sort(key=lambda turn: -turn["confidence"])
        row["worst"]["misses"] = _shown(misses, cases)
    return row


def at_thresholds(confidences: np.ndarray, good: np.ndarray, groups: np.ndarray) -> list[Summary]:
    """Coverage against precision. Where there is no reply, the confidence is negative."""
    rows = []
    for threshold in _THRESHOLDS:
        given = (confidences >= threshold).astype(float)
        ratios = {"coverage": Ratio.mean(given), "precision": Ratio.pooled(good * given, given)}
        row = {"threshold": threshold, "replies": int(given.sum())} | estimates(ratios, groups)
        rows.append(row if given.any() else row | {"precision": None})
    return rows


def estimates(ratios: dict[str, Ratio], groups: np.ndarray) -> dict[str, Any]:
    found = estimate(ratios, groups)
    intervals = {key: each.interval for key, each in found.items()}
    return {key: each.value for key, each in found.items()} | {"intervals": intervals}


def _shown(turns: Sequence[Turn], cases: int) -> list[dict[str, Any]]:
    return [{key: turn[key] for key in _CASE} for turn in turns[:cases]]
