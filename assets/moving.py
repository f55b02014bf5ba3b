"""MLflow stores absolute paths, so they are rewritten when its folder is found somewhere new."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

EXPERIMENT = "protoedit"
DATABASE, ARTIFACTS = "mlflow.db", "artifacts"
_PATHS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
    ("experiments", "artifact_location"),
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
            for table, column in _PATHS:
                store.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:before) + 1) "
                    f"WHERE instr({column}, :before) = 1",
                    {"here": here, "before": before},
                )
