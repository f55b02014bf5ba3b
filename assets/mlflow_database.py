"""The home's own MLflow store, in SQLite: making it, migrating it, and its past champions."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import mlflow
from alembic.script import ScriptDirectory
from mlflow.store import db_migrations

from assets.home import Home, plain_path
from assets.moving import ARTIFACTS, DATABASE, EXPERIMENT
from ml.atomic import atomic
from ml.errors import UserError
from ml.progress import log

EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # or its UI opens on traces
# MLflow keeps no history of an alias, so the store itself notes each move, whoever makes it.
_NOTING_CHAMPIONS = "CREATE TABLE IF NOT EXISTS protoedit_champions (name, version);" + "".join(
    f"CREATE TRIGGER IF NOT EXISTS protoedit_{change} AFTER {change} ON registered_model_aliases "
    "WHEN new.alias = 'champion' "
    "BEGIN INSERT INTO protoedit_champions VALUES (new.name, new.version); END;"
    for change in ("insert", "update")
)


def database_uri(home: Home) -> str:
    """Of a store that this MLflow can open."""
    if not _is_current(home):
        with home.writing():
            if not _is_current(home):
                (_migrate if (home.mlflow / DATABASE).exists() else _create)(home)
    with suppress(sqlite3.OperationalError), _opened(home) as store:  # a read-only home can answer
        store.executescript(_NOTING_CHAMPIONS)
    return _uri(home, home.mlflow / DATABASE)


def past_champions(home: Home, model: str) -> list[int]:
    """Each version, as often as it has been made the champion."""
    with _opened(home) as store:
        rows = store.execute("SELECT version FROM protoedit_champions WHERE name = ?", (model,))
        return [int(number) for (number,) in rows]


def _opened(home: Home) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(home.mlflow / DATABASE, timeout=60))


def _uri(home: Home, file: Path) -> str:
    return f"sqlite:///{plain_path(home.mlflow) / file.relative_to(home.mlflow)}"


@cache
def _revisions() -> list[str]:
    """Of the schemas that this MLflow knows, newest first."""
    return [each.revision for each in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def _revision(home: Home) -> str:
    with _opened(home) as store:
        return store.execute("SELECT version_num FROM alembic_version").fetchone()[0]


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
    with atomic(backup) as draft, _opened(home) as store, closing(sqlite3.connect(draft)) as copy:
        store.backup(copy)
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
