"""`protoedit ui` with the real daemon, and the checks that its sensor and schedules make."""

import shutil
import signal
import subprocess
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest
import requests

from assets.build import ASSETS, Graph
from assets.build.store import Key, Store
from assets.defs.resources import HomeResource
from assets.history import SOURCES, open_instance
from assets.home import Home
from assets.home.crawl import crawl_files, unsettled_files
from pipeline import automation
from pipeline.definitions import defs
from tests import made_up
from tests.processes import BIN, addresses, eventually, free_port, running

ASSET_NODES = """{ assetNodes { assetKey { path } isMaterializable dependencyKeys { path }
  assetMaterializations(limit: 1) { metadataEntries { label ... on UrlMetadataEntry { url } } }
  assetChecksOrError { ... on AssetChecks { checks { name
    executionForLatestMaterialization { evaluation { success description } } } } } } }"""
BACKFILL = """mutation($assets: [AssetKeyInput!], $names: [String!], $config: RunConfigData) {
  launchPartitionBackfill(backfillParams: {
    assetSelection: $assets, partitionNames: $names, runConfigData: $config}) { __typename } }"""
AGAIN = """mutation($run: String!) { launchRunReexecution(
  reexecutionParams: {parentRunId: $run, strategy: FROM_FAILURE}) {
  __typename ... on LaunchRunSuccess { run { id } } } }"""


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr("assets.home.crawl.QUIET_SECONDS", 0)


@pytest.fixture(scope="module")
def ui(built_home, users_folder, tmp_path_factory):
    """The tests that take it follow one another on one home."""
    home = Home(shutil.copytree(built_home, tmp_path_factory.mktemp("ui") / "home"))
    command = BIN / "protoedit", "ui", "--home", home.path, "--mlflow-port", free_port()
    with open_instance(home) as instance:
        for _ in range(2):  # runs that were killed with an earlier UI, enough to fill the queue
            instance.add_run(dg.DagsterRun("killed", status=dg.DagsterRunStatus.STARTED))
        with running(*command, stdout=subprocess.PIPE, cwd=users_folder) as process:
            links = dict(process.stdout.readline().split() for _ in range(2))

            def ask(query, **variables):
                asked = {"query": query, "variables": variables}
                return requests.post(f"{links['Dagster']}/graphql", json=asked).json()["data"]

            def nodes():
                return {
                    each["assetKey"]["path"][0]: each for each in ask(ASSET_NODES)["assetNodes"]
                }

            yield SimpleNamespace(
                home=home, instance=instance, process=process, links=links, ask=ask, nodes=nodes
            )


def agrees_with_status(ui):
    shown = {
        name: (check["executionForLatestMaterialization"] or {}).get("evaluation")
        for name, node in ui.nodes().items()
        for check in node["assetChecksOrError"]["checks"]
        if check["name"] == "up_to_date"
    }
    statuses = dict(zip(ASSETS, map(Graph(ui.home).asset_status, ASSETS), strict=True))
    return shown == {
        name: {"success": state == "fresh", "description": why}
        for name, (state, why) in statuses.items()
    }


def test_it_shows_the_sources_and_links_to_mlflow_on_another_port(protoedit, ui):
    nodes = ui.nodes()
    above = (key for name in ("cleaned_pairs", "approved") for key in nodes[name]["dependencyKeys"])
    assert {key["path"][0] for key in above} == {*SOURCES, "encoder"}
    (made,) = nodes["editor"]["assetMaterializations"]
    (link,) = (each["url"] for each in made["metadataEntries"] if each["label"] == "mlflow_link")
    server, run = link.partition("/#")[0], link.rpartition("/")[2]
    assert server == ui.links["MLflow"]
    assert requests.get(f"{server}/api/2.0/mlflow/runs/get", {"run_id": run}).ok
    checks = nodes["editor"]["assetChecksOrError"]["checks"]
    shown = [check["executionForLatestMaterialization"]["evaluation"] for check in checks]
    assert [each["success"] for each in shown] == [True, True]
    assert agrees_with_status(ui)
    assert "already running" in protoedit("ui", "--home", ui.home.path, fails=True)


def test_a_commands_run_is_executed_again_from_its_failure(protoedit, ui):
    (vectors := ui.home.path / "vectors.txt").write_text("not vectors")
    changes = f"--set=evaluation.vectors={vectors}", "--set=decoding.beam=2"
    protoedit("run", "scores", *changes, "--home", ui.home.path, fails=True)
    assert agrees_with_status(ui)
    (failed,) = ui.instance.get_runs(limit=1)
    assert (failed.job_name, failed.is_failure) == ("retrain", True)
    vectors.write_text("like 1 0\nsells 0 1\n")
    again = ui.ask(AGAIN, run=failed.run_id)["launchRunReexecution"]["run"]["id"]
    eventually(lambda: ui.instance.get_run_by_id(again).is_finished, every=1)
    steps = {each.step_key: each.status.name for each in ui.instance.get_run_step_stats(again)}
    assert steps == dict.fromkeys(("word_vectors", "replies", "scores"), "SUCCESS")
    assert Graph(ui.home).status(Key("scores")).state == "fresh"


def test_materialize_all_builds_the_default_assets_with_the_launchpads_settings(ui):
    store, files = Store(ui.home), crawl_files(ui.home)
    keys = Graph(ui.home).select([])
    before = {store.require(key).folder for key in keys}
    assets = [node["assetKey"] for node in ui.nodes().values() if node["isMaterializable"]]
    config = {"resources": {"home": {"config": {"settings": {"decoding": {"fallback": "Eh?"}}}}}}
    ui.ask(BACKFILL, assets=assets, names=files, config=config)
    eventually(lambda: ui.instance.get_backfills()[0].status.name != "REQUESTED", 400, every=2)
    assert ui.instance.get_backfills()[0].status.name == "COMPLETED_SUCCESS"
    assert not before & {store.require(key).folder for key in keys}
    assert not Graph(ui.home).plan(keys)
    assert not store.current(Key("cvae"))
    assert ui.home.settings().decoding.fallback == "Eh?"
    eventually(lambda: agrees_with_status(ui), every=2)


def test_a_new_file_reaches_the_champion(protoedit, ui):
    def refreshes():
        return ui.instance.get_runs(dg.RunsFilter(job_name="refresh"))

    assert not refreshes()
    new = [(f"Quokka {n}?", "Yes, a quokka.") for n in range(9)]
    made_up.write_tsv(ui.home.crawl / "new.tsv", new)
    assert eventually(
        lambda: [run.is_success for run in refreshes() if run.is_finished], every=1
    ) == [True]
    asked = "reply", "quokka", "--system=retrieval-default", "--model=models:/protoedit@champion"
    assert protoedit(*asked, "--home", ui.home.path).startswith("Yes, a quokka.")
    assert Graph(ui.home).asset_status("editor").state == "stale"
    eventually(lambda: agrees_with_status(ui), every=2)
    assert len(refreshes()) == 1


def test_it_listens_on_loopback_and_stops_all_that_it_started(ui):
    assert addresses(ui.process) == {"127.0.0.1"}
    started = psutil.Process(ui.process.pid).children(recursive=True)
    ui.process.send_signal(signal.SIGINT)
    assert ui.process.wait(60) == 0
    assert not [each for each in started if each.is_running() and each.status() != "zombie"]


@pytest.mark.parametrize(
    ("schedule", "change", "made"),
    [
        ("nightly_refresh", {"retrieval.engine": "whoosh"}, "champion"),
        ("nightly_retrain", {"decoding.beam": "2"}, "challenger"),
    ],
)
def test_a_schedule_starts_one_run_that_leaves_it_no_work(
    home_copy, settled, monkeypatch, schedule, change, made
):
    monkeypatch.setenv("PROTOEDIT_HOME", str(home_copy))
    (home := Home(home_copy)).override(change)
    nightly = defs.resolve_schedule_def(schedule)
    with open_instance(home) as instance:
        night = dg.build_schedule_context(
            instance, repository_def=defs.get_repository_def(), resources={"home": HomeResource()}
        )
        (asked,), before = nightly.evaluate_tick(night).run_requests, instance.get_runs_count()
        defs.resolve_job_def(nightly.job_name).execute_in_process(asked.run_config, instance)
        assert instance.get_runs_count() == before + 1
        assert not nightly.evaluate_tick(night).run_requests
    assert Store(home).require("responder").facts["alias"] == made


def test_a_file_that_is_new_or_open_for_writing_is_waited_for(tmp_path, monkeypatch):
    home = Home.create(tmp_path, "tiny")
    with (home.crawl / "log.tsv").open("w"):
        assert unsettled_files(home) == ["log.tsv"]
        monkeypatch.setattr("assets.home.crawl.QUIET_SECONDS", 0)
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
