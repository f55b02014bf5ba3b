"""Systems beside the controls and each other: the rows of the report, and the paper's claims."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from ml.evaluation.judge import Judge
from ml.evaluation.metrics import COMPARED, METRICS
from ml.evaluation.replay.measures import MEASURES
from ml.evaluation.statistics import SIGNIFICANT, Estimate, estimate
from ml.systems import PAPERS_BEST, SYSTEMS

Row = dict[str, Any]  # docs/report.md lists the keys
TRUE_RESPONSES = "true-responses"
RELEVANCE = [key for key in COMPARED if METRICS[key].needs_reference]
VARIETY = ("distinct_1", "distinct_2", "originality")


class Claim(NamedTuple):
    text: str
    system: str
    rivals: Sequence[str]  # the system must beat every one
    measures: Sequence[str]


_GENERATIVE = ("s2sa", "s2sa-mmi", "cvae")
_OTHERS = (*_GENERATIVE, "retrieval-default", "retrieval-rerank", "edit-default", "edit-1-rerank")
CLAIMS = (
    Claim("edit-default beats retrieval-default", "edit-default", ["retrieval-default"], RELEVANCE),
    Claim("edit-n-rerank is the most relevant", PAPERS_BEST, _OTHERS, RELEVANCE),
    *(
        Claim(f"edit-n-rerank is more varied than {rival}", PAPERS_BEST, [rival], VARIETY)
        for rival in _GENERATIVE
    ),
    Claim("context-mined training is worse", PAPERS_BEST, ["context-mined"], RELEVANCE),
)


def paired_test(key: str, one: Estimate, other: Estimate) -> Row:
    lead = one - other
    ahead = lead.value * (METRICS[key] if key in METRICS else MEASURES[key]).direction > 0
    verdict = "unclear" if lead.p >= SIGNIFICANT else "better" if ahead else "worse"
    return {"difference": lead.value, "p": lead.p, "verdict": verdict}


class Comparison:
    def __init__(
        self, judge: Judge, replies: Mapping[str, pa.Table], controls: Mapping[str, list[str]]
    ) -> None:
        self.judge, self.replies, self.controls = judge, replies, controls
        ratios = {
            **{name: judge.measure(t["reply"].to_pylist(), t) for name, t in replies.items()},
            **{name: judge.measure(texts) for name, texts in controls.items()},
            TRUE_RESPONSES: judge.measure(judge.references),
        }
        flat = {(name, key): ratio for name in ratios for key, ratio in ratios[name].items()}
        self.estimates: dict[str, dict[str, Estimate]] = {name: {} for name in ratios}
        for (name, key), each in estimate(flat, judge.dialogues).items():
            self.estimates[name][key] = each

    def rows(self) -> dict[str, Row]:
        return {name: self._row(name) for name in self.estimates}

    def claims(self) -> dict[str, dict[str, Row]]:
        """For each claim whose systems were all scored: by each measure, its hardest test."""
        return {
            claim.text: {
                key: self._test(claim.system, claim.rivals, key)
                for key in claim.measures
                if key in self.estimates[claim.system]
            }
            for claim in CLAIMS
            if {claim.system, *claim.rivals} <= self.estimates.keys()
        }

    def _row(self, name: str) -> Row:
        own = self.estimates[name]
        row: Row = {key: each.value for key, each in own.items()} | self.judge.counts
        row |= {"fallbacks": 0, "intervals": {key: each.interval for key, each in own.items()}}
        if name not in self.replies:
            return {"kind": "control" if name in self.controls else "reference", **row}
        baselines = [other for other in self.replies if SYSTEMS[other].family != "edits"]
        rivals = [whole] if (whole := SYSTEMS[name].ablates) else baselines
        compared = [key for key in COMPARED if key in own]
        tests = {key: self._test(name, rivals, key) for key in compared}
        return {
            "kind": "ablation" if whole else "system",
            **row,
            "fallbacks": sum(self.replies[name]["fallback"].to_pylist()),
            "tests": {key: test for key, test in tests.items() if test["against"] != name},
            "beaten_by": {key: found for key in compared if (found := self._beaten_by(name, key))},
        }

    def _merit(self, name: str, key: str) -> float:
        return self.estimates[name][key].value * METRICS[key].direction

    def _beaten_by(self, name: str, key: str) -> list[str]:
        return [each for each in self.controls if self._merit(each, key) > self._merit(name, key)]

    def _test(self, name: str, rivals: Sequence[str], key: str) -> Row:
        best = max(rivals, key=lambda rival: self._merit(rival, key))
        ours, theirs = self.estimates[name][key], self.estimates[best][key]
        return {"against": best, **paired_test(key, ours, theirs)}
