"""Ratings added up: each system's means and intervals, and how far the raters agree."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ml.evaluation.rating.key import rated_text
from ml.evaluation.rating.scales import SCALES, SEND
from ml.evaluation.statistics import Ratio, estimate, fleiss_kappa


def measure_names(kind: str) -> list[str]:
    """A numbered scale has a mean, and another a share for each label."""
    scale = SCALES[kind]
    return [kind] if scale.numbered else [label.replace(" ", "_") for label in scale.meanings]


def current_rounds(
    keys: Iterable[pa.Table], replies: Mapping[str, pa.Table]
) -> list[dict[str, Any]]:
    """The keys' rows, less those of a system whose replies have changed since that round.

    All of its rows go: the replies that stayed the same would be no fair sample.
    """
    now = {
        (system, row["pair_id"]): row
        for system, table in replies.items()
        for row in table.select(["pair_id", "context", "reply", "prototype"]).to_pylist()
    }
    kept = []
    for key in keys:
        rows = [row for row in key.to_pylist() if row["kind"] != SEND]
        changed = {
            row["system"]
            for row in rows
            if not (found := now.get((row["system"], row["pair_id"])))
            or rated_text(row["kind"], found) != (row["beside"], row["reply"])
        }
        kept += [row for row in rows if row["system"] not in changed]
    return kept


def add_ratings(
    rows: dict[str, dict[str, Any]],
    key: Iterable[Mapping[str, Any]],
    ratings: Mapping[str, int],
    dialogues: pa.Table,
) -> None:
    """Put each rated system's figures in its row. `dialogues` has each pair's `stretch`."""
    places = {pair_id: place for place, pair_id in enumerate(dialogues["pair_id"].to_pylist())}
    votes = defaultdict(list)
    for row in key:
        if row["item"] in ratings:
            votes[row["system"], row["kind"]].append((places[row["pair_id"]], ratings[row["item"]]))
    for (system, kind), cast in votes.items():
        counts = np.zeros((len(places), len(SCALES[kind].meanings)))
        np.add.at(counts, tuple(np.array(cast).T), 1)
        rated = counts.sum(1) > 0
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)  # a reply counts once
        values = [shares @ np.arange(shares.shape[1])] if SCALES[kind].numbered else shares.T
        ratios = {
            name: Ratio.pooled(each, rated)
            for name, each in zip(measure_names(kind), values, strict=True)
        }
        row = rows[system]
        for name, each in estimate(ratios, dialogues["stretch"].to_numpy()).items():
            row[name], row["intervals"][name] = each.value, each.interval
        totals = {"replies": int(rated.sum()), "ratings": len(cast), "kappa": fleiss_kappa(counts)}
        row.setdefault("rated", {})[kind] = totals
