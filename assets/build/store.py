"""Asset outputs in `data/`.

Each build has a folder of its own, and one small file names the current build. Replacing that file
is atomic, so a reader sees one whole build, and a failed or killed build changes nothing.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import uuid4

from assets.home import Home
from ml.runtime import TooLittle, UserError, atomic, digest, digest_of

_CURRENT, _UNFINISHED, _BUILDING = "current.json", "unfinished", ".building"
_FAILURE = "failure.json"
LEFT_OUT = "left_out"  # the version of an output that there was too little data for, and its fact


class Key(NamedTuple):
    asset: str
    partition: str | None = None

    @property
    def name(self) -> str:
        return self.partition or self.asset

    def __str__(self) -> str:
        return self.asset if self.partition is None else f"{self.asset}[{self.partition}]"


@dataclass(frozen=True)
class Recipe:
    """What an output is made from. The output is stale once this changes."""

    code: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # an asset or a file → its version


def content_version(folder: Path, but: str = "") -> str:
    """Of its files' bytes. Their names are left out, because Spark's are random."""
    files = (file for file in sorted(folder.rglob("[!.]*")) if file.is_file())
    return digest_of([digest(file) for file in files if file.name != but])


@dataclass(frozen=True)
class Output:
    folder: Path
    version: str
    recipe: Recipe
    facts: dict[str, Any]  # counts and measures, for people and for later assets
    failed_checks: list[str]
    passed_checks: Sequence[str] = ()

    @property
    def left_out(self) -> str:
        """Why, if there was too little data for it. Its folder is then empty."""
        return self.facts.get(LEFT_OUT, "")


class Store:
    def __init__(self, home: Home) -> None:
        self.root = home.data

    def current(self, key: Key) -> Output | None:
        """None too if it was left out."""
        return None if (output := self.stored(key)) and output.left_out else output

    def stored(self, key: Key) -> Output | None:
        try:
            stored = json.loads((self._place(key) / _CURRENT).read_bytes())
        except FileNotFoundError:
            return None
        folder, recipe = self._place(key) / stored["folder"], Recipe(**stored["recipe"])
        return Output(**stored | {"folder": folder, "recipe": recipe}) if folder.is_dir() else None

    def require(self, asset: str | Key) -> Output:
        if output := self.stored(Key(asset) if isinstance(asset, str) else asset):
            if output.left_out:
                raise TooLittle(f"This home has too little data for {asset}. {output.left_out}")
            return output
        raise UserError(
            f"This home has no {asset} yet. Add conversations with `protoedit add FILE`, "
            "then build it with `protoedit run`."
        )

    @contextmanager
    def new_folder(self, key: Key) -> Iterator[Path]:
        """An empty folder for a build, removed unless it is published.

        The build before it stays too, for anyone who is still reading that. Older ones go.
        """
        folder, before = self._place(key) / uuid4().hex[:12], self.stored(key)
        for marker in folder.parent.glob(f"*{_BUILDING}"):  # of a build that was killed
            if not (before and before.folder.name == marker.stem):
                shutil.rmtree(marker.with_suffix(""), ignore_errors=True)
            marker.unlink()
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.with_suffix(_BUILDING).touch()
        folder.mkdir()
        try:
            yield folder
        finally:
            now = self.stored(key)
            if now and now.folder == folder:
                kept = {folder, before and before.folder}
                for other in folder.parent.iterdir():
                    if other.is_dir() and other not in kept:
                        shutil.rmtree(other)
            else:
                shutil.rmtree(folder)
            folder.with_suffix(_BUILDING).unlink()

    def unfinished(self, key: Key) -> Path:
        """A folder for what a broken build leaves to the next. It goes once one is published."""
        return self._place(key) / _UNFINISHED

    def publish(self, key: Key, output: Output) -> None:
        with atomic(self._place(key) / _CURRENT) as draft:
            draft.write_text(json.dumps(asdict(output) | {"folder": output.folder.name}, indent=2))
        (self._place(key) / _FAILURE).unlink(missing_ok=True)

    def note_failure(self, key: Key, recipe: Recipe, cause: str) -> None:
        with atomic(self._place(key) / _FAILURE) as draft:
            draft.write_text(json.dumps([asdict(recipe), cause]))

    def failure(self, key: Key) -> tuple[Recipe, str] | None:
        """With its cause, if the last build failed."""
        with suppress(FileNotFoundError):
            recipe, cause = json.loads((self._place(key) / _FAILURE).read_bytes())
            return Recipe(**recipe), cause
        return None

    def keep_partitions(self, asset: str, partitions: set[str]) -> None:
        """Remove the outputs of every other partition."""
        for place in (self.root / asset).glob("*"):
            if place.is_dir() and unquote(place.name) not in partitions:
                shutil.rmtree(place)

    def keep_builds(self, asset: str, keys: list[Key]) -> None:
        """Remove all of an asset's builds but the current ones of `keys`."""
        kept = {output.folder for key in keys if (output := self.stored(key))}
        places = {folder.parent for folder in kept}
        for place in {self.root / asset, *places}:
            for path in place.glob("*"):
                if path.is_dir() and path not in kept | places:
                    shutil.rmtree(path)
            (place / _FAILURE).unlink(missing_ok=True)
        if not kept:
            (self.root / asset / _CURRENT).unlink(missing_ok=True)

    def _place(self, key: Key) -> Path:
        name = (key.partition or "").replace("%", "%25").replace("/", "%2F")
        return self.root / key.asset / name
