"""The scores of the approved answers, set out for a reader."""

from collections.abc import Mapping
from typing import Any

from ml.evaluation.report.replay import Worst, share_cell, thresholds_table
from ml.evaluation.report.tables import Cell, Table, short

_SHARES = {"right": "Right", "wrong": "Wrong", "no_reply": "No reply"}
_LINES = {
    "question": "question",
    "answer": "its answer",
    "nearest": "taken for",
    "reply": "whose answer is",
}


def approved_tables(found: Mapping[str, Any]) -> list[Table]:
    cells = [*(share_cell(found, key) for key in _SHARES), Cell(f"{found['questions']:,}")]
    notes = [
        "Each question was asked with its own row left out, as a new wording of it would be. "
        "Asked word for word, a question always gets its answer.",
        "Right, Wrong and No reply are the shares that got their own answer, another, and none.",
    ]
    if found["alone"]:
        notes.append(
            f"Answers with one question: {found['alone']:,}. Left out, that can only be matched "
            "by the answer's own text, so these scores are low. More questions improve both them "
            "and the replies."
        )
    headings = ["", *_SHARES.values(), "Questions"]
    table = Table("Approved answers", headings, [{"left out in turn": cells}], notes)
    return [table, thresholds_table("approved answers", found, "right")]


def confusions(found: Mapping[str, Any]) -> list[Worst]:
    cases = [
        [
            *((label, case[key]) for key, label in _LINES.items()),
            ("confidence", short(case["confidence"], 2)),
        ]
        for case in found["confused"]
    ]
    return [Worst("Questions that were taken for others", cases)] if cases else []
