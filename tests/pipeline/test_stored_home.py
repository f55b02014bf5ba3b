"""A home that 0.4.0 wrote, with a blocklist, a forgotten phrase and a refreshed champion."""

import json
from functools import partial

import mlflow

from assets.build.store import Store
from assets.home import Home
from ml.data.corpus import Corpus
from ml.parts import UPGRADED
from tests import made_up
from tests.pipeline.test_forgetting import WORD_LISTS, holders
from tests.stored.make import ASKED, FORGOTTEN, talks, unpack


def splits(home):
    pairs = Corpus(Store(Home(home)).require("corpus").folder).read(
        ["response", "context", "split"]
    )
    return {(pair["context"], pair["response"]): pair["split"] for pair in pairs.to_pylist()}


def test_it_answers_as_it_did_and_keeps_its_splits_as_it_grows(protoedit, tmp_path):
    home = unpack("home-1", tmp_path)
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home)})
    then = json.loads((tmp_path / "replies.json").read_bytes())["edit-n-rerank"]
    for model in (), ("--model", "models:/protoedit@champion"):
        said = do("reply", "--json", "--system=edit-n-rerank", *model, stdin="\n".join(ASKED))
        assert [json.loads(line)["reply"] for line in said.splitlines()] == [
            then[asked]["reply"] for asked in ASKED
        ]
    assert "Who sells owls" in do("search", "sells owls")

    before = splits(home)
    made_up.write_tsv(home / "crawl/talks.tsv", talks(4), ("dialogue_id", "context", "response"))
    Home(home).override({"training.rate": "0.5", "replies.recognizer": "none"})
    do("refresh")
    after = splits(home)
    assert before.items() < after.items()
    rooms = {
        (context.split()[1], split) for (context, _), split in after.items() if "Room" in context
    }
    assert (len(rooms), len({split for _, split in rooms})) == (80, 3)
    assert not any(phrase in str(after) for phrase in (FORGOTTEN, "jazz"))

    *_, champion = listed = json.loads(do("models", "list", "--json"))
    assert (len(listed), champion["aliases"], champion["scored_version"]) == (3, ["champion"], 1)
    client = mlflow.MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db")
    run = client.get_run(client.get_model_version("protoedit", "3").run_id).data
    assert (run.params["training.rate"], run.metrics) == ("0.02", champion["scores"])


def test_it_forgets_rolls_back_and_is_rebuilt(protoedit, tmp_path):
    home = unpack("home-1", tmp_path)
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home)})
    Home(home).override({"replies.recognizer": "none", "training.steps": "30"})
    assert "sells" in do("reply", "Who sells owls?")
    assert [*home.glob(f"data/responder/*/{UPGRADED}")]

    do("forget", "--phrase", "owls")
    do("models", "promote", 2)
    do("forget", "--delete-versions")
    do("export", "model", tmp_path / "model")
    for folder in home, tmp_path / "model":
        assert {path.name for path in holders(folder, "owls")} <= WORD_LISTS

    do("run")
    assert (Store(Home(home)).require("responder").folder / "skeletons").exists()
    assert "sells" in do("reply", "Who sells tea?", "--model", "models:/protoedit@challenger")
    do("run")
    assert "up to date" in protoedit.said
