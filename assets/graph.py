"""The table of assets, and which of them are stale. It loads no Dagster, Spark or torch."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from assets.crawl import crawl_files, digest
from assets.home import Home
from assets.store import Key, Output, Recipe, Store
from ml.errors import UserError, unknown
from ml.progress import log
from ml.systems import SYSTEMS
from spark_jobs.settings import ReadOptions


@dataclass(frozen=True)
class Spec:
    inputs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # whole sections, or dotted keys
    code: str = "1"  # raise it when a change in the code changes the output
    repeatable: bool = True  # whether the same recipe always gives the same output


CRAWL_FILES = "crawl_files"  # Dagster's name for the partitions of `cleaned_pairs`
_TRAINING = ("model", "training")
_MODEL_PARTS = ("context_index", "vocabulary", "editor", "matcher")

# In the order that `protoedit run` builds them: Spark's work first, and Whoosh last, so that
# training waits for neither.
ASSETS = {
    "cleaned_pairs": Spec((), ("corpus.max_words",)),
    "corpus": Spec(("cleaned_pairs",), ("corpus",)),
    "response_index": Spec(("corpus",), ("retrieval",)),
    "quadruples": Spec(("corpus", "response_index"), ("mining",)),
    "context_index": Spec(("corpus",), ("retrieval",)),
    "vocabulary": Spec(("corpus",), ("model.words",)),
    "word_vectors": Spec(("corpus",)),
    "editor": Spec(("corpus", "quadruples", "vocabulary"), _TRAINING, repeatable=False),
    "matcher": Spec(("corpus", "vocabulary"), _TRAINING, repeatable=False),
    "responder": Spec(_MODEL_PARTS, ("decoding",)),
    "replies": Spec(("corpus", *_MODEL_PARTS), ("decoding", "evaluation.contexts")),
    "scores": Spec(("corpus", "replies", "word_vectors")),
    "report": Spec(("scores",)),
    "search_index": Spec(("corpus", "response_index", "context_index")),
}


def require_asset(name: str) -> None:
    if name not in ASSETS:
        raise unknown("asset", name, ASSETS)


class Status(NamedTuple):
    state: Literal["fresh", "stale", "missing"]
    why: str


class Graph:
    """A home's assets as they stand now. Make a new one after building anything."""

    def __init__(self, home: Home) -> None:
        self.home, self.settings, self.store = home, home.settings(), Store(home)
        self.partitions = {"cleaned_pairs": crawl_files(home), "replies": list(SYSTEMS)}
        self._statuses: dict[Key, Status] = {}

    def keys(self, asset: str) -> list[Key]:
        if asset in self.partitions:
            return [Key(asset, partition) for partition in self.partitions[asset]]
        return [Key(asset)]

    def inputs(self, key: Key) -> list[Key]:
        assets = ASSETS[key.asset].inputs
        if key.asset == "replies":  # a system waits only for its own networks
            networks = SYSTEMS[str(key.partition)].networks
            assets = ("corpus", "context_index", *(("vocabulary", *networks) if networks else ()))
        return [each for asset in assets for each in self.keys(asset)]

    def read_options(self, name: str) -> ReadOptions:
        return self.settings.files.get(name, ReadOptions())

    def vectors_file(self) -> Path | None:
        given = self.settings.evaluation.vectors
        return self.home.path / Path(given).expanduser() if given else None

    def recipe(self, key: Key) -> Recipe:
        spec = ASSETS[key.asset]
        settings: dict[str, Any] = self.settings.pick(*spec.settings)
        outputs = {str(each): self.store.current(each) for each in self.inputs(key)}
        inputs = {name: output.version if output else "" for name, output in outputs.items()}
        if key.asset == "cleaned_pairs":
            name = str(key.partition)
            settings |= asdict(self.read_options(name))
            inputs["the file"] = digest(self.home.crawl / name)
        if key.asset == "word_vectors" and (file := self.vectors_file()):
            inputs["the vectors file"] = digest(file) if file.is_file() else ""
        return Recipe(spec.code, settings, inputs)

    def status(self, key: Key) -> Status:
        if key not in self._statuses:
            self._statuses[key] = self._status(key)
        return self._statuses[key]

    def unbuilt(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if self.status(key).state != "fresh"]

    def asset_status(self, asset: str) -> Status:
        """One status for all of an asset's partitions."""
        keys = self.keys(asset)
        if not keys:
            return Status("missing", "crawl/ has no files")
        worst = (self.unbuilt(keys) or keys)[0]
        if all(self.status(key) == self.status(worst) for key in keys):
            return self.status(worst)
        return Status("stale", f"{worst.partition}: {self.status(worst).why}")

    def latest(self, asset: str) -> Output:
        """The last build, for reading. It is used even if stale, with a warning."""
        output, (state, why) = self.store.require(asset), self.status(Key(asset))
        if state == "stale":
            log.warning(f"{asset} is stale: {why}. `protoedit run` rebuilds it.")
        return output

    def require_files(self) -> None:
        if not self.partitions["cleaned_pairs"]:
            raise UserError(f"{self.home.crawl} has no files. Add some with `protoedit add FILE`.")

    def plan(self, assets: Iterable[str]) -> list[Key]:
        """What must be built, in order, for `assets` to be fresh."""
        self.require_files()
        needed: set[Key] = set()
        waiting = [key for asset in assets for key in self.keys(asset)]
        while waiting:
            if (key := waiting.pop()) not in needed:
                needed.add(key)
                waiting += self.inputs(key)
        return self.unbuilt(key for asset in ASSETS for key in self.keys(asset) if key in needed)

    def _status(self, key: Key) -> Status:
        output = self.store.current(key)
        if output is None:
            return Status("missing", "not built yet")
        if why := _difference(output.recipe, self.recipe(key)):
            return Status("stale", why)
        if behind := self.unbuilt(self.inputs(key)):
            return Status("stale", f"{behind[0]} is {self.status(behind[0]).state}")
        failures = [f"its check {name} failed" for name in output.failed_checks]
        return Status("fresh", ", ".join(failures) or "up to date")


def _difference(then: Recipe, now: Recipe) -> str:
    if then.code != now.code:
        return "this release builds it differently"
    for name, value in now.settings.items():
        if then.settings.get(name) != value:
            return f"{name} changed from {then.settings.get(name)!r} to {value!r}"
    for name in then.inputs | now.inputs:
        if name not in then.inputs:
            return f"{name} is new"
        if not now.inputs.get(name):
            return f"{name} is gone"
        if then.inputs[name] != now.inputs[name]:
            return f"{name} changed"
    return ""
