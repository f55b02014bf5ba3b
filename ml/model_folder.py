"""A model folder: all that a reply needs, and no pickle. docs/storage.md lists its files."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ml.approved import stored
from ml.data.approved import Approved
from ml.data.corpus import SIDES
from ml.manifest import Manifest, write_manifest
from ml.parts import CHECKPOINTS, PARTS, WHOOSH_FOLDER, WITH_TEXT, PartBuild
from ml.plus import skeletons
from ml.retrieval import prototypes
from ml.settings import MethodSettings, TrainingSettings
from ml.text.phrases import Phrases
from ml.text.tokens import TOKENIZER

_TRAINED_ON = "trained_on.parquet"  # in a folder that was derived from another
_HELD = ("pair_id", *SIDES)
# Inside the parts: Whoosh's pickles, the encoded corpus with its held-out pairs, and litter.
_ENCODED = (f"{side}s.{array}.npy" for side in SIDES for array in ("values", "offsets"))
_LEFT_OUT = shutil.ignore_patterns(WHOOSH_FOLDER, CHECKPOINTS, *_ENCODED, ".*")


def write_model_folder(folder: Path, parts: Mapping[str, Path], manifest: Manifest) -> None:
    for name, part in parts.items():
        if part != folder / name:
            shutil.copytree(part, folder / name, ignore=_LEFT_OUT)
    write_manifest(folder, manifest)


def read_model_folder(folder: Path) -> tuple[dict[str, Path], Manifest]:
    manifest = Manifest.read(folder)
    return {name: folder / name for name in PARTS if name in manifest.parts}, manifest


def stored_withheld(parts: Mapping[str, Path], manifest: Manifest) -> Phrases:
    """What a model keeps out by itself. Its parts with text were built with the same lists."""
    for name in filter(parts.__contains__, ("skeletons", "approved")):
        return Phrases.from_json((parts[name] / skeletons.WITHHELD).read_bytes())
    if "prototypes" in parts:
        return prototypes.stored_withheld(parts["prototypes"], manifest.indexed)
    return Phrases()


def carries(folder: Path, withheld: Phrases, approved: Approved) -> bool:
    """Whether it would answer by those lists with no home."""
    parts, manifest = read_model_folder(folder)
    own = stored.load(parts["approved"]).lists if "approved" in parts else Approved()
    return withheld <= stored_withheld(parts, manifest) and own == approved.without(withheld)


def derive_model_folder(
    folder: Path,
    original: Path,
    replaced: Mapping[str, Path],
    withheld: Phrases | None = None,
    approved: Approved | None = None,
    left_out: Mapping[str, str] = {},
) -> None:
    """A copy of `original` with some of its parts replaced, and without what is now `withheld`.

    It remembers what the weights learnt from, and its prototypes get the tokens that they know.
    The parts that are `left_out` go, unless it would then have nothing to answer from. What is
    `approved` takes the place of its own lists.
    """
    before, manifest = read_model_folder(original)
    if "skeletons" in before:
        parts = {n: place for n, place in (before | {**replaced}).items() if n not in left_out}
    else:  # it has approved answers alone, or makes its edit-plus from its prototypes
        parts = {name: replaced.get(name, place) for name, place in before.items()}
    is_new, own = "prototypes" in replaced, {name: folder / name for name in PARTS}
    tokenizer = manifest.tokenizer if is_new and manifest.tokenizer != TOKENIZER else None
    if "prototypes" in parts and prototypes.rebuild_prototypes(
        parts["prototypes"], is_new or manifest.indexed, own["prototypes"], tokenizer, withheld
    ):
        parts["prototypes"] = own["prototypes"]
    if "skeletons" in parts and withheld:
        from ml.plus.mining import rebuild_skeletons

        if rebuild_skeletons(parts["skeletons"], own["skeletons"], withheld):
            parts["skeletons"] = own["skeletons"]
    settings = MethodSettings(training=TrainingSettings(device="cpu"))
    if approved or "approved" in parts:
        lists = stored.load(parts["approved"]).lists if approved is None else approved
        kept_out = stored_withheld(before, manifest) | (withheld or Phrases())
        PartBuild(
            "approved", own["approved"], parts, settings, kept_out, parts, approved=lists
        ).run()
        parts["approved"] = own["approved"]
    for name in [name for name in parts if PARTS[name].follows_prototypes]:
        del parts[name]
        if parts.keys() >= {*PARTS[name].inputs}:  # else it goes with one that is left out
            PartBuild(name, own[name], parts, settings, earlier=before).run()
            parts[name] = own[name]
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"pair_id": trained_pair_ids(original)}), folder / _TRAINED_ON)
    lacking = {n: why for n, why in {**manifest.left_out, **left_out}.items() if n not in parts}
    write_model_folder(folder, parts, replace(manifest, left_out=lacking))


def held_pairs(folder: Path, names: Sequence[str] = WITH_TEXT) -> pa.Table:
    """The `pair_id`, `context` and `response` of every pair whose text a model holds."""
    parts, schema = Manifest.read(folder).parts, pa.schema(dict.fromkeys(_HELD, pa.large_string()))
    tables = (skeletons.map_table(folder / n / skeletons.PAIRS) for n in names if n in parts)
    return pa.concat_tables([schema.empty_table(), *(t.select(_HELD).cast(schema) for t in tables)])


def seen_pair_ids(folder: Path) -> pa.Array:
    """Of the pairs that a model was trained on or has indexed."""
    ids = trained_pair_ids(folder), held_pairs(folder)["pair_id"].unique().cast(pa.string())
    return pa.concat_arrays(ids).unique()


def trained_pair_ids(folder: Path) -> pa.Array:
    own = folder / _TRAINED_ON
    table = pq.read_table(own) if own.exists() else held_pairs(folder, ("prototypes", "skeletons"))
    return table["pair_id"].unique().cast(pa.string())
