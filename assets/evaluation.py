"""Each system's replies to the test split, their scores, and the report."""

import json

import mlflow
import pyarrow.parquet as pq

from assets.build import Build, Facts
from assets.store import Key
from assets.stored_asset import stored_asset
from ml.evaluation.replies import answer_test_split, score_replies
from ml.evaluation.table import markdown_report, markdown_table
from ml.evaluation.vectors import WordVectors
from ml.responder import Responder

REPLIES = "replies.parquet"


@stored_asset("evaluation", kinds={"pytorch", "parquet"})
def replies(build: Build) -> Facts:
    """One system's replies to test contexts."""
    settings, system = build.settings, str(build.key.partition)
    parts, device = build.model_parts(), settings.training.device
    responder = Responder(parts, settings.decoding, settings.retrieval, device)
    table = answer_test_split(responder, system, build.corpus, settings.evaluation.contexts)
    pq.write_table(table, build.folder / REPLIES)
    return {"contexts": len(table), "sample": table.select(["context", "reply"])[:10].to_pylist()}


@stored_asset("evaluation", tracked=True)
def scores(build: Build) -> Facts:
    """The six automatic metrics of each system, and what they were measured with."""
    vectors = WordVectors.load(build.input("word_vectors"))
    training = build.corpus.tokens("response", "train")
    systems = {
        system: score_replies(pq.read_table(output.folder / REPLIES), vectors, training)
        for system, output in build.partitions_of("replies").items()
    }
    used = build.inputs[Key("word_vectors")].facts
    method = {
        "data version": build.inputs[Key("corpus")].version,
        "word vectors": f"{used['source']}, {used['words']:,} words, {used['width']} wide",
        "decoding": ", ".join(
            f"{key} {value!r}" for key, value in vars(build.settings.decoding).items()
        ),
    }
    return {"systems": systems, "method": method}


@stored_asset("evaluation", tracked=True)
def report(build: Build) -> Facts:
    """The comparison of the systems, as Markdown and as JSON."""
    scored = build.inputs[Key("scores")].facts
    page = markdown_report(scored["systems"], scored["method"])
    (build.folder / "report.md").write_text(page, "utf-8")
    (build.folder / "report.json").write_text(json.dumps(scored["systems"], indent=2) + "\n")
    mlflow.log_artifacts(str(build.folder))
    return {"table": markdown_table(scored["systems"])}
