"""The home folder, which holds everything that a user owns."""

import atexit
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Self
from urllib.parse import urlsplit
from uuid import uuid4

import tomlkit
from filelock import FileLock, Timeout
from tomlkit.exceptions import TOMLKitError

from assets.home.feedback import Feedback
from assets.home.mlflow_file import NAMED_URI, follow_move
from assets.home.settings import Settings, assign, parse_settings, template
from ml.runtime import UserError, atomic, log

MLFLOW_PORT = 5000
_LOCK = ".lock"
_HAND_OVER = """\
# Messages that must go to a person, one a line. A message like one of them gets no reply.
# Give a few wordings of each kind. To use these, take away their "# ".

# Let me talk to a real person.
# I will take legal action against you.
# My lawyer will be in touch.
# I have chest pain and I can't breathe.
"""
_DAGSTER_YAML = """\
telemetry:
  enabled: false
nux:  # the sign-up form
  enabled: false
concurrency:  # a home has one writer, so further runs would only wait
  runs:
    max_concurrent_runs: 2
# Progress goes to each run's event log, so the terminal's output need not be captured.
python_logs:
  managed_python_loggers: [protoedit]
  python_log_level: INFO
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""


def home_path(given: Path | None = None) -> Path:
    return (
        Path(given or os.environ.get("PROTOEDIT_HOME") or "protoedit-home").expanduser().resolve()
    )


@cache
def plain_path(folder: Path) -> Path:
    """The folder by a path that can stand in a database's URL, as Dagster puts it there unescaped.

    If its own cannot, that is a link, which lasts as long as this process.
    """
    if not re.search(r"[%?#]", str(folder)):
        return folder
    atexit.register(shutil.rmtree, place := mkdtemp(prefix="protoedit-"), ignore_errors=True)
    (link := Path(place, folder.name)).symlink_to(folder, target_is_directory=True)
    return link


class Home:
    def __init__(self, path: Path) -> None:
        self.path, self.settings_file = path, path / "protoedit.toml"
        self.crawl, self.data, self.scratch = path / "crawl", path / "data", path / ".scratch"
        self.ratings_file = path / "ratings" / "ratings.parquet"
        self.forgotten_file = path / "forgotten.json"
        self.approved_file, self.hand_over_file = path / "approved.csv", path / "hand-over.txt"
        self.feedback = Feedback(path / "feedback")
        self.forgetting = path / "forgetting"  # a file for each `forget` that has not finished
        self.dagster, self.mlflow = path / "dagster", path / "mlflow"
        self.backups = self.mlflow / "backups"
        self.mlflow_port_file = self.mlflow / "port"  # where `protoedit ui` last put its UI

    def key_files(self) -> list[Path]:
        """One for each round of rating sheets."""
        return sorted(self.ratings_file.parent.glob("key-*.parquet"))

    def mlflow_address(self) -> str | None:
        """Of its UI, with no password in it."""
        if not NAMED_URI:
            file = self.mlflow_port_file
            return f"http://127.0.0.1:{file.read_text() if file.exists() else MLFLOW_PORT}"
        server = urlsplit(NAMED_URI.rstrip("/"))
        public = server._replace(netloc=server.netloc.rpartition("@")[2])
        return public.geturl() if server.scheme in ("http", "https") else None

    @classmethod
    def create(cls, path: Path, preset: str) -> Self:
        home, settings = cls(path), template(preset)
        if home.settings_file.exists():
            raise UserError(
                f"{path} is already a home. Change its settings in protoedit.toml, "
                "or give another folder with --home."
            )
        for folder in (home.crawl, home.data, home.mlflow, home.dagster):
            if folder.exists() and any(folder.iterdir()) and folder != home.crawl:
                raise UserError(f"{folder} holds other files. Give an empty folder with --home.")
        home.crawl.mkdir(parents=True, exist_ok=True)
        home.prepare_dagster()
        if not home.hand_over_file.exists():
            home.hand_over_file.write_text(_HAND_OVER)
        with atomic(home.settings_file) as draft:
            draft.write_text(settings, "utf-8")
        return home

    @classmethod
    def open(cls, given: Path | None = None) -> Self:
        home = cls(home_path(given))
        if not home.settings_file.is_file():
            raise UserError(
                f"{home.path} is not a protoedit home. Make one with `protoedit init` or "
                "`protoedit demo`, or name yours with --home."
            )
        follow_move(home.mlflow)
        return home

    @classmethod
    def find(cls, given: Path | None = None) -> Self | None:
        """For work that needs no home. One that is named must be there."""
        return cls.open(given) if given or cls(home_path()).settings_file.exists() else None

    def prepare_dagster(self) -> Path:
        """The instance's folder. Without its configuration Dagster would send telemetry."""
        self.dagster.mkdir(exist_ok=True)
        if not (configuration := self.dagster / "dagster.yaml").exists():
            with atomic(configuration) as draft:
                draft.write_text(_DAGSTER_YAML)
        return plain_path(self.dagster)

    def settings(self) -> Settings:
        document = self._document()
        try:
            return parse_settings(document.unwrap())
        except UserError as error:
            raise UserError(f"{self.settings_file}: {error}") from error

    @contextmanager
    def editing_settings(self) -> Iterator[tomlkit.TOMLDocument]:
        """Changes are saved, with the file's comments, only if the result is valid."""
        with self.writing():
            document = self._document()
            yield document
            parse_settings(document.unwrap())
            with atomic(self.settings_file) as draft:
                draft.write_text(document.as_string(), "utf-8")

    def override(self, changes: Mapping[str, str]) -> None:
        """Settings have one source: were these not saved, the next run would undo their result."""
        with self.editing_settings() as document:
            for key, value in changes.items():
                assign(document, key, value)
        listed = ", ".join(f"{key}={value}" for key, value in changes.items())
        log.info(f"Saved to {self.settings_file.name}: {listed}")

    def identity(self) -> str:
        """Tells this home's work from another's on a shared MLflow server, wherever it moves."""
        if not (file := self.path / ".identity").exists():
            with atomic(file) as draft:
                draft.write_text(uuid4().hex)
        return file.read_text()

    def is_being_written(self) -> bool:
        try:
            with FileLock(self.path / _LOCK).acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer a home. The operating system frees the lock of a killed process."""
        lock = FileLock(self.path / _LOCK, is_singleton=True)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            log.info(f"waiting for another process that is writing to {self.path}")
            held = lock.acquire()
        with held:
            yield

    def _document(self) -> tomlkit.TOMLDocument:
        try:
            return tomlkit.parse(self.settings_file.read_text("utf-8-sig"))
        except (TOMLKitError, UnicodeError) as error:
            raise UserError(f"{self.settings_file} is not TOML: {error}. Mend it.") from error
