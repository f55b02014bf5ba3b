"""Forgotten text, out of the places that a rebuild does not reach."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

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
from assets.moving import EXPERIMENT
from assets.ratings import key_files
from assets.specs import ASSETS, NETWORKS
from assets.store import Key
from assets.tracking import NAMED_URI
from assets.withholding import Forgotten
from ml.atomic import atomic
from ml.model_folder import trained_pair_ids
from ml.phrases import Phrases
from ml.retrieval.prototypes import stored_pairs

_WITHOUT_TEXT = (*NETWORKS, "calibration", "standings")


class Carrier(NamedTuple):
    version: registry.Version
    prototypes: list[Held]
    weights: bool  # whether they were trained on a pair that matches


def carrying_versions(record: Forgotten, known: Sequence[Carrier] = ()) -> list[Carrier]:
    """Adds the ids of the pairs that it finds to the record. `known` need not be read again."""
    by_data, carriers = {_data(each.version): each.prototypes for each in known}, []
    for version in registry.versions():  # oldest first, so a parent comes before its variants
        with registry.downloaded(version.uri) as folder:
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
    for start in range(0, len(pairs), 100_000):
        columns = pairs.slice(start, 100_000).select(["pair_id", "context", "response"]).to_pydict()
        for pair_id, context, response in zip(*columns.values(), strict=True):
            if phrases.match(context, response):
                yield Held(pair_id, {(context, response)})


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


def purge_history(
    home: Home, instance: dg.DagsterInstance, phrases: Phrases, removed: list[str]
) -> None:
    """Deletes the Dagster runs whose samples quote the text."""
    runs = {
        record.run_id
        for asset in ASSETS
        for record in _materializations(instance, asset)
        if record.asset_materialization
        and any(map(phrases.match, _quoted(record.asset_materialization.metadata)))
    }
    for run in runs:
        instance.delete_run(run)
    if removed:
        instance.wipe_assets([dg.AssetKey(asset) for asset in removed])
    # SQLite keeps what was deleted in its free pages and its log.
    for file in home.dagster.glob("history/runs/*.db"):
        if file.stem in {*runs, "index"}:
            with closing(sqlite3.connect(file, timeout=60)) as database:
                database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def _materializations(instance: dg.DagsterInstance, asset: str) -> Iterator[dg.EventLogRecord]:
    cursor = None
    while (page := instance.fetch_materializations(dg.AssetKey(asset), 500, cursor)).records:
        yield from page.records
        cursor = page.cursor


def _quoted(metadata: Mapping[str, Any]) -> Iterator[str]:
    if sample := metadata.get("sample"):
        yield from re.split(r" \| |\n", str(sample.value))
    if method := metadata.get("method"):
        yield method.value.get("generic reply", "")
