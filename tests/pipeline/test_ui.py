"""`protoedit ui` with the real daemon, and the checks that its sensor and schedules make."""

import json
import signal
import subprocess

import dagster as dg
import psutil
import pytest
import requests

from assets.crawl import crawl_files, unsettled_files
from assets.home import Home
from assets.resources import HomeResource
from assets.specs import ASSETS
from assets.store import Key, Store
from pipeline import automation
from pipeline.instance import open_instance
from tests import made_up
from tests.processes import BIN, addresses, eventually, running

LAUNCH = """mutation($config: RunConfigData) { launchRun(executionParams: {
  selector: {repositoryLocationName: "pipeline.definitions", repositoryName: "__repository__",
             jobName: "__ASSET_JOB", assetSelection: [{path: ["responder"]}]},
  runConfigData: $config}) { __typename } }"""
BACKFILL = """mutation($names: [String!]) { launchPartitionBackfill(backfillParams: {
  assetSelection: [{path: ["cleaned_pairs"]}], partitionNames: $names}) { __typename } }"""


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr("assets.crawl.QUIET_SECONDS", 0)


def test_the_ui_picks_up_files_takes_overrides_backfills_and_stops(
    protoedit, home_copy, users_folder
):
    home, command = Home(home_copy), (BIN / "protoedit", "ui", "--home", home_copy)
    store, instance = Store(home), open_instance(home)

    for _ in range(2):  # runs that were killed with an earlier UI, enough to fill the queue
        instance.add_run(dg.DagsterRun("killed", status=dg.DagsterRunStatus.STARTED))

    def graphql(query, **variables):
        asked = {"query": query, "variables": variables}
        return requests.post(f"{links['Dagster']}/graphql", json=asked).json()["data"]

    def finished(job):
        return [
            run.is_success
            for run in instance.get_runs(dg.RunsFilter(job_name=job))
            if run.is_finished
        ]

    def stale_in_dagster():
        keys = [dg.AssetCheckKey(dg.AssetKey(name), "up_to_date") for name in ASSETS]
        last = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
        return {
            key.asset_key.path[0]
            for key, one in last.items()
            if not getattr(one.evaluation, "passed", True)
        }

    with instance, running(*command, stdout=subprocess.PIPE, cwd=users_folder) as ui:
        links = dict(ui.stdout.readline().split() for _ in range(2))
        keys = [Key("cleaned_pairs", name) for name in crawl_files(home)]
        before = {store.require(key).folder for key in keys}
        graphql(BACKFILL, names=[key.name for key in keys])  # the daemon takes it up meanwhile
        assert "already running" in protoedit(*command[1:], fails=True)
        config = {
            "resources": {"home": {"config": {"settings": {"decoding": {"fallback": "Eh?"}}}}}
        }
        assert graphql(LAUNCH, config=config)["launchRun"]["__typename"] == "LaunchRunSuccess"
        eventually(lambda: store.require("responder").recipe.settings["decoding.fallback"] == "Eh?")
        assert home.settings().decoding.fallback == "Eh?"
        facts = store.require("responder").facts
        assert facts["mlflow_link"].startswith(links["MLflow"])
        found = requests.get(
            f"{links['MLflow']}/api/2.0/mlflow/runs/get", {"run_id": facts["mlflow_run"]}
        )
        assert found.ok
        assert not finished("refresh")

        made_up.write_tsv(
            home.crawl / "new.tsv", [(f"Quokka {n}?", "Yes, a quokka.") for n in range(9)]
        )
        assert eventually(lambda: finished("refresh")) == [True]
        asked = "reply", "quokka", "--system", "retrieval-default", "--home", home_copy
        assert protoedit(*asked, "--model", "models:/protoedit@champion").startswith(
            "Yes, a quokka."
        )
        statuses = json.loads(protoedit("status", "--json", "--home", home_copy))
        stale = {name for name in ASSETS if statuses[name]["status"] == "stale"}
        eventually(lambda: stale_in_dagster() == stale)
        assert "editor" in stale_in_dagster()

        eventually(lambda: instance.get_backfills()[0].status.name == "COMPLETED_SUCCESS")
        assert not before & {store.require(key).folder for key in keys}
        assert len(instance.get_runs(dg.RunsFilter(job_name="refresh"))) == 1

        assert addresses(ui) == {"127.0.0.1"}
        started = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGINT)
        assert ui.wait(60) == 0
        assert not [each for each in started if each.is_running() and each.status() != "zombie"]


def test_a_file_that_is_new_or_open_for_writing_is_waited_for(tmp_path, monkeypatch):
    home = Home.create(tmp_path, "tiny")
    with (home.crawl / "log.tsv").open("w"):
        assert unsettled_files(home) == ["log.tsv"]
        monkeypatch.setattr("assets.crawl.QUIET_SECONDS", 0)
        assert unsettled_files(home) == ["log.tsv"]
    with (home.crawl / "log.tsv").open():
        assert not unsettled_files(home)


def test_no_change_no_run(home_copy, settled):
    home, resources = Home(home_copy), {"home": HomeResource(path=str(home_copy))}
    with open_instance(home) as instance:
        sensor = dg.build_sensor_context(instance=instance, resources=resources)

        def requests_made():
            night = dg.build_schedule_context(instance, resources=resources)
            ticks = (
                automation.crawl_changes(sensor),
                automation.nightly_refresh(night),
                automation.nightly_retrain(night),
            )
            return [isinstance(tick, dg.RunRequest) for tick in ticks]

        (home.crawl / "first.tsv").touch()
        assert requests_made() == [False, False, False]
        home.override({"training.seed": "1"})
        assert requests_made() == [False, False, True]
        (home.crawl / "first.tsv").unlink()
        assert requests_made() == [True, True, True]
        assert requests_made() == [False, True, True]  # the sensor has had its one try
