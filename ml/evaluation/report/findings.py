"""All that a report says, and the files that it is written to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from ml.evaluation.comparison import Row
from ml.evaluation.metrics import COMPARED, METRICS
from ml.evaluation.replay.summary import Summary
from ml.evaluation.report import plots, tables
from ml.evaluation.report.advice import advise
from ml.evaluation.report.approved import approved_tables, confusions
from ml.evaluation.report.cases import cases_by_kind
from ml.evaluation.report.markup import latex_table, markdown_report
from ml.evaluation.report.replay import replay_tables, worst_cases
from ml.systems import PAPERS_BEST, PLUS


@dataclass(frozen=True)
class Findings:
    rows: dict[str, Row]  # none if the home has too little data for the paper's measures
    claims: dict[str, dict[str, Row]]
    method: dict[str, str]
    funnel: list[tuple[str, int, str]]  # each stage's name, size and remark
    curves: dict[str, plots.Curves]
    edits: pa.Table | None  # edit-n-rerank's replies
    stamp: dict[str, str]  # its date, and the versions that it is of
    replay: Summary | None = None
    approved: dict[str, Any] | None = None

    @property
    def leads_with_replay(self) -> bool:
        """Where there are conversations of more than one exchange, or nothing else to show."""
        replay = self.replay
        return bool(replay and (replay["turns"] > replay["conversations"] or not self.rows))

    def all_tables(self) -> list[tables.Table]:
        """The first is the headline."""
        replayed = replay_tables(self.replay) if self.replay else []
        scored = [tables.scores_table(self.rows), *self._lesser_tables()] if self.rows else []
        approved = approved_tables(self.approved) if self.approved else []
        return (replayed + scored if self.leads_with_replay else scored + replayed) + approved

    def write(self, folder: Path) -> None:
        rows, every = dict(self.rows), self.all_tables()
        for key, found in ("replay", self.replay), ("approved", self.approved):
            if found:  # inside a row, since every key at the top is a row's name
                rows[PLUS] = rows.get(PLUS, {"kind": "system"}) | {key: found}
        files = {
            "report.json": json.dumps(rows, indent=2) + "\n",
            "report.md": markdown_report(every, self.method | self.stamp),
            "report.tex": latex_table(tables.scores_table(self.rows) if self.rows else every[0]),
            "report.html": self._page(),
        }
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8")

    def _lesser_tables(self) -> list[tables.Table]:
        claims = [tables.claims_table(self.claims)] if self.claims else []
        return [*claims, tables.behaviour_table(self.rows), *tables.ratings_tables(self.rows)]

    def _page(self) -> str:
        cases, shares = cases_by_kind(self.edits) if self.edits else ({}, {})
        replay, approved, advice = self.replay, self.approved, advise(self.replay, self.approved)
        loader = PackageLoader("ml.evaluation.report", "")
        pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return pages.get_template("page.html").render(
            stamp=self.stamp,
            advice=advice,
            precision=advice and plots.precision_curve(advice.thresholds),
            replay=replay and {"tables": replay_tables(replay), "worst": worst_cases(replay)},
            scored=self.rows and self._scored(),
            approved=approved
            and {"tables": approved_tables(approved), "worst": confusions(approved)},
            curves=plots.training_curves(self.curves),
            funnel=self.funnel,
            editor=PAPERS_BEST,
            cases=cases,
            shares=shares,
            method=self.method,
        )

    def _scored(self) -> dict[str, Any]:
        systems = {name: row for name, row in self.rows.items() if row["kind"] == "system"}
        keys = [key for key in COMPARED if all(key in row for row in systems.values())]
        key = "relevance" if "relevance" in keys else "average"
        leader = max(systems, key=lambda name: systems[name][key])
        tests = {name: row["tests"][key] for name, row in systems.items() if key in row["tests"]}
        unclear = [
            {name, test["against"]} for name, test in tests.items() if test["verdict"] == "unclear"
        ]
        return {
            "measure": tables.heading(key),
            "leader": leader,
            "leading_score": tables.short(systems[leader][key]),
            "beaten_by": systems[leader]["beaten_by"].get(key),
            "shares_encoder": systems[leader].get("shares_encoder"),
            "close": [name for pair in unclear if leader in pair for name in pair - {leader}],
            "scores": tables.scores_table(self.rows),
            "others": self._lesser_tables(),
            "scatter": plots.against_diversity(self.rows, key),
            "metrics": [METRICS[each] for each in keys],
        }
