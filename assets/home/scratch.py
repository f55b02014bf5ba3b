"""Temporary copies of a model, made in the home so that `forget` finds a killed process's."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from assets.home.folder import Home

_LOCK = ".lock"


@contextmanager
def scratch(home: Home | None) -> Iterator[Path]:
    """An empty folder. With no home, it is among the system's."""
    if home:
        clear_scratch(home)
        home.scratch.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=home.scratch if home else None) as root,
        FileLock(Path(root, _LOCK)),
    ):
        (folder := Path(root, "work")).mkdir()
        yield folder


def clear_scratch(home: Home) -> None:
    """Of all that no process is using."""
    for root in home.scratch.glob("*"):
        with suppress(Timeout, FileNotFoundError), FileLock(root / _LOCK).acquire(blocking=False):
            shutil.rmtree(root)


@contextmanager
def temporary_files_in(folder: Path) -> Iterator[None]:
    """For a library that makes its own."""
    before, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = before
