"""All that a report says, and the files that it is written to."""

import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from ml.evaluation.comparison import Row
from ml.evaluation.metrics import COMPARED, METRICS
from ml.evaluation.report import plots, tables
from ml.evaluation.report.cases import cases_by_kind
from ml.evaluation.report.markup import latex_table, markdown_report
from ml.systems import PAPERS_BEST


@dataclass(frozen=True)
class Findings:
    rows: dict[str, Row]
    claims: dict[str, dict[str, Row]]
    method: dict[str, str]
    funnel: list[tuple[str, int, str]]  # each stage's name, size and remark
    curves: dict[str, plots.Curves]
    edits: pa.Table  # edit-n-rerank's replies

    def write(self, folder: Path) -> None:
        scores, claims = tables.scores_table(self.rows), tables.claims_table(self.claims)
        others = [tables.behaviour_table(self.rows), *tables.ratings_tables(self.rows)]
        files = {
            "report.json": json.dumps(self.rows, indent=2) + "\n",
            "report.md": markdown_report([scores, claims, *others], self.method),
            "report.tex": latex_table(scores),
            "report.html": self._page(scores, [claims, *others]),
        }
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8")

    def _page(self, scores: tables.Table, others: list[tables.Table]) -> str:
        key = "relevance" if "relevance" in self.rows[PAPERS_BEST] else "average"
        systems = {name: row for name, row in self.rows.items() if row["kind"] == "system"}
        leader = max(systems, key=lambda name: systems[name][key])
        tests = {name: row["tests"][key] for name, row in systems.items() if key in row["tests"]}
        unclear = [
            {name, test["against"]} for name, test in tests.items() if test["verdict"] == "unclear"
        ]
        cases, shares = cases_by_kind(self.edits)
        loader = PackageLoader("ml.evaluation.report", "")
        pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return pages.get_template("page.html").render(
            measure=tables.heading(key),
            leader=leader,
            leading_score=tables.short(systems[leader][key]),
            leader_beaten_by=systems[leader]["beaten_by"].get(key),
            close=[name for pair in unclear if leader in pair for name in pair - {leader}],
            scores=scores,
            others=others,
            scatter=plots.against_diversity(self.rows, key),
            curves=plots.training_curves(self.curves) if self.curves else "",
            funnel=self.funnel,
            editor=PAPERS_BEST,
            cases=cases,
            shares=shares,
            method=self.method,
            metrics=[METRICS[each] for each in COMPARED if each in self.rows[PAPERS_BEST]],
        )
