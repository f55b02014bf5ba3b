"""Edits to show: the first few of each kind, so that none is picked for its looks."""

from collections import Counter
from typing import Any

import pyarrow as pa

from ml.text.diff import Span, word_diff
from ml.text.tokens import words

SHOWN = ("insertion", "deletion", "replacement")
_EACH = 3


def kind_of_edit(diff: list[Span]) -> str:
    """By words alone. An edit that keeps under half of both sentences is a rewrite."""
    counts = Counter(span.change for span in diff for _ in words(span.tokens))
    kept, deleted, inserted = counts["kept"], counts["deleted"], counts["inserted"]
    if not (deleted or inserted):
        return "no change of words"
    if kept < min(deleted, inserted) or not kept:
        return "rewrite"
    return "replacement" if deleted and inserted else "deletion" if deleted else "insertion"


def cases_by_kind(replies: pa.Table) -> tuple[dict[str, list[dict[str, Any]]], dict[str, float]]:
    """The cases to show, and each kind's share of all edits."""
    cases: dict[str, list[dict[str, Any]]] = {kind: [] for kind in SHOWN}
    counts: Counter[str] = Counter()
    for row in replies.to_pylist():
        if row["prototype"]:
            diff = word_diff(row["prototype"]["response"], row["reply"])
            counts[kind := kind_of_edit(diff)] += 1
            if kind in cases and len(cases[kind]) < _EACH:
                cases[kind].append(row | {"diff": diff})
    return cases, {kind: count / counts.total() for kind, count in counts.most_common()}
