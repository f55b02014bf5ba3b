"""MLflow runs: settings, data versions, curves and measures."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from assets.build import FILES, Build
from assets.build.graph import Graph, difference
from assets.build.store import Recipe
from assets.home import Home
from assets.home.mlflow_file import ARTIFACTS, EXPERIMENT, NAMED_URI
from assets.home.settings import SECTIONS, Settings
from assets.registry.database import EXPERIMENT_TAGS, database_uri
from ml.parts import RESUME_FILE, Facts
from ml.runtime import UserError, atomic, log

# The user's own run, which MLflow would log into; and it would upload the current folder's project.
_UNSET = (
    "MLFLOW_RUN_ID",
    "MLFLOW_EXPERIMENT_ID",
    "MLFLOW_EXPERIMENT_NAME",
    "MLFLOW_ACTIVE_MODEL_ID",
)
_OFF = ("MLFLOW_UV_AUTO_DETECT", "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING")


def use_mlflow(home: Path | None) -> str:
    """Point MLflow at the server that the environment names, else at the home's own store."""
    for name in _UNSET:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(_OFF, "false"))
    uri = NAMED_URI or database_uri(Home.open(home))
    mlflow.set_tracking_uri(uri)
    return uri


@contextmanager
def mlflow_errors() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        cure = "Check MLFLOW_TRACKING_URI, or unset it to use the home's own store."
        said = error.message.splitlines()[0]
        raise UserError(f"MLflow failed: {said} {cure if NAMED_URI else ''}".strip()) from error


def params_of(settings: Settings) -> Facts:
    return {"preset": settings.preset, **settings.pick(*SECTIONS)}


@contextmanager
def open_run(
    graph: Graph, name: str, tags: dict[str, str], params: Facts, resumed: str | None = None
) -> Iterator[Facts]:
    """An active run, which is marked as failed if the block fails. Yields how to find it."""
    home, settings = graph.home, graph.settings
    with mlflow_errors():
        use_mlflow(home.path)
        if found := mlflow.get_experiment_by_name(EXPERIMENT):
            experiment = found.experiment_id
        else:
            artifacts = None if NAMED_URI else (home.mlflow / ARTIFACTS).as_uri()
            experiment = mlflow.create_experiment(EXPERIMENT, artifacts, EXPERIMENT_TAGS)
        tags = tags | {"home": home.identity(), "data_version": graph.data_version}
        with mlflow.start_run(resumed, experiment, name, tags=tags) as run:
            if not run.data.params:
                mlflow.log_params(params)
            facts = {"mlflow_run": run.info.run_id}
            if address := home.mlflow_address():
                facts["mlflow_link"] = (
                    f"{address}/#/experiments/{experiment}/runs/{run.info.run_id}"
                )
            yield facts
        _drop_old_files(experiment, run.info.run_name, tags["home"], settings.registry.keep)


@contextmanager
def tracked_run(build: Build) -> Iterator[Facts]:
    """Training that was broken off goes on in its own run, if it would make the same thing."""
    inputs = {key: output for key, output in build.inputs.items() if key.asset != FILES}
    versions = {".".join(filter(None, ("version", *k))): each.version for k, each in inputs.items()}
    note = build.unfinished / "run.json"
    with mlflow_errors():
        use_mlflow(build.graph.home.path)
        resumed = _run_to_resume(build, note)
    with open_run(
        build.graph, str(build.key), versions, params_of(build.settings), resumed
    ) as facts:
        with atomic(note) as draft:
            draft.write_text(
                json.dumps({"run": facts["mlflow_run"], "recipe": asdict(build.recipe)})
            )
        yield facts


def _run_to_resume(build: Build, note: Path) -> str | None:
    if not note.exists():
        shutil.rmtree(build.unfinished, ignore_errors=True)
        return None
    stored, client = json.loads(note.read_bytes()), mlflow.MlflowClient()
    run = None
    with suppress(MlflowException):  # it is in another store
        run = client.get_run(stored["run"]).info
    run = run if run and run.lifecycle_stage == "active" else None
    why = difference(Recipe(**stored["recipe"]), build.recipe)
    if not why and (build.unfinished / RESUME_FILE).exists():
        return run.run_id if run else None
    if run and run.status == "RUNNING":
        client.set_terminated(run.run_id, "KILLED")
    if why:
        log.info(f"{build.key} starts afresh, not where it stopped: {why}")
    shutil.rmtree(build.unfinished)
    return None


def _drop_old_files(experiment: str, name: str, home: str, keep: int) -> None:
    """Of this home's older runs by that name. Their settings, curves and measures stay."""
    if not keep:
        return
    client = mlflow.MlflowClient()
    same = f"tags.home = '{home}' AND run_name = '{name}' AND status = 'FINISHED'"
    for run in client.search_runs([experiment], same, max_results=2 * keep + 10)[keep:]:
        if client.list_artifacts(run.info.run_id):
            get_artifact_repository(run.info.artifact_uri).delete_artifacts()


def log_facts(facts: Facts, prefix: str = "") -> None:
    """Every number among the facts, as a metric of the active run."""
    for name, fact in facts.items():
        if isinstance(fact, dict):
            log_facts(fact, f"{prefix}{name}/")
    numbers = {prefix + name: fact for name, fact in facts.items() if isinstance(fact, int | float)}
    mlflow.log_metrics(numbers)
