"""Systems beside the controls and each other: the rows of the report, and the paper's claims."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ml.evaluation.judge import Judge
from ml.evaluation.statistics import SIGNIFICANT, Estimate, Ratio, estimate
from ml.systems import ABLATIONS, PAPERS_BEST, PLUS, SYSTEMS
from ml.text import tokenize

Row = dict[str, Any]  # docs/report.md lists the keys
TRUE_RESPONSES = "true-responses"
RELEVANCE = ("relevance", "average", "extrema", "greedy")
VARIETY = ("distinct_1", "distinct_2", "originality")
COMPARED = (*RELEVANCE, *VARIETY)  # more is better


class Claim(NamedTuple):
    text: str
    system: str
    rivals: Sequence[str]  # the system must beat every one
    measures: Sequence[str]


_OTHERS = [name for name in SYSTEMS if name not in (*ABLATIONS, PAPERS_BEST, PLUS)]
CLAIMS = (
    Claim("edit-default beats retrieval-default", "edit-default", ["retrieval-default"], RELEVANCE),
    Claim("edit-n-rerank is the most relevant", PAPERS_BEST, _OTHERS, RELEVANCE),
    *(
        Claim(f"edit-n-rerank is more varied than {rival}", PAPERS_BEST, [rival], VARIETY)
        for rival in ("s2sa", "s2sa-mmi", "cvae")
    ),
    Claim("context-mined training is worse", PAPERS_BEST, ["context-mined"], RELEVANCE),
    Claim("edit-plus is more relevant than all eight", PLUS, [*_OTHERS, PAPERS_BEST], RELEVANCE),
)


def paired_test(one: Estimate, other: Estimate) -> Row:
    lead = one - other
    verdict = "unclear" if lead.p >= SIGNIFICANT else "better" if lead.value > 0 else "worse"
    return {"difference": lead.value, "p": lead.p, "verdict": verdict}


class Comparison:
    def __init__(
        self, judge: Judge, replies: Mapping[str, pa.Table], controls: Mapping[str, list[str]]
    ) -> None:
        self.judge, self.replies, self.controls = judge, replies, controls
        ratios = {
            **{name: self._of_system(table, name) for name, table in replies.items()},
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

    def _of_system(self, table: pa.Table, name: str) -> dict[str, Ratio]:
        """A fallback is scored like any other reply."""
        texts = table["reply"].to_pylist()
        ratios = self.judge.measure(texts)
        ratios["fallback_rate"] = Ratio.mean(table["fallback"].to_numpy().astype(float))
        if SYSTEMS[name].retrieves:
            same = [
                tokenize(text) == tokenize(prototype["response"]) if prototype else np.nan
                for text, prototype in zip(texts, table["prototype"].to_pylist(), strict=True)
            ]
            ratios["unedited"] = Ratio.mean(np.array(same, float))
        return ratios

    def _row(self, name: str) -> Row:
        own = self.estimates[name]
        row: Row = {key: each.value for key, each in own.items()} | self.judge.counts
        row |= {"fallbacks": 0, "intervals": {key: each.interval for key, each in own.items()}}
        if name not in self.replies:
            return {"kind": "control" if name in self.controls else "reference", **row}
        baselines = [other for other in self.replies if not SYSTEMS[other].edits]
        rivals = [PAPERS_BEST] if name in ABLATIONS else baselines
        compared = [key for key in COMPARED if key in own]
        tests = {key: self._test(name, rivals, key) for key in compared}
        return {
            "kind": "ablation" if name in ABLATIONS else "system",
            **row,
            "fallbacks": sum(self.replies[name]["fallback"].to_pylist()),
            "tests": {key: test for key, test in tests.items() if test["against"] != name},
            "beaten_by": {key: found for key in compared if (found := self._beaten_by(name, key))},
        }

    def _beaten_by(self, name: str, key: str) -> list[str]:
        value = self.estimates[name][key].value
        return [each for each in self.controls if self.estimates[each][key].value > value]

    def _test(self, name: str, rivals: Sequence[str], key: str) -> Row:
        best = max(rivals, key=lambda rival: self.estimates[rival][key].value)
        return {
            "against": best,
            **paired_test(self.estimates[name][key], self.estimates[best][key]),
        }
