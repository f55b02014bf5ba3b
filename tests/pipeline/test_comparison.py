"""The whole comparison, `score` and `rate`, through the installed command."""

import json
import re
import shutil
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import mlflow
import openpyxl
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from assets.build import Graph
from assets.build.store import Key, Store
from assets.home import Home
from assets.home.settings import assign
from ml.data.corpus import Corpus
from ml.evaluation.metrics import COMPARED
from ml.evaluation.report.findings import Findings
from ml.evaluation.report.tables import short
from ml.systems import LM, SYSTEMS
from tests.ml.test_metrics import FOLDER, ORACLE

CONTROLS = ["control-random", "control-generic", "control-echo"]
SCORED = [name for name in SYSTEMS if name != LM]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links = Counter(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]


@pytest.fixture(scope="module")
def rows(protoedit, compared_home):
    return json.loads(protoedit("report", "--json", "--home", compared_home))


@pytest.fixture
def copy(compared_home, tmp_path):
    return Home(Path(shutil.copytree(compared_home, tmp_path / "home")))


def lines(path, sentences):
    path.write_text("".join(f"{sentence}\n" for sentence in sentences), "utf-8")
    return path


def test_every_system_stands_beside_the_controls(rows):
    assert list(rows) == [*SCORED, *CONTROLS, "true-responses"]
    assert rows["control-echo"]["relevance"] == pytest.approx(0, abs=1e-6)
    assert rows["retrieval-default"]["unedited"] == 1
    baselines = [name for name in SYSTEMS if SYSTEMS[name].family != "edits"]
    for key in COMPARED:
        best = max(rows[name][key] for name in baselines)
        assert rows[rows["edit-default"]["tests"][key]["against"]][key] == best
        assert rows["no-insertions"]["tests"][key]["against"] == "edit-n-rerank"
        for name in SCORED:
            low, high = rows[name]["intervals"][key]
            assert low <= rows[name][key] <= high
            ahead = [control for control in CONTROLS if rows[control][key] > rows[name][key]]
            assert rows[name]["beaten_by"].get(key, []) == ahead
    assert {"perplexity", "recall_at_1", "seconds_per_reply"} <= rows["edit-n-rerank"].keys()


def test_the_page_stands_alone_and_is_logged(protoedit, compared_home, rows):
    html, tex, md = (
        protoedit("report", "--format", kind, "--home", compared_home)
        for kind in ("html", "tex", "md")
    )
    assert all(short(rows["cvae"]["relevance"]) in each for each in (html, tex, md))
    assert Page(html).tags["svg"] == 3
    assert re.search(r"written 20[\d-]{8} · model version \d+ · data version \w{16}", html)
    assert all(link.startswith(("#", "data:")) for link in Page(html).links)
    assert all(word in html for word in ("tokenizer", "skip-gram", "mmi_beam 10", "data version"))
    assert tex.isascii()
    assert {line.count("&") for line in tex.splitlines() if line.endswith("\\\\")} == {8}
    assert re.search(r"\| Fluency \|\n.*\n(.*\| +\|\n){17}", md)  # nobody has rated
    client = mlflow.MlflowClient(f"sqlite:///{compared_home}/mlflow/mlflow.db")
    run = Store(Home(compared_home)).require("report").facts["mlflow_run"]
    assert "report.html" in {file.path for file in client.list_artifacts(run)}


def test_users_text_stays_text_on_the_page(compared_home, tmp_path):
    store, tag = Store(Home(compared_home)), "<marquee>"
    found = json.loads((store.require("scores").folder / "scores.json").read_bytes())
    found["method"]["generic reply"] = tag
    edits = pq.read_table(store.require(Key("replies", "edit-n-rerank")).folder)
    case = dict.fromkeys(("context", "response"), f"{tag} a b")
    case |= {"prototype": case.copy(), "reply": f"{tag} a b c", "inserted": {tag: 1}, "deleted": {}}
    edits = edits.from_pylist([case], edits.schema)
    Findings(**found, stamp={}, funnel=[("read", 1, "")], curves={}, edits=edits).write(tmp_path)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert (page.tags["marquee"], page.tags["ins"]) == (0, 1)
    assert rf"\{tag}" in (tmp_path / "report.md").read_text("utf-8")


def test_saved_replies_score_the_same_again(protoedit, compared_home, rows, tmp_path):
    protoedit("export", "replies", tmp_path / "all", "--home", compared_home)
    table = pq.read_table(tmp_path / "all", filters=pc.field("system") == "cvae").to_pydict()
    options = {"replies": "reply", "references": "response", "contexts": "context"}
    files = [f"--{name}={lines(tmp_path / name, table[each])}" for name, each in options.items()]
    again = json.loads(protoedit("score", *files, "--json", "--home", compared_home))
    assert again.keys() >= {*COMPARED}
    assert again == pytest.approx({key: rows["cvae"][key] for key in again}, abs=1e-6)


def test_score_needs_no_home_and_refuses_unequal_files(protoedit, tmp_path):
    replies, references = (
        lines(tmp_path / side, [case[side] for case in ORACLE["pairs"]])
        for side in ("reply", "reference")
    )
    command = "score", "--replies", replies, "--references", references, "--json"
    scores = json.loads(protoedit(*command, "--vectors", FOLDER / "vectors.txt"))
    assert {key: scores[key] for key in ORACLE["means"]} == pytest.approx(ORACLE["means"], abs=1e-6)
    assert "originality" not in scores
    assert json.loads(protoedit(*command))["distinct_2"] == scores["distinct_2"]
    lines(replies, "abc")
    assert re.search(f"has 3 lines .* has {len(ORACLE['pairs'])}", protoedit(*command, fails=True))


def test_baselines_join_the_model_and_ablations_never_do(protoedit, built_home, compared_home):
    store, asked = Store(Home(compared_home)), ("reply", "Who sells owls?", "--json", "--system")
    model = store.require("responder").folder
    assert json.loads(protoedit(*asked, "s2sa-mmi", "--model", model))["prototype"] is None
    assert "only from its home" in protoedit(*asked, "no-deletions", "--model", model, fails=True)
    ablated = json.loads(protoedit(*asked, "no-deletions", "--home", compared_home))
    assert ablated["prototype"]
    assert not ablated["deleted"]
    assert store.require("editor").version == Store(Home(built_home)).require("editor").version
    assert "run --all" in protoedit(*asked, "cvae", "--home", built_home, fails=True)


def test_context_mining_finds_training_pairs_with_a_like_context(compared_home):
    store = Store(Home(compared_home))
    corpus = Corpus(store.require("corpus").folder)
    contexts = [set(each.split()) for each in corpus.tokens("context").to_pylist()]
    for each in pq.read_table(store.require("context_quadruples").folder).to_pylist():
        assert each["row"] != each["prototype_row"] < corpus.sizes["train"]
        assert contexts[each["row"]] & contexts[each["prototype_row"]] - {"?", "."}


def test_a_plain_run_keeps_fresh_baselines_and_never_trains_stale_ones(copy):
    graph = Graph(copy)
    assert not graph.plan(graph.select([]))
    with copy.editing_settings() as document:
        assign(document, "training.seed", "1")
    graph = Graph(copy)
    plain, full = ({key.name for key in graph.plan(graph.select([], f))} for f in ([], ["--all"]))
    assert full - plain == {"s2sa", "reverse", "cvae", "s2sa-mmi", "lm_replay"}
    assert Key("replies", "cvae") not in graph.inputs(Key("scores"))


def test_ratings_reach_the_report(protoedit, copy, tmp_path):
    at, sheets = ("--home", copy.path), tmp_path / "sheets"
    protoedit("rate", "export", sheets, "--raters", 2, "--contexts", 10, *at)
    protoedit("rate", "export", tmp_path / "edits", "--kind", "edit-type", "--raters", 1, *at)
    assert "empty in every sheet" in protoedit("rate", "import", sheets, *at, fails=True)
    for path in tmp_path.glob("*/*.xlsx"):
        book = openpyxl.load_workbook(path)
        assert not {cell for sheet in book for row in sheet.values for cell in row} & SYSTEMS.keys()
        for _, beside, reply, rating in book.active.iter_rows(2):
            edit = "Identical" if beside.value == reply.value else "same topic"
            rating.value = 2 * ("a" in reply.value[:4]) if "fluency" in path.name else edit
        book.save(path)
    protoedit("rate", "import", sheets, *tmp_path.glob("edits/*"), *at)
    rows = json.loads(protoedit("report", "--json", *at))
    said = pq.read_table(Store(copy).require(Key("replies", "retrieval-default")).folder)["reply"]
    row = rows["retrieval-default"]
    assert row["fluency"] == pytest.approx(sum("a" in s[:4] for s in said[:10].to_pylist()) / 5)
    assert row["rated"]["fluency"] == {"replies": 10, "ratings": 20, "kappa": 1}
    assert rows["edit-n-rerank"]["identical"] == pytest.approx(rows["edit-n-rerank"]["unedited"])
    assert "Fleiss's kappa" in protoedit("report", *at)
