"""A model folder: all that a reply needs, and no pickle. docs/storage.md lists its files."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ml.data.corpus import SIDES
from ml.manifest import Manifest, write_manifest
from ml.parts import CHECKPOINTS, PARTS, PartBuild
from ml.retrieval.engines import PAIR_IDS, WHOOSH_FOLDER
from ml.retrieval.prototypes import rebuild_prototypes, stored_withheld
from ml.settings import DecodingSettings, MethodSettings, TrainingSettings
from ml.text.phrases import Phrases
from ml.text.tokens import TOKENIZER

_TRAINED_ON = "trained_on.parquet"  # in a folder that was derived from another
# Inside the parts: Whoosh's pickles, the encoded corpus with its held-out pairs, and litter.
_ENCODED = (f"{side}s.{array}.npy" for side in SIDES for array in ("values", "offsets"))
_LEFT_OUT = shutil.ignore_patterns(WHOOSH_FOLDER, CHECKPOINTS, *_ENCODED, ".*")


def write_model_folder(
    folder: Path, parts: dict[str, Path], decoding: DecodingSettings, tokenizer: int = TOKENIZER
) -> None:
    for name, part in parts.items():
        if part != folder / name:
            shutil.copytree(part, folder / name, ignore=_LEFT_OUT)
    write_manifest(folder, decoding, tokenizer)


def read_model_folder(folder: Path) -> tuple[dict[str, Path], Manifest]:
    manifest = Manifest.read(folder)
    return {name: folder / name for name in PARTS if name in manifest.parts}, manifest


def withholds(folder: Path, phrases: Phrases) -> bool:
    """Whether it keeps all of them out by itself."""
    return phrases <= stored_withheld(folder / "prototypes", Manifest.read(folder).indexed)


def derive_model_folder(
    folder: Path, original: Path, replaced: dict[str, Path], withheld: Phrases | None = None
) -> None:
    """A copy of `original` with some parts replaced, and without the prototypes now `withheld`.

    It remembers what the weights learnt from, and its prototypes get the tokens that they know.
    """
    before, manifest = read_model_folder(original)
    parts, is_new, own = before | replaced, "prototypes" in replaced, folder / "prototypes"
    tokenizer = manifest.tokenizer if is_new and manifest.tokenizer != TOKENIZER else None
    if rebuild_prototypes(
        parts["prototypes"], is_new or manifest.indexed, own, tokenizer, withheld
    ):
        parts["prototypes"] = own
    settings = MethodSettings(training=TrainingSettings(device="cpu"))
    for name in [name for name in parts if PARTS[name].follows_prototypes]:
        PartBuild(name, folder / name, parts, settings, earlier=before).run()
        parts[name] = folder / name
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(_trained_on(original), folder / _TRAINED_ON)
    write_model_folder(folder, parts, manifest.decoding, manifest.tokenizer)


def seen_pair_ids(folder: Path) -> pa.Array:
    """Of the pairs that a model was trained on or has indexed."""
    files = {_trained_on(folder), folder / "prototypes" / PAIR_IDS}
    return pa.concat_tables(map(pq.read_table, files))["pair_id"].unique()


def trained_pair_ids(folder: Path) -> pa.ChunkedArray:
    return pq.read_table(_trained_on(folder))["pair_id"]


def _trained_on(folder: Path) -> Path:
    own = folder / _TRAINED_ON
    return own if own.exists() else folder / "prototypes" / PAIR_IDS
