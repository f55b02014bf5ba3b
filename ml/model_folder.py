"""A model folder: all that a reply needs, and no pickle. docs/storage.md lists its files."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ml.manifest import TRAINED_ON, Manifest, write_manifest
from ml.phrases import Phrases
from ml.retrieval.engines import PAIR_IDS, WHOOSH_FOLDER
from ml.retrieval.prototypes import rebuild_prototypes, stored_withheld
from ml.settings import DecodingSettings
from ml.systems import BASELINE_NETWORKS, PLUS_PARTS
from ml.text import TOKENIZER

PARTS = ("prototypes", "vocabulary", "editor", "matcher")
_ALL_PARTS = (*PARTS, *PLUS_PARTS, *BASELINE_NETWORKS)
CHECKPOINTS = "checkpoints"  # inside a network's folder: its last epochs' weights
RESUME_FILE = "checkpoint.safetensors"  # of a network that is still in training
# Inside the parts: Whoosh's pickles, the encoded corpus with its held-out pairs, and litter.
_LEFT_OUT = shutil.ignore_patterns(WHOOSH_FOLDER, CHECKPOINTS, "contexts.*", "responses.*", ".*")


def _copy_parts(folder: Path, parts: dict[str, Path]) -> None:
    for name in parts.keys() & {*_ALL_PARTS}:
        shutil.copytree(parts[name], folder / name, ignore=_LEFT_OUT)


def write_model_folder(
    folder: Path, parts: dict[str, Path], decoding: DecodingSettings, tokenizer: int = TOKENIZER
) -> None:
    """The baselines go in too, if they are among the parts."""
    _copy_parts(folder, parts)
    write_manifest(folder, decoding, tokenizer)


def read_model_folder(folder: Path) -> tuple[dict[str, Path], Manifest]:
    manifest = Manifest.read(folder)
    names = {name.partition("/")[0] for name in manifest.files}
    return {name: folder / name for name in _ALL_PARTS if name in names}, manifest


def withholds(folder: Path, phrases: Phrases) -> bool:
    """Whether it keeps all of them out by itself."""
    return phrases <= stored_withheld(read_model_folder(folder)[0]["prototypes"])


def derive_model_folder(
    folder: Path, original: Path, replaced: dict[str, Path], withheld: Phrases | None = None
) -> None:
    """A copy of `original` with some parts replaced, and without the prototypes now `withheld`.

    It remembers what the weights learnt from, and its prototypes get the tokens that they know.
    """
    before, manifest = read_model_folder(original)
    parts, own = before | replaced, folder / "prototypes"
    vectors = parts.pop("vector_index", None)
    retokenized = "prototypes" in replaced and manifest.tokenizer != TOKENIZER
    tokenizer = manifest.tokenizer if retokenized else None
    if rebuild_prototypes(parts["prototypes"], own, tokenizer, withheld):
        del parts["prototypes"]
    _copy_parts(folder, parts)
    if vectors:
        from ml.plus.vectors import build_vectors

        build_vectors(
            parts | {"prototypes": own}, folder / vectors.name, (before["prototypes"], vectors)
        )
    shutil.copyfile(_trained_on(original), folder / TRAINED_ON)
    write_manifest(folder, manifest.decoding, manifest.tokenizer)


def seen_pair_ids(folder: Path) -> pa.Array:
    """Of the pairs that a model was trained on or has indexed."""
    files = {_trained_on(folder), folder / "prototypes" / PAIR_IDS}
    return pa.concat_tables(map(pq.read_table, files))["pair_id"].unique()


def trained_pair_ids(folder: Path) -> pa.ChunkedArray:
    return pq.read_table(_trained_on(folder))["pair_id"]


def _trained_on(folder: Path) -> Path:
    own = folder / TRAINED_ON
    return own if own.exists() else folder / "prototypes" / PAIR_IDS
