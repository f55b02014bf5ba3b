"""A model folder: all that a reply needs, and no pickle. docs/storage.md lists its files."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ml.errors import UserError
from ml.retrieval.engines import PAIR_IDS, WHOOSH_FOLDER
from ml.settings import DecodingSettings
from ml.systems import BASELINE_NETWORKS, PLUS_PARTS

FORMAT = 4
MANIFEST = "model.json"
PARTS = ("prototypes", "vocabulary", "editor", "matcher")
_OTHER_PARTS = (*PLUS_PARTS, *BASELINE_NETWORKS)
CHECKPOINTS = "checkpoints"  # inside a network's folder: its last epochs' weights
RESUME_FILE = "checkpoint.safetensors"  # of a network that is still in training
_TRAINED_ON = "trained_on.parquet"
# Inside the parts: Whoosh's pickles, and the encoded corpus, held-out pairs included.
_LEFT_OUT = shutil.ignore_patterns(WHOOSH_FOLDER, CHECKPOINTS, "contexts.*", "responses.*")


def write_model_folder(folder: Path, parts: dict[str, Path], decoding: DecodingSettings) -> None:
    """The baselines go in too, if they are among the parts."""
    for name in parts.keys() & {*PARTS, *_OTHER_PARTS}:
        shutil.copytree(parts[name], folder / name, ignore=_LEFT_OUT)
    manifest = {"format": FORMAT, "decoding": asdict(decoding)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2))


def read_model_folder(folder: Path) -> tuple[dict[str, Path], DecodingSettings]:
    if missing := [name for name in (MANIFEST, *PARTS) if not (folder / name).exists()]:
        raise UserError(
            f"{folder} is not a model folder: it has no {missing[0]}. "
            "Make one with `protoedit export model PATH`."
        )
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format"] > FORMAT:
        raise UserError(f"{folder} was made by a later release. Upgrade protoedit to open it.")
    names = [name for name in (*PARTS, *_OTHER_PARTS) if (folder / name).exists()]
    return {name: folder / name for name in names}, DecodingSettings(**manifest["decoding"])


def derive_model_folder(folder: Path, original: Path, replaced: dict[str, Path]) -> None:
    """A copy of `original` with some parts replaced. It remembers what the weights learnt from."""
    parts, decoding = read_model_folder(original)
    vectors = parts.pop("vector_index", None)
    write_model_folder(folder, parts | replaced, decoding)
    if vectors:
        from ml.plus.vectors import build_vectors

        build_vectors(parts | replaced, folder / vectors.name, (parts["prototypes"], vectors))
    shutil.copyfile(_trained_on(original), folder / _TRAINED_ON)


def seen_pair_ids(folder: Path) -> pa.Array:
    """Of the pairs that a model was trained on or has indexed."""
    files = {_trained_on(folder), folder / "prototypes" / PAIR_IDS}
    return pa.concat_tables(map(pq.read_table, files))["pair_id"].unique()


def trained_pair_ids(folder: Path) -> pa.ChunkedArray:
    return pq.read_table(_trained_on(folder))["pair_id"]


def _trained_on(folder: Path) -> Path:
    own = folder / _TRAINED_ON
    return own if own.exists() else folder / "prototypes" / PAIR_IDS
