import subprocess
import sys
from pathlib import Path

import dagster as dg
import mlflow
import pytest

from assets.build import ASSETS, Graph
from assets.build.store import Store
from assets.defs.resources import HomeResource
from assets.history import SOURCES, open_instance
from assets.home import Home
from assets.home.settings import assign
from ml.runtime import UserError
from pipeline.definitions import defs
from tests.environment import ENVIRONMENT

DAGSTER = Path(sys.executable).with_name("dagster")


def materialize(home, asset):
    resources = {"home": HomeResource(path=str(home.path))}
    with open_instance(home) as instance:
        return dg.materialize(
            [*defs.assets, *defs.asset_checks],
            selection=[asset],
            resources=resources,
            instance=instance,
        )


def change(home, key, value):
    with home.editing_settings() as document:
        assign(document, key, value)


def test_the_workspace_loads(home_copy):
    env = ENVIRONMENT | {"DAGSTER_HOME": str(home_copy / "dagster")}
    workspace = Path(__file__).parents[2] / "workspace.yaml"
    done = subprocess.run(
        [DAGSTER, "definitions", "validate", "-w", workspace], env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_a_run_leaves_every_asset_and_check_in_dagsters_history(compared_home):
    keys = [*defs.resolve_asset_graph().asset_check_keys]
    with open_instance(home := Home(compared_home)) as instance:
        assert {key.to_user_string() for key in instance.get_asset_keys()} == {*ASSETS, *SOURCES}
        assert len(instance.get_materialized_partitions(dg.AssetKey("cleaned_pairs"))) == 2
        event = instance.get_latest_materialization_event(dg.AssetKey("corpus"))
        records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        assert not instance.telemetry_enabled
    assert (
        event.asset_materialization.tags["dagster/data_version"]
        == Store(home).require("corpus").version
    )
    assert len({key.name for key in keys}) == 6
    assert all(records[key].evaluation.passed for key in keys)


def test_a_command_is_one_named_run_with_a_step_for_each_asset(built_home):
    with open_instance(Home(built_home)) as instance:
        (run,) = instance.get_runs()
        steps = sorted(instance.get_run_step_stats(run.run_id), key=lambda step: step.start_time)
    assert (run.job_name, run.is_success) == ("retrain", True)
    assert [step.step_key for step in steps] == [n for n in ASSETS if not ASSETS[n].on_request]


def test_materializing_recomputes_and_only_other_content_makes_its_users_stale(home_copy):
    store = Store(home := Home(home_copy))
    before = store.require("scores")
    materialize(home, "word_vectors")
    materialize(home, "scores")
    assert store.require("scores").folder != before.folder
    assert store.require("scores").facts["systems"] == before.facts["systems"]
    materialize(home, "matcher")
    assert not Graph(home).plan(Graph(home).select([]))
    keys = Graph(home).select(["replies"])
    change(home, "training.seed", "1")
    materialize(home, "matcher")
    whys = {key.name: Graph(home).status(key).why for key in keys}
    changed = {name for name in whys if whys[name] == "matcher changed"}
    assert changed == {"retrieval-rerank", "edit-1-rerank", "edit-n-rerank"}


def test_builds_are_never_mixed(home_copy):
    change(home := Home(home_copy), "model.words", "50")
    with pytest.raises(UserError, match="editor needs vocabulary, which is stale"):
        materialize(home, "editor")


def test_an_editor_that_fails_its_check_is_not_kept(home_copy):
    store = Store(home := Home(home_copy))
    before = store.require("editor")
    change(home, "training.rate", "1")
    change(home, "training.steps", "2")
    with pytest.raises(UserError, match="failed its check"):
        materialize(home, "editor")
    assert store.require("editor") == before
    assert mlflow.last_active_run().info.status == "FAILED"
