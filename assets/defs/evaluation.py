"""Each system's replies to the test split, and their scores."""

import json
import time
from collections import ChainMap
from importlib.metadata import version

import pyarrow as pa
import pyarrow.parquet as pq

from assets.build import Build, Key
from assets.build.judge import judge_of
from assets.build.specs import key_of
from assets.defs.factory import stored_asset
from assets.exports import REPLIES_FILE
from ml.evaluation.comparison import Comparison
from ml.evaluation.controls import GENERIC, control_replies
from ml.evaluation.metrics import METRICS
from ml.evaluation.replies import answer_pairs, held_out_pairs
from ml.manifest import Manifest
from ml.parts import Facts
from ml.responder import Responder
from ml.runtime import TooLittle
from ml.systems import SYSTEMS

SCORES_FILE = "scores.json"


def tested_pairs(build: Build) -> pa.Table:
    return held_out_pairs(build.corpus, "test")[: build.settings.evaluation.contexts]


@stored_asset("evaluation", "pytorch")
def replies(build: Build) -> Facts:
    """One system's replies to test contexts."""
    settings, system = build.settings, build.key.name
    manifest, device = Manifest(settings.decoding), settings.training.device
    responder = Responder(build.parts, manifest, device, seed=0, retrieval=settings.retrieval)
    responder.reply("hello", system)  # so that the time leaves out loading
    pairs, started = tested_pairs(build), time.perf_counter()
    table = answer_pairs(responder, system, pairs)
    seconds = time.perf_counter() - started
    pq.write_table(table, build.folder / REPLIES_FILE)
    return {
        "contexts": len(table),
        "seconds_per_reply": seconds / len(table),
        "sample": table.select(["context", "reply"])[:10].to_pylist(),
    }


@stored_asset("evaluation", tracked=True)
def scores(build: Build) -> Facts:
    """Every system's measures, intervals and tests, beside the controls."""
    tables, tested = read_replies(build), tested_pairs(build)
    if all(SYSTEMS[name].family == "edits" for name in tables):
        raise TooLittle("No system that retrieves or generates was built to compare with.")
    judge, encoder = judge_of(build.graph, tested)
    written = build.corpus.read(["response"], "train")["response"]
    controls = control_replies(judge.contexts, written, judge.vectors)
    comparison = Comparison(judge, tables, controls)
    rows = comparison.rows()
    for system in tables:
        rows[system] |= _facts_of(build, system)

    method = {
        "test contexts": f"{len(tested):,} from {len(set(judge.dialogues)):,} dialogues; "
        f"{judge.counts['skipped_references']:,} have a true response with no word vector",
        "sentence encoder": encoder,
        **_method(build),
        "generic reply": controls[GENERIC][0],
    }
    found = {"rows": rows, "claims": comparison.claims(), "method": method}
    (build.folder / SCORES_FILE).write_text(json.dumps(found, indent=2))
    numbers = {
        name: {key: value for key, value in row.items() if isinstance(value, int | float)}
        for name, row in rows.items()
    }
    return {"systems": numbers, "method": method}


def read_replies(build: Build) -> dict[str, pa.Table]:
    outputs = build.partitions_of("replies")
    return {name: pq.read_table(output.folder / REPLIES_FILE) for name, output in outputs.items()}


def _facts_of(build: Build, system: str) -> Facts:
    """Of its builds. Where two of its parts have the same measure, the first one's."""
    keys = Key("replies", system), *map(key_of, SYSTEMS[system].parts)
    facts = ChainMap(*(build.inputs[key].facts for key in keys if key in build.inputs))
    return {name: facts[name] for name in facts if name in METRICS or name.startswith("recall_at")}


def _method(build: Build) -> dict[str, str]:
    vectors, settings = build.inputs[Key("word_vectors")].facts, build.settings

    def listed(section: object) -> str:
        return ", ".join(f"{key} {value!r}" for key, value in vars(section).items())

    return {
        "word vectors": f"{vectors['source']}, {vectors['words']:,} words, {vectors['width']} wide",
        "tokenizer": f"protoedit {version('protoedit')}: case-folded words, punctuation and emoji; "
        f"Chinese by rjieba {version('rjieba')}; Japanese and Thai by icu4py {version('icu4py')}",
        "model": listed(settings.model),
        "training": listed(settings.training),
        "decoding": listed(settings.decoding),
        "data version": build.graph.data_version,
    }
