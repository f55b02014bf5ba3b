"""The home's own MLflow store, in SQLite: making it, and migrating it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path

import mlflow
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow.store import db_migrations
from sqlalchemy import NullPool, create_engine

from assets.home.folder import Home, plain_path
from assets.home.mlflow_file import ARTIFACTS, DATABASE, EXPERIMENT, note_champions
from ml.runtime import UserError, atomic, log

EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # or its UI opens on traces


def database_uri(home: Home) -> str:
    """Of a store that this MLflow can open."""
    if not _is_current(home):
        with home.writing():
            if not _is_current(home):
                (_migrate if (home.mlflow / DATABASE).exists() else _create)(home)
    note_champions(home.mlflow)
    return _uri(home, home.mlflow / DATABASE)


def _uri(home: Home, file: Path) -> str:
    return f"sqlite:///{plain_path(home.mlflow) / file.relative_to(home.mlflow)}"


@cache
def _revisions() -> list[str]:
    """Of the schemas that this MLflow knows, newest first."""
    return [each.revision for each in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def _revision(home: Home) -> str | None:
    with create_engine(_uri(home, home.mlflow / DATABASE), poolclass=NullPool).connect() as store:
        return MigrationContext.configure(store).get_current_revision()


def _is_current(home: Home) -> bool:
    return (home.mlflow / DATABASE).exists() and _revision(home) == _revisions()[0]


def _create(home: Home) -> None:
    """Whole or not at all: MLflow cannot open one whose set-up was cut short."""
    with atomic(home.mlflow / DATABASE) as draft:
        client = mlflow.MlflowClient(_uri(home, draft))
        client.create_experiment(EXPERIMENT, (home.mlflow / ARTIFACTS).as_uri(), EXPERIMENT_TAGS)


def _migrate(home: Home) -> None:
    """A copy is migrated, since MLflow's migrations are not undone if they fail."""
    if (revision := _revision(home)) not in _revisions():
        raise UserError(
            f"{home.mlflow / DATABASE} was written by a later MLflow than {version('mlflow')}. "
            "Upgrade it with `pip install --upgrade mlflow`."
        )
    backup = home.backups / f"mlflow-{revision}.db"
    log.info(f"migrating the store to MLflow {version('mlflow')}; the old one is kept as {backup}")
    with atomic(backup) as draft, closing(sqlite3.connect(home.mlflow / DATABASE)) as store:
        store.execute("VACUUM INTO ?", (str(draft),))
    with atomic(home.mlflow / DATABASE) as draft:
        shutil.copyfile(backup, draft)
        command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", _uri(home, draft)]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            cause = next(
                (line for line in reversed(done.stderr.splitlines()) if "Error" in line), ""
            )
            raise UserError(
                f"MLflow could not migrate {home.mlflow / DATABASE}, which is unchanged: {cause} "
                "Go back to the MLflow that you had."
            )
