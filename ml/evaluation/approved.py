"""Approved answers, scored by themselves: each question is asked as if its row were not there."""

from collections import Counter
from typing import Any

import numpy as np

from ml.approved.desk import Desk
from ml.evaluation.replay.summary import at_thresholds, estimates
from ml.evaluation.statistics import Ratio
from ml.plus.skeletons import key_of

_MOST, _CASES = 2000, 20  # questions


def leave_out_in_turn(desk: Desk) -> dict[str, Any]:
    """docs/report.md lists the keys. An answer with one question must be found by its own text."""
    entries, match = desk.lists.entries, desk.match
    asked = np.random.default_rng(0).permutation(len(entries))[:_MOST].tolist()
    found = [next(iter(match(match.vectors[at], but=at)), None) for at in asked]
    answers = [entries[at].answer for at in asked]
    given = np.array([bool(each) for each in found], float)
    right = given * (
        np.array([each.entry.answer if each else "" for each in found], object) == answers
    )
    confidences = np.array([each.confidence if each else -1 for each in found])
    groups = np.array([*map(key_of, answers)])
    shares = {"right": right, "wrong": given - right, "no_reply": 1 - given}
    confused = [
        {
            "question": entries[asked[place]].question,
            "answer": answers[place],
            "nearest": each.entry.question,
            "reply": each.entry.answer,
            "confidence": each.confidence,
        }
        for place in np.argsort(-confidences, kind="stable")
        if (each := found[place]) and not right[place]
    ]
    return {
        "questions": len(asked),
        "alone": [*Counter(each.answer for each in entries).values()].count(1),
        **estimates({key: Ratio.mean(share) for key, share in shares.items()}, groups),
        "thresholds": at_thresholds(confidences, right, groups),
        "confused": confused[:_CASES],
    }
