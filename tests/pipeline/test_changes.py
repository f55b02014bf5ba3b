"""Only what changed is rebuilt."""

import json
from functools import partial

import mlflow

from assets.build import TRAINED, Graph
from assets.build.store import Key, Store
from assets.home import Home
from assets.registry.runs import use_mlflow
from assets.registry.variants import register_checkpoints
from ml.model_folder import read_model_folder, stored_withheld
from ml.text.phrases import Phrases
from tests import made_up


def test_what_changes_no_pair_trains_nothing(protoedit, home_copy):
    store, do = Store(Home(home_copy)), partial(protoedit, env={"PROTOEDIT_HOME": str(home_copy)})
    kept = [Key(name) for name in ("corpus", "quadruples", *TRAINED)]
    before = [*map(store.current, kept)]
    do("run", "--set=training.device=cpu", "--set=evaluation.contexts=9")
    assert len(json.loads(do("models", "list", "--json"))) == 1
    assert json.loads(do("report", "--json"))["edit-plus"]["contexts"] == 9

    (home_copy / "blocklist.txt").write_text("quokka\n")
    do("refresh")
    (blocked := Phrases()).add_phrase("quokka")
    assert blocked <= stored_withheld(*read_model_folder(store.require("responder").folder))
    assert [*map(store.current, kept)] == before
    do("run", "responder")
    assert [*map(store.current, kept)] == before
    assert store.require("vector_index").facts["encoded"] == 0
    assert not Graph(Home(home_copy)).unbuilt(key for key in kept if store.current(key))


def test_a_long_reply_is_new_data_though_the_corpus_stays_as_it_was(protoedit, home_copy):
    home, do = Home(home_copy), partial(protoedit, env={"PROTOEDIT_HOME": str(home_copy)})
    before, long = Graph(home).versions_of(["corpus"]), "It is " + "very " * 40 + "well."
    made_up.write_tsv(home.crawl / "long.tsv", [(f"How is the {n}?", long) for n in ("cat", "dog")])
    do("refresh")
    graph = Graph(home)
    assert (graph.versions_of(["corpus"]), graph.needs_refresh()) == (before, False)
    whys = [graph.status(Key(name)).why for name in ("editor", "selector", "responder")]
    assert whys == ["up to date", *["trained on older data"] * 2]
    first, second = json.loads(do("models", "list", "--json"))
    assert second["trained_on"] == first["data_version"] != second["data_version"]
    assert long in do("reply", "How is the cat?", "--model=models:/protoedit@champion", "--top=3")


def test_standings_follow_the_champion_and_mlflow_can_compare_them(protoedit, home_copy):
    home, at = Home(home_copy), ("--home", home_copy)
    use_mlflow(home_copy)
    home.override({"training.rate": "0.5"})
    register_checkpoints(Graph(home), {"editor": 5})
    home.override({"training.rate": "0.01"})
    assert Graph(home).status(Key("standings")).state == "fresh"
    (client := mlflow.MlflowClient()).set_registered_model_alias("protoedit", "champion", "2")
    assert Graph(home).status(Key("standings")) == ("stale", "the champion changed")
    protoedit("run", *at)
    listed = json.loads(protoedit("models", "list", "--json", *at))
    assert [each.get("against") for each in listed] == [2, None]
    for each in listed:
        run = client.get_run(client.get_model_version("protoedit", each["version"]).run_id).data
        assert (run.metrics, run.params["training.rate"]) == (each["scores"], "0.01")
