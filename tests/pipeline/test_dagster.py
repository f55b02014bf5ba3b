import subprocess
import sys
from pathlib import Path

import dagster as dg
import mlflow
import pytest

from assets.graph import Graph
from assets.home import Home
from assets.resources import HomeResource
from assets.settings import assign
from assets.specs import ASSETS
from assets.store import Store
from ml.errors import UserError
from pipeline.instance import open_instance
from pipeline.materializing import ALL_ASSETS
from tests.environment import ENVIRONMENT

DAGSTER = Path(sys.executable).with_name("dagster")


def materialize(home, asset):
    resources = {"home": HomeResource(path=str(home.path))}
    with open_instance(home) as instance:
        return dg.materialize(ALL_ASSETS, selection=[asset], resources=resources, instance=instance)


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
    keys = [key for asset in ALL_ASSETS for key in asset.check_keys]
    with open_instance(home := Home(compared_home)) as instance:
        assert {key.to_user_string() for key in instance.get_asset_keys()} == set(ASSETS)
        assert len(instance.get_materialized_partitions(dg.AssetKey("cleaned_pairs"))) == 2
        event = instance.get_latest_materialization_event(dg.AssetKey("corpus"))
        records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        assert not instance.telemetry_enabled
    assert (
        event.asset_materialization.tags["dagster/data_version"]
        == Store(home).require("corpus").version
    )
    assert len({key.name for key in keys}) == 5
    assert all(records[key].evaluation.passed for key in keys)


def test_materializing_recomputes_and_new_weights_make_their_users_stale(home_copy):
    store = Store(home := Home(home_copy))
    before = store.require("scores")
    materialize(home, "word_vectors")
    materialize(home, "scores")
    assert store.require("scores").folder != before.folder
    assert store.require("scores").facts["systems"] == before.facts["systems"]
    assert not Graph(home).plan(Graph(home).select([]))
    materialize(home, "matcher")
    replies = {key.partition for key in Graph(home).plan(Graph(home).select(["replies"]))}
    assert replies == {"retrieval-rerank", "edit-1-rerank", "edit-n-rerank"}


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
