"""The user's files in `crawl/`, which the pipeline never changes."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import tomlkit

from assets.home.folder import Home
from ml.runtime import UserError, atomic, digest, digest_of
from spark_jobs.file_names import day_files, files_in, partner_of
from spark_jobs.settings import ReadOptions

QUIET_SECONDS = 5
_PAUSED_SECONDS = 600  # a logger may keep its file open for good


class Added(NamedTuple):
    name: str  # in crawl/
    pairs: int
    left_out: Counter[str]


def crawl_files(home: Home) -> list[str]:
    """Their names, which are the partitions of `cleaned_pairs`."""
    return sorted(path.relative_to(home.crawl).as_posix() for path in files_in(home.crawl))


def _parts(path: Path) -> list[Path]:
    """A Slack channel's folder counts as one file."""
    return day_files(path) if path.is_dir() else [path]


def file_states(home: Home) -> dict[str, tuple[int, float]]:
    """Each one's size, and when it last changed. A copy can keep an old mtime, but not a ctime."""
    found = {name: [*map(Path.stat, _parts(home.crawl / name))] for name in crawl_files(home)}
    return {
        name: (sum(part.st_size for part in parts), max(part.st_ctime for part in parts))
        for name, parts in found.items()
    }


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


def content_of(path: Path) -> str:
    return digest_of([*map(digest, _parts(path))]) if path.is_dir() else digest(path)


def add_files(home: Home, names: Sequence[Path], options: ReadOptions) -> list[Added]:
    """Check every file, then copy them all."""
    from spark_jobs.readers import open_files, require_pairs

    home.settings()  # a wrong setting is reported before anything is copied
    files = open_files(names, options)
    counts = {file: sum(map(len, file.batches())) for file in files}
    require_pairs(files)
    files = [file for file in files if not file.lack]
    chosen = {key: value for key, value in asdict(options).items() if value}
    with home.editing_settings() as settings:
        before = {*crawl_files(home)}
        copies = [_copy(home, file.path, file.partner) for file in files]
        for name in chain(*copies):
            if chosen:
                settings.setdefault("files", tomlkit.table(is_super_table=True))[name] = chosen
            elif name not in before:  # what is remembered was for a file that is gone
                settings.get("files", {}).pop(name, None)
    return [
        Added(copied[0], counts[file], file.left_out)
        for copied, file in zip(copies, files, strict=True)
    ]


def _copy(home: Home, path: Path, partner: Path | None) -> list[str]:
    """Another file of the same name is never replaced: the new one's name gets its digest."""
    paths = [path, partner] if partner else [path]
    names = [each.absolute().name.lstrip(".") for each in paths]
    if partner and partner != partner_of(path):  # in crawl/, only their names can pair them
        names = [f"{names[0]}.src", f"{names[0]}.tgt"]

    def are_free(names: list[str]) -> bool:
        return all(
            not target.exists() or content_of(target) == content_of(source)
            for source, target in zip(paths, map(home.crawl.joinpath, names), strict=True)
        )

    if not are_free(names):
        suffix = "".join(content_of(each)[:8] for each in paths)
        names = [re.sub(r"\.|$", rf"-{suffix}\g<0>", name, count=1) for name in names]
    if not are_free(names):
        raise UserError(f"{home.crawl} already has other files by the name of {path}. Rename it.")
    for source, name in zip(paths, names, strict=True):
        if not (home.crawl / name).exists():
            with atomic(home.crawl / name) as draft:
                for part in _parts(source):
                    (copy := draft / part.relative_to(source)).parent.mkdir(exist_ok=True)
                    shutil.copyfile(part, copy)
    return names
