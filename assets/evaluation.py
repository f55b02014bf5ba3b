"""Each system's replies to the test split, and their scores."""

import json
import time
from importlib.metadata import version

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from assets.build import Build, Facts, model_parts
from assets.exports import REPLIES_FILE
from assets.specs import network_key
from assets.store import Key
from assets.stored_asset import stored_asset
from ml.errors import UserError
from ml.evaluation.comparison import Comparison
from ml.evaluation.controls import GENERIC, control_replies
from ml.evaluation.judge import Judge
from ml.evaluation.relevance import SAMPLE, Relevance, is_installed
from ml.evaluation.replies import answer_test_split
from ml.evaluation.vectors import WordVectors
from ml.progress import log
from ml.responder import Responder
from ml.systems import DEFAULT_SYSTEM, SYSTEMS

SCORES_FILE, DIALOGUES_FILE = "scores.json", "dialogues.parquet"


@stored_asset("evaluation", kinds={"pytorch", "parquet"})
def replies(build: Build) -> Facts:
    """One system's replies to test contexts."""
    settings, system = build.settings, build.key.name
    responder = Responder(
        model_parts(build.inputs),
        settings.decoding,
        settings.retrieval,
        settings.training.device,
        seed=0,
    )
    responder.reply("hello", system)  # so that the time leaves out loading
    started = time.perf_counter()
    table = answer_test_split(responder, system, build.corpus, settings.evaluation.contexts)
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
    tables = read_replies(build)
    tested = tables[DEFAULT_SYSTEM]
    dialogues = _dialogues(build, tested["pair_id"])
    contexts, references = tested["context"].to_pylist(), tested["response"].to_pylist()
    vectors = WordVectors.load(build.input("word_vectors"))
    written, tokens = build.corpus.read(["response", "response_tokens"], "train").columns
    relevance, encoder = _relevance(build, written[:SAMPLE].to_pylist())
    judge = Judge(references, dialogues.to_numpy(), vectors, tokens, contexts, relevance)
    controls = control_replies(contexts, written, vectors)
    comparison = Comparison(judge, tables, controls)
    rows = comparison.rows()
    for system in tables:
        rows[system] |= _facts_of(build, system)

    method = {
        "test contexts": f"{len(tested):,} from {len(dialogues.unique()):,} dialogues; "
        f"{judge.counts['skipped_references']:,} have a true response with no word vector",
        "sentence encoder": encoder,
        **_method(build),
        "generic reply": controls[GENERIC][0],
    }
    found = {"rows": rows, "claims": comparison.claims(), "method": method}
    (build.folder / SCORES_FILE).write_text(json.dumps(found, indent=2))
    labels = pa.table({"pair_id": tested["pair_id"], "dialogue": dialogues})
    pq.write_table(labels, build.folder / DIALOGUES_FILE)
    numbers = {
        name: {key: value for key, value in row.items() if isinstance(value, int | float)}
        for name, row in rows.items()
    }
    return {"systems": numbers, "method": method}


def read_replies(build: Build) -> dict[str, pa.Table]:
    outputs = build.partitions_of("replies")
    return {name: pq.read_table(output.folder / REPLIES_FILE) for name, output in outputs.items()}


def _dialogues(build: Build, pair_ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """A label for each pair's dialogue: the draw that decided its split."""
    files = ds.dataset(
        [ds.dataset(out.folder) for out in build.partitions_of("cleaned_pairs").values()]
    )
    copies = files.to_table(["pair_id", "draw"], filter=pc.field("pair_id").isin(pair_ids))
    kept = copies.group_by("pair_id").aggregate([("draw", "max")])
    return kept["draw_max"].take(pc.index_in(pair_ids, kept["pair_id"].combine_chunks()))


def _relevance(build: Build, responses: list[str]) -> tuple[Relevance | None, str]:
    """The measure, and what the report says of it. Only an encoder asked for by name must load."""
    name = build.settings.evaluation.encoder
    if name == "none":
        return None, 'none. For relevance, set evaluation.encoder to "auto".'
    try:
        relevance = Relevance.load(name, responses, build.settings.training.device)
    except UserError as error:
        if name != "auto":
            raise
        if is_installed():
            log.warning(f"{error} Relevance is left out until evaluation.encoder names one.")
        return None, f"none. {error}"
    return relevance, relevance.name


def _facts_of(build: Build, system: str) -> Facts:
    facts = {"seconds_per_reply": build.inputs[Key("replies", system)].facts["seconds_per_reply"]}
    for network in SYSTEMS[system].networks:
        if network != "reverse":
            learnt = build.inputs[network_key(network)].facts
            facts |= {k: v for k, v in learnt.items() if k == "perplexity" or "recall" in k}
    return facts


def _method(build: Build) -> dict[str, str]:
    vectors, settings = build.inputs[Key("word_vectors")].facts, build.settings

    def listed(section: object) -> str:
        return ", ".join(f"{key} {value!r}" for key, value in vars(section).items())

    return {
        "word vectors": f"{vectors['source']}, {vectors['words']:,} words, {vectors['width']} wide",
        "tokenizer": f"protoedit {version('protoedit')}: lower-case words, punctuation and emoji; "
        f"Chinese by rjieba {version('rjieba')}",
        "model": listed(settings.model),
        "training": listed(settings.training),
        "decoding": listed(settings.decoding),
        "data version": build.inputs[Key("corpus")].version,
    }
