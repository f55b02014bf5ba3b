"""The report: the replay and the scores, with ratings, training curves and the data behind them."""

import json
from datetime import date
from typing import Any

import mlflow
import pyarrow.dataset as ds
from mlflow.exceptions import MlflowException

from assets.build import TRAINED, Build, Key
from assets.defs.evaluation import SCORES_FILE, read_replies, tested_pairs
from assets.defs.factory import stored_asset
from assets.sheets import read_keys, read_ratings, replayed_turns
from ml.approved import stored
from ml.approved.desk import Desk
from ml.evaluation.approved import leave_out_in_turn
from ml.evaluation.rating.summary import add_ratings, current_rounds
from ml.evaluation.relevance import shares_encoder
from ml.evaluation.replay.ratings import add_send_ratings
from ml.evaluation.replay.summary import summarize
from ml.evaluation.report.findings import Findings
from ml.evaluation.report.markup import markdown_table
from ml.evaluation.report.plots import Curves
from ml.parts import Facts
from ml.pretrained.encoder import Encoder
from ml.runtime import TooLittle, log
from ml.systems import PAPERS_BEST, SYSTEMS

_CURVES = ("training_loss", "validation_loss", "training_kl", "validation_kl")


@stored_asset("evaluation", tracked=True)
def report(build: Build) -> Facts:
    """The comparison of the systems: one HTML page, and its tables in Markdown, LaTeX and JSON."""
    graph, replies, used = build.graph, read_replies(build), set[str]()
    lists, known = stored.load(build.input("approved"))
    if not (build.has("scores") or build.has("replay") or lists.entries):
        raise TooLittle(graph.left_out(Key("replay")))
    found, keys, ratings = _scores(build), read_keys(graph.home), read_ratings(graph.home)
    if ratings and found["rows"]:
        key = current_rounds(keys, replies)
        add_ratings(found["rows"], key, ratings, tested_pairs(build))
        used = {row["item"] for row in key}
    if build.has("replay"):
        turns = replayed_turns(graph)
        found["replay"] = summarize(turns)
        used |= add_send_ratings(found["replay"], turns, keys, ratings)
    if lists.entries:
        found["approved"] = leave_out_in_turn(Desk(lists, Encoder(build.input("encoder")), known))
    if unused := len(ratings.keys() - used):
        found["method"]["ratings left out"] = f"{unused:,}, of replies that have since changed"
    if stale := [key.name for key in graph.keys("replies") if graph.status(key).state == "stale"]:
        found["method"]["left out as stale"] = ", ".join(stale)
        log.warning(f"Stale, so left out: {', '.join(stale)}. See `run --all` and `--ablations`.")
    edits = replies.get(PAPERS_BEST)
    findings = Findings(
        **found, stamp=_stamp(build), funnel=_funnel(build), curves=_curves(build), edits=edits
    )
    findings.write(build.folder)
    mlflow.log_artifacts(str(build.folder))
    return {"table": markdown_table(findings.all_tables()[0])}


def _stamp(build: Build) -> dict[str, str]:
    graph, model = build.graph, "not registered yet"
    if not graph.unbuilt([key := Key("responder")]):
        model = graph.store.require(key).facts["registered"].rpartition("/")[2]
    data = graph.data_version or build.inputs[Key("approved")].version
    return {"written": date.today().isoformat(), "model version": model, "data version": data}


def _scores(build: Build) -> dict[str, Any]:
    if not build.has("scores"):
        why = f"left out. {build.graph.left_out(Key('scores'))}"
        method = {"the paper's measures": why, "data version": build.graph.data_version}
        return {"rows": {}, "claims": {}, "method": method}
    found = json.loads((build.input("scores") / SCORES_FILE).read_bytes())
    for name, row in found["rows"].items():
        judge = found["method"]["sentence encoder"]
        if name in SYSTEMS and "relevance" in row and shares_encoder(name, build.parts, judge):
            row["shares_encoder"] = True
    return found


def _funnel(build: Build) -> list[tuple[str, int, str]]:
    if not build.has("exchanges"):
        return []
    whole = build.inputs[Key("exchanges")].facts
    kept = f"in {whole['conversations']:,} conversations; {whole['train']:,} are for training"
    exchanges = ("kept whole, for edit-plus", whole["rows"], kept)
    if not build.has("quadruples"):
        return [exchanges]
    corpus, mined = build.inputs[Key("corpus")].facts, build.inputs[Key("quadruples")]
    dropped = dict(corpus["dropped"])
    duplicates = dropped.pop("duplicate")
    cleaned = corpus["pairs"] - sum(dropped.values())
    reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in dropped.items())
    held_out = f"{corpus['validation']:,} for validation and {corpus['test']:,} for testing"
    rows = ds.dataset(mined.folder).to_table(["row"], filter=ds.field("row") < corpus["train"])
    return [
        ("pairs read", corpus["pairs"], ""),
        exchanges,
        ("cleaned, for the corpus", cleaned, f"less {reasons or 'none'}"),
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
    return curves
