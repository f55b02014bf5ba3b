"""MLflow runs: settings, data versions, curves and measures."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
from mlflow.exceptions import MlflowException

from assets.build import Build, Facts
from assets.home import Home
from assets.settings import SECTIONS
from ml.errors import UserError

EXPERIMENT = "protoedit"
_NAMED_URI = os.environ.get("MLFLOW_TRACKING_URI")  # read once, because MLflow writes to it


def use_mlflow(home: Path | None) -> None:
    """Point MLflow at the server that the environment names, else at the home's own store."""
    if _NAMED_URI:
        mlflow.set_tracking_uri(_NAMED_URI)
        return
    folder = Home.open(home).mlflow
    folder.mkdir(exist_ok=True)
    mlflow.set_tracking_uri(f"sqlite:///{folder / 'mlflow.db'}")


@contextmanager
def tracked_run(build: Build) -> Iterator[Facts]:
    """An active run, which is marked as failed if the build fails. Yields how to find it."""
    home = build.graph.home
    use_mlflow(home.path)
    try:
        experiment = mlflow.get_experiment_by_name(EXPERIMENT)
    except MlflowException as error:
        raise UserError(
            f"MLflow's store cannot be opened: {error.message.splitlines()[0]} "
            "Check MLFLOW_TRACKING_URI, or unset it to use the home's own store."
        ) from error
    if experiment:
        experiment_id = experiment.experiment_id
    else:
        artifacts = None if _NAMED_URI else (home.mlflow / "artifacts").as_uri()
        experiment_id = mlflow.create_experiment(EXPERIMENT, artifacts)
    versions = {
        ".".join(filter(None, ("version", *key))): output.version
        for key, output in build.inputs.items()
    }
    tags = {"data_version": build.graph.store.require("corpus").version, **versions}
    with mlflow.start_run(experiment_id=experiment_id, run_name=str(build.key), tags=tags) as run:
        settings = build.settings
        mlflow.log_params({"preset": settings.preset, **settings.pick(*SECTIONS)})
        found = {"mlflow_run": run.info.run_id}
        if _NAMED_URI and _NAMED_URI.startswith("http"):
            server = urlsplit(_NAMED_URI.rstrip("/"))
            public = server._replace(
                netloc=server.netloc.rpartition("@")[2]
            ).geturl()  # no password
            found["mlflow_link"] = f"{public}/#/experiments/{experiment_id}/runs/{run.info.run_id}"
        yield found


def log_facts(facts: Facts, prefix: str = "") -> None:
    """Every number among the facts, as a metric of the active run."""
    for name, fact in facts.items():
        if isinstance(fact, dict):
            log_facts(fact, f"{prefix}{name}/")
    numbers = {prefix + name: fact for name, fact in facts.items() if isinstance(fact, int | float)}
    mlflow.log_metrics(numbers)
