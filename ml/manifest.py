"""A model folder's `model.json`: its format, its settings, and the files that it must hold."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import safe_open

from ml.data.ragged import map_array
from ml.migrations import FORMAT, MIGRATIONS
from ml.runtime import UserError
from ml.settings import DecodingSettings, LmSettings, MethodSettings
from ml.systems import PLUS
from ml.text.tokens import TOKENIZER

MANIFEST = "model.json"
_SUMMED = 64_000_000  # bytes. A larger file is mapped, and not read, so only its size is checked
_OPENERS: dict[str, Callable[[Path], object]] = {
    ".json": lambda path: json.loads(path.read_bytes()),
    ".npy": map_array,
    ".safetensors": lambda path: safe_open(path, "numpy"),
    ".parquet": pq.read_metadata,
    ".arrow": lambda path: pa.ipc.open_file(pa.memory_map(str(path))),
}


@dataclass(frozen=True)
class Manifest:
    decoding: DecodingSettings
    tokenizer: int = TOKENIZER
    indexed: bool = True  # whether the prototypes have today's index. Else one is made on loading
    parts: frozenset[str] = frozenset()
    system: str = PLUS  # that answers if none is named
    lm_model: str = LmSettings.model  # empty if it was a server's, whose address is not kept
    left_out: Mapping[str, str] = field(default_factory=dict)  # a part → why it had too little data

    @classmethod
    def of(cls, settings: MethodSettings) -> Self:
        model = "" if settings.lm.url else settings.lm.model
        return cls(settings.decoding, system=settings.replies.system, lm_model=model)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuses a damaged folder, by the name of the file."""
        if not (folder / MANIFEST).is_file():
            raise UserError(
                f"{folder} is not a model folder: it has no {MANIFEST}. "
                "Make one with `protoedit export model PATH`."
            )
        try:
            stored = json.loads((folder / MANIFEST).read_bytes())
            if stored["format"] > FORMAT:
                raise UserError(
                    f"{folder} was made by a later release. Upgrade protoedit to open it."
                )
            for step in range(stored["format"], FORMAT):
                stored |= MIGRATIONS[step](stored, folder)
            decoding = DecodingSettings(**stored["decoding"])
            parts = frozenset(name.partition("/")[0] for name in stored["files"])
            indexed, left_out = stored.get("indexed", True), stored.get("left_out", {})
            named = stored["system"], stored["lm_model"]
            found = cls(decoding, stored["tokenizer"], indexed, parts, *named, left_out)
        except (ValueError, LookupError, TypeError) as error:
            raise _damaged(folder, MANIFEST) from error
        for name, state in stored["files"].items():
            if not (path := folder / name).is_file() or not (
                _state(path) == state if state else _opens(path)
            ):
                raise _damaged(folder, name)
        return found


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Once all else is in the folder."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): _state(path) for path in paths}
    stored = {
        "format": FORMAT,
        "tokenizer": manifest.tokenizer,
        "system": manifest.system,
        "lm_model": manifest.lm_model,
        "decoding": asdict(manifest.decoding),
        "left_out": dict(manifest.left_out),
        "files": files,
    }
    (folder / MANIFEST).write_text(json.dumps(stored, indent=2))


def _state(path: Path) -> dict[str, int]:
    size = path.stat().st_size
    return {"bytes": size} | ({"crc32": zlib.crc32(path.read_bytes())} if size <= _SUMMED else {})


def _damaged(folder: Path, name: str) -> UserError:
    fault = "has been cut short or changed" if (folder / name).exists() else "is missing"
    return UserError(f"The model in {folder} is damaged: {name} {fault}. Copy or export it again.")


def _opens(path: Path) -> bool:
    try:
        _OPENERS[path.suffix](path)
    except Exception:  # each library has errors of its own
        return False
    return True
