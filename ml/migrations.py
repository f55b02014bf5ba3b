"""From each format of a model folder to the next.

A step says what to add to `model.json` as it is read; the folder is never changed. File names are
spelt out, because they must stay as they were whatever the code comes to call them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Stored = dict[str, Any]
_NETWORK = ("network.json", "weights.safetensors")
_PLUS = {
    **dict.fromkeys(("selector", "joiner"), _NETWORK),
    "vector_index": ("vectors.npy",),
    "calibration": ("calibration.json",),
}
_BASELINES = ("s2sa", "reverse", "cvae")
_ARRAYS = (
    "documents member_offsets members document_offsets document_terms document_scores term_rows "
    "row_bits row_bytes list_offsets list_documents list_bytes"
)


def _baselines_added(stored: Stored, folder: Path) -> Stored:
    return {"baselines": ()}


def _index_changed(stored: Stored, folder: Path) -> Stored:
    return {"indexed": False}


def _plus_added(stored: Stored, folder: Path) -> Stored:
    return {"plus": False}


def _files_listed(stored: Stored, folder: Path) -> Stored:
    """No list was kept, so a part that is there must be whole.

    A folder that was derived from an older one got the newer number without the newer parts, and
    only its files tell.
    """
    parts: dict[str, tuple[str, ...]] = {
        "prototypes": ("pairs.arrow", "pair_ids.parquet"),
        "vocabulary": ("vocabulary.json", "casing.json"),
        **dict.fromkeys(("editor", "matcher"), _NETWORK),
    }
    parts |= {n: _NETWORK for n in stored.get("baselines", _BASELINES) if (folder / n).exists()}
    derived = (folder / "trained_on.parquet").exists()
    if stored.get("plus", not derived or any((folder / name).exists() for name in _PLUS)):
        parts |= _PLUS
    if indexed := stored.get("indexed", not (folder / "prototypes/dense.npy").exists()):
        arrays = (f"{name}.npy" for name in _ARRAYS.split())
        parts["prototypes"] += ("withheld.json", "terms.json", *arrays)
    files = {f"{part}/{name}": None for part, names in parts.items() for name in names}
    return {"tokenizer": 1, "indexed": indexed, "files": files}


def _plus_rebuilt(stored: Stored, folder: Path) -> Stored:
    """Its old parts are passed over. ml/plus/upgrade.py makes new ones when they are needed."""
    files = {
        name: state for name, state in stored["files"].items() if name.split("/")[0] not in _PLUS
    }
    system = "edit-plus" if files != stored["files"] else "edit-n-rerank"
    return {"files": files, "system": system, "lm_model": "HuggingFaceTB/SmolLM2-360M-Instruct"}


MIGRATIONS: dict[int, Callable[[Stored, Path], Stored]] = {
    1: _baselines_added,
    2: _index_changed,
    3: _plus_added,
    4: _files_listed,
    5: _plus_rebuilt,
}
FORMAT = max(MIGRATIONS) + 1
