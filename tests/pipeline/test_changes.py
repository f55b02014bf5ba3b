"""Only what changed is rebuilt."""

import json
from functools import partial

import mlflow

from assets.build import TRAINED, Graph
from assets.build.store import Key, Store
from assets.home import Home
from assets.registry.runs import use_mlflow
from assets.registry.variants import register_checkpoints
from ml.model_folder import withholds
from ml.text.phrases import Phrases


def test_what_changes_no_pair_trains_nothing(protoedit, home_copy):
    store, do = Store(Home(home_copy)), partial(protoedit, env={"PROTOEDIT_HOME": str(home_copy)})
    kept = [Key(name) for name in ("corpus", "quadruples", *TRAINED) if name != "calibration"]
    before = [*map(store.current, kept)]
    do("run", "--set=training.device=cpu", "--set=evaluation.contexts=9")
    assert len(json.loads(do("models", "list", "--json"))) == 1
    assert json.loads(do("report", "--json"))["edit-plus"]["contexts"] == 9

    (home_copy / "blocklist.txt").write_text("quokka\n")
    do("refresh")
    (blocked := Phrases()).add_phrase("quokka")
    assert withholds(store.require("responder").folder, blocked)
    assert [*map(store.current, kept)] == before
    assert not Graph(Home(home_copy)).unbuilt(key for key in kept if store.current(key))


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
