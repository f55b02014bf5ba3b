"""Forgotten text, out of the places that a rebuild does not reach."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import mlflow
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from mlflow.entities import ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from assets import registry
from assets.forgetting import Held
from assets.graph import Graph
from assets.home import Home
from assets.moving import ARTIFACTS, EXPERIMENT
from assets.ratings import key_files
from assets.registration import LOGGED_AS
from assets.scratch import clear_scratch
from assets.specs import ASSETS, NETWORKS
from assets.store import Key
from assets.tracking import NAMED_URI
from assets.withholding import Forgotten
from ml.atomic import atomic
from ml.model_folder import trained_pair_ids
from ml.phrases import Phrases
from ml.progress import log
from ml.retrieval.prototypes import matching_rows, stored_pairs
from spark_jobs.settings import SPARK_FILES

_WITHOUT_TEXT = (*NETWORKS, "calibration", "standings")
_QUOTING = {"sample", "method"}  # of an asset's facts


class Carrier(NamedTuple):
    version: registry.Version
    prototypes: list[Held]
    weights: bool  # whether they were trained on a pair that matches


def carrying_versions(
    home: Home, record: Forgotten, known: Sequence[Carrier] = ()
) -> list[Carrier]:
    """Adds the ids of the pairs that it finds to the record. `known` need not be read again."""
    by_data, carriers = {_data(each.version): each.prototypes for each in known}, []
    for version in registry.versions():  # oldest first, so a parent comes before its variants
        with registry.downloaded(version.uri, home) as folder:
            if (data := _data(version)) not in by_data:
                by_data[data] = list(_matching(stored_pairs(folder / "prototypes"), record.phrases))
            record.pair_ids.update(each.pair_id for each in by_data[data])
            learnt = pc.any(
                pc.is_in(trained_pair_ids(folder), pa.array(record.pair_ids, pa.string()))
            )
        if by_data[data] or learnt.as_py():
            carriers.append(Carrier(version, by_data[data], bool(learnt.as_py())))
    return carriers


def _data(version: registry.Version) -> str:
    return version.origin.data_version or version.uri


def _matching(pairs: pa.Table, phrases: Phrases) -> Iterator[Held]:
    for row in matching_rows(pairs, phrases):
        (pair,) = pairs.slice(row, 1).to_pylist()
        yield Held(pair["pair_id"], {(pair["context"], pair["response"])})


def purge_outputs(graph: Graph) -> list[str]:
    """Removes every earlier build, and each stale one that may hold text. Returns those assets.

    The responder is left to `refresh`, and the networks to `run`.
    """
    removed = []
    for asset in ASSETS.keys() - {*_WITHOUT_TEXT}:
        keys = [key for key in graph.keys(asset) if graph.store.current(key)]
        stale = [] if asset == "responder" else graph.unbuilt(keys)
        removed += [asset] if stale else []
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
    for file in key_files(home):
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
    used = registry.files_in_use()
    own = {place for name, place in used.items() if name.startswith(f"{registry.MODEL}/")}
    for model in mlflow.search_logged_models([experiment.experiment_id], output_format="list"):
        ours = not NAMED_URI or model.tags.get("home") == home.identity()
        if ours and model.name == LOGGED_AS and model.artifact_location not in own:
            if names := [name for name, place in used.items() if place == model.artifact_location]:
                log.warning(
                    f"{', '.join(names)} in MLflow's registry may hold it. Delete it there."
                )
            else:
                registry.delete_logged(model)
    for folder in () if NAMED_URI else (home.mlflow / ARTIFACTS).glob("models/m-*"):
        # MLflow's UI deletes a model, and leaves its files.
        is_ours = any(folder.glob("artifacts/artifacts/*/prototypes"))
        if is_ours and not any(folder.name in place for place in used.values()):
            shutil.rmtree(folder)


def purge_leftovers(home: Home, phrases: Phrases) -> None:
    """Backups, what killed processes were writing, and the logs that quote it."""
    clear_scratch(home)
    places = home.crawl, home.mlflow, home.ratings_file.parent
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
    outputs = (graph.store.current(key) for asset in ASSETS for key in graph.keys(asset))
    builds = {output.folder.name for output in outputs if output}

    def quotes(event: dg.EventLogEntry) -> bool:
        if made := event.asset_materialization:
            build = Path(str(made.metadata["path"].value)).name if "path" in made.metadata else ""
            return bool(_QUOTING & made.metadata.keys()) and build not in builds
        if not (happened := event.dagster_event):
            return phrases.within(event.user_message)
        error = getattr(happened.event_specific_data, "error", None)
        return bool(error and phrases.within(error.to_string()))

    last = {
        each.asset_entry.asset_key: each.asset_entry.last_materialization
        for each in instance.get_asset_records()
    }
    gone = {
        key
        for key in last
        if key.path[0] in ASSETS and not any(map(graph.store.current, graph.keys(key.path[0])))
    }
    if wiped := [key for key, event in last.items() if event and (key in gone or quotes(event))]:
        instance.wipe_assets(wiped)
    for run in instance.get_runs():
        if any(map(quotes, instance.all_logs(run.run_id))):
            instance.delete_run(run.run_id)
    # SQLite keeps what was deleted in its free pages and its log.
    folder, runs = graph.home.dagster / "history" / "runs", {*instance.get_run_ids()}
    for file in folder.glob("*-*.db"):
        if file.stem not in runs and not instance.has_run(file.stem):
            instance.event_log_storage.delete_events(file.stem)
            for each in folder.glob(f"{file.name}*"):
                each.unlink()
    with closing(sqlite3.connect(folder / "index.db", timeout=60)) as database:
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
