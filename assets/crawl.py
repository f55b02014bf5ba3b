"""The user's files in `crawl/`, which the pipeline never changes."""

import hashlib
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import tomlkit

from assets.home import Home
from ml.atomic import atomic
from ml.errors import UserError
from spark_jobs.settings import ReadOptions

QUIET_SECONDS = 5
_PAUSED_SECONDS = 600  # a logger may keep its file open for good


def crawl_files(home: Home) -> list[str]:
    """Their names, which are the partitions of `cleaned_pairs`. Hidden files are passed over."""
    names = (path.relative_to(home.crawl) for path in home.crawl.rglob("*") if path.is_file())
    return sorted(
        name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts)
    )


def file_states(home: Home) -> dict[str, tuple[int, float]]:
    """Each one's size, and when it last changed. A copy can keep an old mtime, but not a ctime."""
    found = {name: (home.crawl / name).stat() for name in crawl_files(home)}
    return {name: (status.st_size, status.st_ctime) for name, status in found.items()}


def unsettled_files(home: Home) -> list[str]:
    """Those that changed moments ago, or lately and are still open for writing."""
    import psutil

    ages = {name: time.time() - changed for name, (_, changed) in file_states(home).items()}
    recent = [name for name, age in ages.items() if age < _PAUSED_SECONDS]
    processes = psutil.process_iter(["open_files"]) if recent else ()
    files = (file for process in processes for file in process.info["open_files"] or ())
    written = {file.path for file in files if getattr(file, "mode", "w") != "r"}  # only Linux tells
    return [
        name
        for name in recent
        if ages[name] < QUIET_SECONDS or str((home.crawl / name).resolve()) in written
    ]


def digest(path: Path) -> str:
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=100_000)
def _digest(path: Path, *_unchanged_while: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def add_files(home: Home, paths: Sequence[Path], options: ReadOptions) -> list[tuple[str, int]]:
    """Check every file, then copy them all. Returns each one's name in `crawl/` and its pairs."""
    from spark_jobs.readers import PairFile

    home.settings()  # a wrong setting is reported before anything is copied
    counts = [sum(map(len, PairFile(path, options).batches())) for path in paths]
    chosen = {key: value for key, value in asdict(options).items() if value}
    with home.editing_settings() as settings:
        before = crawl_files(home)
        names = [_copy(home, path) for path in paths]
        for name in names:
            if chosen:
                settings.setdefault("files", tomlkit.table(is_super_table=True))[name] = chosen
            elif name not in before:  # what is remembered was for a file that is gone
                settings.get("files", {}).pop(name, None)
    return list(zip(names, counts, strict=True))


def _names_for(path: Path) -> Iterator[str]:
    """Lazily, so that the file is hashed only if its own name is taken."""
    stem, dot, ending = path.name.lstrip(".").partition(".")
    yield stem + dot + ending
    yield f"{stem}-{digest(path)[:8]}{dot}{ending}"


def _copy(home: Home, path: Path) -> str:
    """Another file of the same name is never replaced: the new one's name gets its digest."""
    for name in _names_for(path):
        target = home.crawl / name
        if not target.exists():
            with atomic(target) as draft:
                shutil.copyfile(path, draft)
            return name
        if target.is_file() and digest(target) == digest(path):
            return name
    raise UserError(f"{home.crawl} already has other files by the name of {path}. Rename it.")
