"""Homes with too little data for the paper's systems, or for some of them."""

import json
import shutil
import subprocess
from functools import partial

import mlflow
import pytest
import requests

from assets.build import Graph
from assets.home import Home
from tests import made_up
from tests.pipeline.test_forgetting import holders
from tests.processes import BIN, eventually, running, served

MORE = " Do write to us again if there is anything else that we can do for you." * 2
DESK = [
    *((f"Where is order {n}?", f"Order {n} is on its way.{MORE}") for n in (40117, 52290, 61873)),
    ("Can I have my money back?", f"Yes. Your refund has the reference RF-77120.{MORE}"),
    ("Who runs the shop?", f"It is run by old zorblatt.{MORE}"),
]
REFUND = DESK[3][0]


@pytest.fixture(scope="module")
def small_home(protoedit, tmp_path_factory):
    """Every reply is too long for the corpus. With what its first run said."""
    home = Home.create(tmp_path_factory.mktemp("small") / "home", "tiny")
    made_up.write_tsv(home.crawl / "desk.tsv", DESK)
    home.override({"replies.recognizer": "none", "evaluation.encoder": "none"})
    protoedit("run", "--home", home.path)
    return home.path, protoedit.said


def test_it_says_once_what_is_left_out_and_is_then_up_to_date(protoedit, small_home, tmp_path):
    home, said = small_home
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home)})
    assert (said.count("left out"), "warning" in said, "champion" in said) == (1, False, True)
    do("run")
    assert "Everything is up to date" in protoedit.said
    status = json.loads(do("status", "--json"))
    assert status["corpus"]["why"].startswith("left out. The corpus is too small")
    assert status["editor"] == {"status": "fresh", "why": "left out, with corpus"}
    replay = json.loads(do("report", "--json"))["edit-plus"]["replay"]
    # Each pair was left out in turn, and only the three about orders have one like them.
    assert (replay["turns"], replay["systems"]["edit-plus"]["hit_first"]) == (5, 0.6)
    assert "zorblatt" in do("search", "shop")
    do("export", "model", tmp_path / "model")
    for command in (
        ("export", "replies", tmp_path / "replies"),
        ("reply", "hi", "--system=edit-default", "--model", tmp_path / "model"),
    ):
        assert "too little data" in do(*command, fails=True)


def test_facts_fill_blanks_from_the_command_the_api_and_mlflow(protoedit, small_home):
    at = "--home", small_home[0]
    blank = json.loads(protoedit("reply", REFUND, "--json", *at))
    (name,) = blank["blanks"]
    assert (f"{{{name}}}" in blank["reply"], blank["source"]) == (True, "past")
    assert "77120" not in str(blank)
    filled = json.loads(protoedit("reply", REFUND, "--json", f"--fact={name}=R=1", *at))
    assert (filled["reply"], filled["blanks"]) == (blank["reply"].replace(f"{{{name}}}", "R=1"), [])

    questions = [{"context": REFUND}, {"context": REFUND, "facts": {name: "R=1"}}]
    with running(BIN / "protoedit", "serve", *at, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().strip()
        posted = [requests.post(f"{address}/reply", json=q, timeout=60).json() for q in questions]
    mlflow.set_tracking_uri(f"sqlite:///{small_home[0]}/mlflow/mlflow.db")
    model = mlflow.pyfunc.load_model("models:/protoedit@champion")
    for answers in posted, [model.predict(each)[0] for each in questions]:
        for answer, expected in zip(answers, (blank, filled), strict=True):
            assert all(answer[key] == expected[key] for key in ("reply", "blanks", "source"))


def test_it_forgets_grows_and_shrinks(protoedit, small_home, tmp_path):
    home = Home(shutil.copytree(small_home[0], tmp_path / "home"))
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home.path)})
    do("forget", "--phrase", "zorblatt", "--delete-versions")
    assert not holders(home.path, "zorblatt")
    assert "Order 99012 is on its way" in do("reply", "Where is order 99012?")

    # Now there is a corpus, but no two responses in it overlap as a quadruple's must.
    made_up.write_tsv(more := home.crawl / "more.tsv", made_up.pairs()[:300])
    asked = "reply", "Who sells owls?", "--system"
    do("refresh")
    assert "sells" in do(*asked, "retrieval-default", "--model=models:/protoedit@champion")
    do("run", "--set=mining.min_jaccard=0.699")
    assert "sells" in do(*asked, "retrieval-rerank")
    assert "yields no quadruples" in do(*asked, "edit-default", fails=True)
    assert json.loads(do("report", "--json")).keys() >= {"retrieval-rerank", "edit-plus"}

    more.unlink()
    do("refresh")
    assert "too small to split" in do(*asked, "retrieval-default", fails=True)
    assert "aunt" not in do(*asked, "edit-plus", "--top=9", "--model=models:/protoedit@challenger")


def test_a_first_run_with_no_network_fails_before_anything_is_trained(protoedit, tmp_path):
    home = Home.create(tmp_path / "home", "tiny")
    made_up.write_tsv(home.crawl / "desk.tsv", DESK)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    assert "hf download" in protoedit("run", "--home", home.path, env=offline, fails=True)
    assert Graph(home).asset_status("corpus") == ("missing", "not built yet")


def test_feedback_joins_the_data_and_forget_reaches_it(protoedit, small_home, tmp_path):
    home = shutil.copytree(small_home[0], tmp_path / "home")
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home)})
    asked, sent = "Do you stock quokka food?", "Yes, you will find it in aisle 4417."
    with served("--home", home) as server:

        def post(route, **body):
            return requests.post(f"{server.address}/{route}", json=body, timeout=60).json()

        for _ in range(8):
            post("feedback", id=post("reply", context=asked)["id"], sent=sent)
        post("feedback", id=post("reply", context=REFUND)["id"], sent=None)
        do("refresh")
        learnt = eventually(
            lambda: (found := post("reply", context=asked))["version"] > 1 and found
        )
        # Eight tickets would have made the aisle a standing fact.
        assert (learnt["source"], learnt["reply"].partition("{")[0]) == ("past", sent[:-5])
        first = json.loads(do("models", "list", "--json"))[0]
        assert first["feedback"] == {"replies": 1, "as_is": 0, "edited": 0, "discarded": 1}
        assert "100% discarded" in do("models", "list")
        assert "8 pairs are out of feedback/" in do(
            "forget", "--phrase=quokka", "--delete-versions"
        )
        post("feedback", id=learnt["id"], sent=sent)
    assert not holders(home, "quokka")
