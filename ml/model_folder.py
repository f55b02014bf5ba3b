"""A model folder: all that a reply needs, and no pickle. docs/storage.md lists its files."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from ml.errors import UserError
from ml.retrieval.engines import WHOOSH_FOLDER
from ml.settings import DecodingSettings

FORMAT = 1
MANIFEST = "model.json"
PARTS = ("prototypes", "vocabulary", "editor", "matcher")
# Inside the parts: Whoosh's pickles, and the encoded corpus, held-out pairs included.
_LEFT_OUT = shutil.ignore_patterns(WHOOSH_FOLDER, "contexts.*", "responses.*")


def write_model_folder(folder: Path, parts: dict[str, Path], decoding: DecodingSettings) -> None:
    for name in PARTS:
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
    return {name: folder / name for name in PARTS}, DecodingSettings(**manifest["decoding"])
