"""Forgotten text, out of the places that a rebuild does not reach."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import mlflow
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow.entities import ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from assets import history
from assets.build import ASSETS, TRAINED, Graph, Key
from assets.home import Home
from assets.home.mlflow_file import ARTIFACTS, EXPERIMENT, MODEL, NAMED_URI
from assets.home.scratch import clear_scratch
from assets.registry import versions
from assets.registry.registration import LOGGED_AS
from ml.parts import WITH_TEXT
from ml.runtime import atomic, log
from ml.text.phrases import Phrases
from spark_jobs.settings import SPARK_FILES

_WITHOUT_TEXT = (*TRAINED, "standings")
_RUNLESS = ""  # Dagster's id for the events of no run
_QUOTING = {"sample", "method"}  # of an asset's facts


def purge_outputs(graph: Graph) -> list[str]:
    """Removes every earlier build, and each stale one that may hold text. Returns those assets.

    The responder is left to `refresh`, and the networks to `run`.
    """
    removed = []
    for asset in ASSETS.keys() - {*_WITHOUT_TEXT}:
        keys = [key for key in graph.keys(asset) if graph.stored(key)]
        stale = [] if asset == "responder" else graph.unbuilt(keys)
        removed += [asset] if any(map(graph.output, stale)) else []
        graph.store.keep_builds(asset, [key for key in keys if key not in stale])
    return [asset for asset in ASSETS if asset in removed]


def purge_reports(graph: Graph) -> None:
    """The files of this home's reports in MLflow, but the current one's. Their measures stay."""
    current = graph.store.current(Key("report"))
    if experiment := mlflow.get_experiment_by_name(EXPERIMENT):
        home = graph.home.identity()
        for run in mlflow.search_runs(
            [experiment.experiment_id], "run_name = 'report'", ViewType.ALL, output_format="list"
        ):
            ours = not NAMED_URI or run.data.tags.get("home") == home
            if ours and not (current and current.facts["mlflow_run"] == run.info.run_id):
                get_artifact_repository(run.info.artifact_uri).delete_artifacts()


def purge_ratings(home: Home, phrases: Phrases) -> None:
    """The keys to rating sheets cannot be rebuilt, so only the text goes from them."""
    for file in home.key_files():
        key = pq.read_table(file)
        rows = key.to_pylist()
        for row in rows:
            for place, column in enumerate(("beside", "reply")):
                if phrases.match(row[column]):
                    row[column] = row["shown"][place] = ""
        with atomic(file) as draft:
            pq.write_table(pa.Table.from_pylist(rows, key.schema), draft, compression="zstd")


def purge_unregistered(home: Home) -> None:
    """The files of models that no version has, as after a registration that was killed."""
    if not (experiment := mlflow.get_experiment_by_name(EXPERIMENT)):
        return
    used = versions.files_in_use()
    own = {place for name, place in used.items() if name.startswith(f"{MODEL}/")}
    for model in mlflow.search_logged_models([experiment.experiment_id], output_format="list"):
        ours = not NAMED_URI or model.tags.get("home") == home.identity()
        if ours and model.name == LOGGED_AS and model.artifact_location not in own:
            if names := [name for name, place in used.items() if place == model.artifact_location]:
                log.warning(
                    f"{', '.join(names)} in MLflow's registry may hold it. Delete it there."
                )
            else:
                versions.delete_logged(model)
    for folder in () if NAMED_URI else (home.mlflow / ARTIFACTS).glob("models/m-*"):
        # MLflow's UI deletes a model, and leaves its files.
        is_ours = any(path.name in WITH_TEXT for path in folder.glob("artifacts/artifacts/*/*"))
        if is_ours and not any(folder.name in place for place in used.values()):
            shutil.rmtree(folder)


def purge_leftovers(home: Home, phrases: Phrases) -> None:
    """Backups, what killed processes were writing, and the logs that quote it."""
    clear_scratch(home)
    places = home.crawl, home.mlflow, home.ratings_file.parent, home.feedback.folder
    drafts = [draft for place in (home.path, *places) for draft in place.glob(".draft-*")]
    for folder in (*drafts, home.backups, home.data / SPARK_FILES):
        if folder.exists():
            shutil.rmtree(folder)
    for file in (*home.data.glob("*.log"), *home.dagster.glob("*.log")):
        with file.open(errors="replace") as lines:
            if any(map(phrases.within, lines)):
                file.write_text("")


def purge_history(graph: Graph, instance: dg.DagsterInstance, phrases: Phrases) -> None:
    """Deletes the Dagster runs that have a sample of an earlier build, or an error that quotes it.

    A sample may hold the text in an edited reply, or as it was once cleaned, so none is searched.
    """
    outputs = (graph.output(key) for asset in ASSETS for key in graph.keys(asset))
    builds = {output.folder.name for output in outputs if output}

    def quotes(event: dg.EventLogEntry) -> bool:
        if made := event.asset_materialization:
            build = Path(str(made.metadata["path"].value)).name if "path" in made.metadata else ""
            return bool(_QUOTING & made.metadata.keys()) and build not in builds
        if not (happened := event.dagster_event):
            return phrases.within(event.user_message)
        said = (getattr(happened.event_specific_data, at, "") for at in ("error", "description"))
        return phrases.within(" ".join(map(str, said)))

    last = {name: made.event_log_entry for name, made in history.last_records(instance).items()}
    gone = {name for name in last if not any(map(graph.stored, graph.keys(name)))}
    wiped = {dg.AssetKey(name) for name, event in last.items() if name in gone or quotes(event)}
    for run in (*instance.get_run_ids(), _RUNLESS):
        if found := [event.dagster_event for event in instance.all_logs(run) if quotes(event)]:
            checks = (e for e in found if e and e.event_type_value == "ASSET_CHECK_EVALUATION")
            wiped |= {event.asset_check_evaluation_data.asset_key for event in checks}
            instance.delete_run(run)
    instance.wipe_assets([*wiped])
    # SQLite keeps what was deleted in its free pages and its log.
    folder, runs = graph.home.dagster / "history" / "runs", {*instance.get_run_ids()}
    for file in folder.glob("*-*.db"):
        if file.stem not in runs and not instance.has_run(file.stem):
            instance.event_log_storage.delete_events(file.stem)
            for each in folder.glob(f"{file.name}*"):
                each.unlink()
    for name in ("index", _RUNLESS):
        with closing(sqlite3.connect(folder / f"{name}.db", timeout=60)) as database:
            database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    history.report_outputs(graph, instance)
