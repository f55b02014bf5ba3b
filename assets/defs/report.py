"""The report: the scores, with people's ratings, the training curves and the data behind them."""

import json

import mlflow
import pyarrow.dataset as ds
from mlflow.exceptions import MlflowException

from assets.build import TRAINED, Build, Key
from assets.defs.evaluation import SCORES_FILE, read_replies, tested_pairs
from assets.defs.factory import stored_asset
from assets.sheets import read_keys, read_ratings
from ml.evaluation.rating.summary import add_ratings, current_rounds
from ml.evaluation.report.findings import Findings
from ml.evaluation.report.markup import markdown_table
from ml.evaluation.report.plots import Curves
from ml.evaluation.report.tables import scores_table
from ml.parts import Facts
from ml.runtime import log
from ml.systems import PAPERS_BEST

_CURVES = ("training_loss", "validation_loss", "training_kl", "validation_kl")


@stored_asset("evaluation", tracked=True)
def report(build: Build) -> Facts:
    """The comparison of the systems: one HTML page, and its tables in Markdown, LaTeX and JSON."""
    found = json.loads((build.input("scores") / SCORES_FILE).read_bytes())
    replies, graph = read_replies(build), build.graph
    if ratings := read_ratings(graph.home):
        key = current_rounds(read_keys(graph.home), replies)
        add_ratings(found["rows"], key, ratings, tested_pairs(build))
        if unused := len(ratings.keys() - {row["item"] for row in key}):
            found["method"]["ratings left out"] = f"{unused:,}, of replies that have since changed"
    if stale := [key.name for key in graph.keys("replies") if graph.status(key).state == "stale"]:
        found["method"]["left out as stale"] = ", ".join(stale)
        log.warning(f"Stale, so left out: {', '.join(stale)}. See `run --all` and `--ablations`.")
    edits = replies[PAPERS_BEST]
    Findings(**found, funnel=_funnel(build), curves=_curves(build), edits=edits).write(build.folder)
    mlflow.log_artifacts(str(build.folder))
    return {"table": markdown_table(scores_table(found["rows"]))}


def _funnel(build: Build) -> list[tuple[str, int, str]]:
    corpus, mined = build.inputs[Key("corpus")].facts, build.inputs[Key("quadruples")]
    dropped = dict(corpus["dropped"])
    duplicates = dropped.pop("duplicate")
    cleaned = corpus["pairs"] - sum(dropped.values())
    reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in dropped.items())
    held_out = f"{corpus['validation']:,} for validation and {corpus['test']:,} for testing"
    rows = ds.dataset(mined.folder).to_table(["row"], filter=ds.field("row") < corpus["train"])
    return [
        ("pairs read", corpus["pairs"], ""),
        ("cleaned", cleaned, f"less {reasons or 'none'}"),
        ("distinct", cleaned - duplicates, f"less {duplicates:,} duplicates"),
        ("for training", corpus["train"], f"less {held_out}"),
        ("with a prototype", len(rows["row"].unique()), f"in {len(rows):,} quadruples"),
    ]


def _curves(build: Build) -> dict[str, Curves]:
    client, curves = mlflow.MlflowClient(), dict[str, Curves]()
    for key, output in build.inputs.items():
        if key.asset in TRAINED:
            try:
                run = client.get_run(output.facts["mlflow_run"]).info.run_id
            except MlflowException:  # it was tracked in another store
                continue
            curves[key.name] = {
                name: sorted((at.step, at.value) for at in client.get_metric_history(run, name))
                for name in _CURVES
            }
    return {name: own for name, own in curves.items() if own["validation_loss"]}
