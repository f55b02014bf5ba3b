"""Killed runs, failed writes, runs at once, and homes that move."""

import json
import resource
import shutil
import subprocess

import dagster as dg
import mlflow
import pytest

from assets.build import Graph
from assets.build.store import Key, Store
from assets.history import open_instance
from assets.home import Home
from tests.processes import BIN, eventually, kill, running

TRAIN = BIN / "protoedit", "run", "editor", "--home"


def tracking(home):
    return mlflow.MlflowClient(f"sqlite:///{home}/mlflow/mlflow.db")


def kill_in_training(home):
    """Returns the id of the MLflow run that was cut short."""
    unfinished = Store(Home(home)).unfinished(Key("editor"))
    with running(*TRAIN, home) as process:
        eventually((unfinished / "checkpoint.safetensors").exists, every=0.005)
        kill(process)
    return json.loads((unfinished / "run.json").read_bytes())["run"]


@pytest.fixture(scope="module")
def killed(built_home, tmp_path_factory):
    """A home whose editor, the same as `built_home`'s, was killed as it was trained again."""
    home = shutil.copytree(built_home, tmp_path_factory.mktemp("killed") / "home")
    pointer = home / "data/editor/current.json"
    stored = json.loads(pointer.read_bytes())
    stored["recipe"]["code"] = "0"
    pointer.write_text(json.dumps(stored))
    return home, kill_in_training(home)


def test_two_runs_at_once_resume_a_killed_one_to_the_same_weights(killed, built_home, tmp_path):
    home, run = shutil.move(shutil.copytree(killed[0], tmp_path / "a"), tmp_path / "b"), killed[1]
    store = Store(Home(home))
    assert tracking(home).get_run(run).info.status == "RUNNING"
    assert store.require("editor").version == Store(Home(built_home)).require("editor").version
    with (
        running(*TRAIN, home, stderr=subprocess.PIPE) as one,
        running(*TRAIN, home, stderr=subprocess.PIPE) as other,
    ):
        said = one.communicate()[1] + other.communicate()[1]
        assert (one.returncode, other.returncode) == (0, 0)
    assert (said.count("resuming at step"), said.count("up to date")) == (1, 1)
    editor, unbroken = store.require("editor"), Store(Home(built_home)).require("editor")
    assert editor.facts["mlflow_run"] == run
    assert tracking(home).get_run(run).info.status == "FINISHED"
    assert (
        len({(each.folder / "weights.safetensors").read_bytes() for each in (editor, unbroken)})
        == 1
    )
    assert len(list(editor.folder.parent.iterdir())) == 3  # it, the one before, and the pointer
    with open_instance(Home(home)) as instance:
        assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))


@pytest.mark.parametrize("change", ["training.rate=0.02", "model.words=30"])
def test_a_change_is_honoured_and_not_resumed_over(killed, tmp_path, change):
    home = shutil.copytree(killed[0], tmp_path / "home")
    with running(*TRAIN, home, "--set", change, stderr=subprocess.PIPE) as process:
        said = process.communicate()[1]
    assert f"starts afresh, not where it stopped: {change.split('=')[0]} changed" in said
    assert "resuming" not in said
    assert Graph(Home(home)).status(Key("editor")).state == "fresh"
    assert tracking(home).get_run(killed[1]).info.status == "KILLED"


def test_a_write_that_fails_leaves_the_last_outputs(protoedit, home_copy):
    store = Store(Home(home_copy))
    before = store.require("editor")
    Home(home_copy).override({"model.hidden": "1024", "training.steps": "1"})

    def no_large_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, 10_000_000))

    with running(*TRAIN, home_copy, stderr=subprocess.PIPE, preexec_fn=no_large_files) as process:
        said = process.communicate()[1]
    assert (process.returncode, "Traceback" in said, store.require("editor")) == (1, False, before)
    assert "the disk is full" in said
    assert tracking(home_copy).search_runs(["1"])[0].info.status == "FAILED"
    protoedit("run", "editor", "--home", home_copy)
    assert store.require("editor").version != before.version


def test_a_moved_home_answers_and_shows_its_artifacts(protoedit, built_home, tmp_path):
    first = shutil.copytree(built_home, tmp_path / "first 100%")
    protoedit("status", "--home", first)
    home = shutil.move(first, tmp_path / "second")
    asked = "reply", "Who sells owls?", "--model", "models:/protoedit@champion", "--home"
    assert protoedit(*asked, home) == protoedit(*asked, built_home)
    run = Store(Home(home)).require("report").facts["mlflow_run"]
    assert tracking(home).get_run(run).info.artifact_uri.startswith(home.as_uri())
    assert "report.html" in {file.path for file in tracking(home).list_artifacts(run)}
