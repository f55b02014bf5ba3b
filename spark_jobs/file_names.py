"""What a file's name says: which files a folder or pattern means, and which two go together."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from ml.errors import UserError

_RESPONSES = {"src": "tgt", "source": "target", "context": "response", "contexts": "responses"}
_OTHER_SIDE = _RESPONSES | {responses: contexts for contexts, responses in _RESPONSES.items()}
_SIDE = re.compile(rf"(?i)(.*)(?<![a-z])({'|'.join(_OTHER_SIDE)})(?![a-z])(.*)")


def files_in(folder: Path) -> list[Path]:
    """At any depth. Hidden files, and what Windows, Office and Spark leave, are passed over."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        path
        for path in files
        if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and path.name not in ("Thumbs.db", "desktop.ini", "_SUCCESS")
    )


def expand(names: Iterable[Path]) -> list[Path]:
    """Each file once. A name is a pattern only if nothing has it."""
    files = []
    for name in names:
        found = glob.iglob(str(name), recursive=True)  # noqa: PTH207 (`Path` takes fewer patterns)
        matches = [name] if name.exists() else sorted(map(Path, found))
        if not matches:
            raise UserError(f"There is no file {name}. Check the path.")
        inside = [
            file for path in matches for file in (files_in(path) if path.is_dir() else [path])
        ]
        if not inside:
            raise UserError(f"{name} holds no files. Check the path.")
        files += inside
    return list(dict.fromkeys(files))


def partner_of(path: Path) -> Path | None:
    """`train.tgt` for `train.src` and the reverse, if it is there."""
    if not (parts := _SIDE.fullmatch(path.name)):
        return None
    before, side, after = parts.groups()
    other = _OTHER_SIDE[side.lower()]
    other = other.upper() if side.isupper() else other.title() if side.istitle() else other
    partner = path.with_name(before + other + after)
    return partner if partner.is_file() else None


def holds_responses(path: Path, partner: Path) -> bool:
    parts = _SIDE.fullmatch(path.name)
    return bool(parts and parts[2].lower() not in _RESPONSES and partner_of(path) == partner)
