"""edit-plus for a model from before format 6, made from its own pairs."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from ml.data.exchanges import EXCHANGES
from ml.parts import PARTS, UPGRADED, PartBuild
from ml.runtime import atomic, log
from ml.settings import MethodSettings
from ml.systems import PLUS, SYSTEMS

_FOLDERS: list[tempfile.TemporaryDirectory] = []  # which last as long as the process


def upgraded(folder: Path, pairs: pa.Table) -> dict[str, Path]:
    """Its parts. They are kept in the model's `folder`, if that can be written to."""
    place = folder / UPGRADED
    if not place.exists() and not os.access(place.parent, os.W_OK):
        _FOLDERS.append(tempfile.TemporaryDirectory())
        place = Path(_FOLDERS[-1].name, UPGRADED)
    if not place.exists():
        with FileLock(place.with_name(f".{UPGRADED}.lock")):
            if not place.exists():
                log.info("This model is from an earlier release. Making its edit-plus, once.")
                with atomic(place) as draft:
                    _build(pairs, draft)
    return {name: place / name for name in SYSTEMS[PLUS].parts}


def _build(pairs: pa.Table, folder: Path) -> None:
    """The pairs were stored apart from their conversations, so each is one of its own."""
    count, names = len(pairs), [name for name in PARTS if name in SYSTEMS[PLUS].parts]
    columns = {name: pairs[name] for name in ("pair_id", "context", "response")} | {
        "split": pa.repeat("train", count),
        "stretch": np.arange(count),
        "opens": np.ones(count, bool),
        "asker": pa.nulls(count),
    }
    folder.mkdir()
    inputs = {name: folder / name for name in ("exchanges", *names)}
    pq.write_table(pa.table(columns).select(EXCHANGES.names).cast(EXCHANGES), inputs["exchanges"])
    for name in names:
        PartBuild(name, inputs[name], inputs, MethodSettings()).run()
    inputs["exchanges"].unlink()
