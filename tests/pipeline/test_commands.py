"""The installed command, on a home that it built from a folder with its own `ml/`."""

import json
import signal
import subprocess
import sys

import mlflow
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from assets.build import ASSETS
from assets.build.store import Store
from assets.home import Home
from ml.data.corpus import WITHHELD
from ml.data.exchanges import EXCHANGES
from ml.evaluation.metrics import COMPARED
from ml.evaluation.report.tables import short
from ml.text.tokens import tokenize
from pipeline.cli import app
from tests import made_up
from tests.environment import ENVIRONMENT

USUAL = {name: "missing" if spec.on_request else "fresh" for name, spec in ASSETS.items()}


def statuses(protoedit, home):
    return {
        name: each["status"]
        for name, each in json.loads(protoedit("status", "--json", "--home", home)).items()
    }


def pointers(home):
    return {path: path.read_bytes() for path in home.glob("data/**/current.json")}


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_help_has_an_example(protoedit, command):
    assert f"Example: protoedit {command}" in protoedit(command, "--help")


def test_a_second_run_builds_nothing(protoedit, home_copy):
    before = pointers(home_copy)
    assert protoedit("run", "--home", home_copy) == ""
    assert pointers(home_copy) == before
    assert statuses(protoedit, home_copy) == USUAL


def test_every_pair_is_accounted_for(built_home):
    facts = Store(Home(built_home)).require("corpus").facts
    assert facts["dropped"] == {"empty": 1, "too_long": 1, "duplicate": 100}
    assert facts["train"] + facts["validation"] + facts["test"] == facts["pairs"] - 102
    assert facts["pairs"] == len(made_up.pairs()) + 104


def test_inspect_needs_no_home_and_no_java(protoedit, built_home):
    found = protoedit("inspect", built_home / "crawl/first.tsv", "--json", env={"JAVA_HOME": "/no"})
    sample = [
        {"context": context, "response": response} for context, response in made_up.pairs()[:10]
    ]
    dropped = {"empty": 1, "too_long": 1}
    expected = {"format": "tsv", "pairs": 504, "kept": 502, "exchanges": 503}
    expected |= {"dropped": dropped, "sample": sample}
    assert {key: json.loads(found)[key] for key in expected} == expected


def test_output_is_utf8_in_any_locale(protoedit, tmp_path):
    file = made_up.write_tsv(tmp_path / "tea.tsv", [("茶", "café")])
    assert "> 茶\n  café" in protoedit("inspect", file, env={"PYTHONIOENCODING": "ascii"})


def test_reply_answers_each_line_of_standard_input(protoedit, built_home):
    lines = "Who sells owls?\n\n[/bold] xyzzy\n"
    env = {"PROTOEDIT_HOME": str(built_home)}
    replies = [
        *map(
            json.loads, protoedit("reply", "--json", "--top", 2, stdin=lines, env=env).splitlines()
        )
    ]
    assert [reply["abstained"] for reply in replies] == [False, True, True]
    keys = ["reply", "system", "score", "fallback", "prototype", "inserted", "deleted"]
    assert list(replies[0]) == [
        *keys,
        "confidence",
        "abstained",
        "blanks",
        *("source", "reason", "example"),
        "alternatives",
    ]
    assert replies[0]["system"] == "edit-plus"
    assert list(replies[0]["prototype"]) == ["pair_id", "context", "response"]


def test_reply_shows_its_prototype_and_edits(protoedit, built_home):
    asked = "reply", "Who sells zebras?", "--home", built_home
    unsure = protoedit(*asked, "--history", "Hello.", "--min-confidence", 1)
    assert unsure.startswith("\n  abstained  unsure: its confidence is 0.")
    shown = protoedit(*asked, "--system", "edit-n-rerank").splitlines()
    assert shown[1].startswith("  prototype  Who sells")
    assert shown[3] == "  inserted   zebras 1.00"
    assert shown[4].startswith("  deleted    ")


def test_search(protoedit, built_home):
    found = protoedit("search", '"sells owls" NOT Lima', "--json", "--home", built_home)
    contexts = [json.loads(line)["context"] for line in found.splitlines()]
    assert contexts
    assert all("sells owls" in context and "Lima" not in context for context in contexts)


def test_report(protoedit, built_home):
    scores = json.loads(protoedit("report", "--json", "--home", built_home))
    assert [row["kind"] for row in scores.values()] == ["system"] * 6 + ["control"] * 3 + [
        "reference"
    ]
    assert all(-1 <= row[key] <= 1.0001 for row in scores.values() for key in COMPARED[1:])
    assert (
        scores["retrieval-default"]["originality"] == scores["retrieval-rerank"]["originality"] == 0
    )
    assert short(scores["edit-default"]["greedy"]) in protoedit("report", "--home", built_home)


def test_exported_exchanges_hold_the_corpus_in_its_splits(protoedit, built_home, tmp_path):
    for name in ("corpus", "exchanges"):
        protoedit("export", name, tmp_path / name, "--home", built_home)
    corpus, exchanges = (pq.read_table(tmp_path / name) for name in ("corpus", "exchanges"))
    assert exchanges.schema == EXCHANGES
    assert exchanges.schema.metadata[WITHHELD] == corpus.schema.metadata[WITHHELD]
    short = exchanges.filter(pc.field("response") != "too long").sort_by("pair_id")
    assert len(short) == len(exchanges) - 1
    assert all(short[name] == corpus.sort_by("pair_id")[name] for name in ("pair_id", "split"))


def test_exports_train_and_answer_outside_the_home(protoedit, built_home, tmp_path):
    for name in ("corpus", "quadruples", "exchanges", "model"):
        protoedit("export", name, tmp_path / name, "--home", built_home)
    pairs = pq.read_table(tmp_path / "corpus").to_pylist()
    training = {(pair["context"], pair["response"]) for pair in pairs if pair["split"] == "train"}
    quadruples = pq.read_table(tmp_path / "quadruples").to_pylist()
    assert len(quadruples) == Store(Home(built_home)).require("quadruples").facts["training"]
    for each in quadruples:
        assert (each["context"], each["response"]) in training
        assert (each["prototype_context"], each["prototype_response"]) in training
        true, other = (set(tokenize(each[side])) for side in ("response", "prototype_response"))
        assert 0.3 <= each["jaccard"] == len(true & other) / len(true | other) <= 0.7

    asked = ("reply", "Why does Oslo lack tea?")
    assert protoedit(*asked, "--model", tmp_path / "model") == protoedit(
        *asked, "--home", built_home
    )
    assert "already exists" in protoedit(
        "export", "model", tmp_path / "model", "--home", built_home, fails=True
    )
    command = [sys.executable, "-m", "ml.training", "corpus", "quadruples", "exchanges", "own"]
    flags = "--preset=tiny", "--training.steps=5", "--replies.recognizer=none"
    subprocess.run([*command, *flags], cwd=tmp_path, check=True, capture_output=True)
    assert "prototype  Why" in protoedit(*asked, "--model", tmp_path / "own")


def test_a_later_version_is_the_challenger(protoedit, home_copy):
    for fallback in ("Pardon?", "Come again?"):
        protoedit("run", "responder", "--home", home_copy, "--set", f"decoding.fallback={fallback}")
    client = mlflow.MlflowClient(f"sqlite:///{home_copy}/mlflow/mlflow.db")
    aliases = client.get_registered_model("protoedit").aliases
    assert {alias: str(version) for alias, version in aliases.items()} == {
        "champion": "1",
        "challenger": "3",
    }
    assert protoedit("reply", " ", "--home", home_copy).startswith("Come again?\n  fallback")


def test_the_whoosh_engine_answers_and_stays_out_of_the_model(protoedit, home_copy):
    protoedit("run", "--home", home_copy, "--set", "retrieval.engine=whoosh")
    assert statuses(protoedit, home_copy) == USUAL
    store = Store(Home(home_copy))
    assert list(store.require("context_index").folder.rglob("*.toc"))
    assert not list(store.require("responder").folder.rglob("*.toc"))


def test_ctrl_c_stops_training_quietly_and_harms_nothing(home_copy):
    before = pointers(home_copy)
    program = (  # a shell's background job would inherit an ignored Ctrl-C
        "import signal, pipeline.cli; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "pipeline.cli.main()"
    )
    settings = ["--set", "training.steps=0", "--set", "training.rate=0.0001"]
    command = [sys.executable, "-c", program, "run", "editor", "--home", home_copy, *settings]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        next(line for line in process.stderr if "validation loss" in line)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert (process.returncode, "Traceback" in said, "Stopped." in said) == (130, False, True)
    assert pointers(home_copy) == before


def test_a_wrong_tracking_uri_is_named(protoedit, home_copy):
    change = ("run", "responder", "--home", home_copy, "--set", "decoding.beam=2")
    assert "Check MLFLOW_TRACKING_URI" in protoedit(
        *change, fails=True, env={"MLFLOW_TRACKING_URI": "htp://x"}
    )


def test_mistakes_in_a_new_home(protoedit, tmp_path):
    at = ("--home", tmp_path / "home")
    assert "`protoedit init`" in protoedit("status", *at, fails=True)
    assert "Did you mean 'tiny'" in protoedit("init", *at, "--preset", "tny", fails=True)
    protoedit("init", *at)
    assert "already a home" in protoedit("init", *at, fails=True)
    assert "`protoedit add FILE`" in protoedit("run", *at, fails=True)
    assert "no file nothing.csv" in protoedit("add", "nothing.csv", *at, fails=True)
    for command in (
        ("reply", "hi"),
        ("search", "hi"),
        ("report",),
        ("export", "corpus", tmp_path / "c"),
    ):
        assert "`protoedit run`" in protoedit(*command, *at, fails=True)
    protoedit("add", made_up.write_tsv(tmp_path / "one.tsv", [("a", "b")]), *at)
    assert "needs Java 17" in protoedit("run", *at, fails=True, env={"JAVA_HOME": "/no"})
    assert "holds your own files" in protoedit("demo", *at, fails=True)
    assert set(statuses(protoedit, at[1]).values()) == {"missing"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "editr"], "Did you mean 'editor'"),
        (["run", "--set", "decoding.baem=2"], "Did you mean 'decoding.beam'"),
        (["run", "--set", "decoding.beam"], "key=value"),
        (["run", "--set", "evaluation.vectors=no.txt"], "no file no.txt"),
        (
            ["run", "--set", "mining.top=9", "--set", "spark.master=lcoal"],
            "Master must either be yarn or start with spark",
        ),
        (["reply", "hi", "--system", "edit"], "no system 'edit'"),
        (["run", "--set", "replies.encoder=/no/such/folder"], "set replies.encoder to the folder"),
        (["reply", "hi", "--fact", "name"], "has no value"),
        (["reply", "hi", "--model", "nowhere"], "not a model folder"),
        (["reply", "hi", "--model", "models:/protoedit@nobody"], "MLflow cannot fetch"),
    ],
)
def test_a_mistake_harms_nothing_stored(protoedit, home_copy, arguments, message):
    before = pointers(home_copy)
    assert message in protoedit(*arguments, "--home", home_copy, fails=True)
    assert pointers(home_copy) == before
