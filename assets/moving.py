"""MLflow stores absolute paths, so they are rewritten when its folder is found somewhere new."""

import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

EXPERIMENT = "protoedit"
DATABASE, ARTIFACTS = "mlflow.db", "artifacts"
_PATHS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def follow_move(folder: Path) -> None:
    if not (folder / DATABASE).exists():
        return
    here = (folder / ARTIFACTS).as_uri()
    # A home that cannot be written to can still answer.
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(folder / DATABASE)) as store,
        store,
    ):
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
