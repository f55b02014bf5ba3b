"""The two things that MLflow's API cannot do, done in its SQLite file. It loads no MLflow.

It stores absolute paths and cannot change them, and it keeps no history of an alias.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

NAMED_URI = os.environ.get("MLFLOW_TRACKING_URI")  # read once, because MLflow writes to it
EXPERIMENT = MODEL = "protoedit"
DATABASE, ARTIFACTS = "mlflow.db", "artifacts"
_NOTING_CHAMPIONS = "CREATE TABLE IF NOT EXISTS protoedit_champions (name, version);" + "".join(
    f"CREATE TRIGGER IF NOT EXISTS protoedit_{change} AFTER {change} ON registered_model_aliases "
    "WHEN new.alias = 'champion' "
    "BEGIN INSERT INTO protoedit_champions VALUES (new.name, new.version); END;"
    for change in ("insert", "update")
)
_PATHS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


@contextmanager
def _opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """A home that cannot be written to can still answer, so such errors end the block quietly."""
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(folder / DATABASE, timeout=60)) as store,
        store,
    ):
        yield store


def note_champions(folder: Path) -> None:
    """From now on the store itself notes each new one, whoever names it."""
    with _opened(folder) as store:
        store.executescript(_NOTING_CHAMPIONS)


def champions(folder: Path) -> list[int]:
    """In the order that they were made so. Of a server's, only the last that was seen."""
    if NAMED_URI:
        return [int(file.read_text()) for file in folder.glob("champion")]
    if (folder / DATABASE).exists():
        with _opened(folder) as store:
            rows = store.execute("SELECT version FROM protoedit_champions WHERE name = ?", (MODEL,))
            return [int(number) for (number,) in rows]
    return []


def follow_move(folder: Path) -> None:
    if not (folder / DATABASE).exists():
        return
    here = (folder / ARTIFACTS).as_uri()
    with _opened(folder) as store:
        query = (
            "SELECT artifact_location FROM experiments WHERE name = ? AND artifact_location != ?"
        )
        for (before,) in store.execute(query, (EXPERIMENT, here)).fetchall():
            store.create_function("moved", 1, partial(_moved, before, here))
            for table, column in _PATHS:
                store.execute(f"UPDATE {table} SET {column} = moved({column})")
            store.execute(
                "UPDATE experiments SET artifact_location = ? WHERE name = ?", (here, EXPERIMENT)
            )


def _moved(before: str, here: str, uri: str | None) -> str | None:
    """Files that are only in the old place are still looked for there."""
    if not (uri and uri.startswith(before)):
        return uri
    new = here + uri.removeprefix(before)
    was, now = (Path(unquote(each.removeprefix("file://"))).exists() for each in (uri, new))
    return uri if was and not now else new
