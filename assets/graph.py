"""Which of a home's assets are stale, and why. It loads no Dagster, Spark or torch."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from assets.crawl import crawl_files, digest
from assets.home import Home
from assets.specs import (
    ASSETS,
    FIXED_PARTITIONS,
    INDEXES,
    NETWORKS,
    own_inputs,
    parse_key,
    requested_by,
)
from assets.store import Key, Output, Recipe, Store
from assets.withholding import Forgotten, blocklist_file, withheld
from ml.errors import UserError, unknown
from ml.extras import has_relevance
from ml.progress import log
from spark_jobs.file_names import partner_of
from spark_jobs.settings import ReadOptions

if TYPE_CHECKING:
    from spark_jobs.readers import PairFile
    from spark_jobs.screening import Rules


class Status(NamedTuple):
    state: Literal["fresh", "stale", "missing"]
    why: str


class Graph:
    """A home's assets as they stand now. Make a new one after building anything."""

    def __init__(self, home: Home, requested: Collection[Key] = ()) -> None:
        """`requested` are about to be built, so they count as inputs though not yet fresh."""
        self.home, self.settings, self.store = home, home.settings(), Store(home)
        self.partitions = {"cleaned_pairs": crawl_files(home), **FIXED_PARTITIONS}
        self.requested = requested
        self._statuses: dict[Key, Status] = {}

    def keys(self, asset: str) -> list[Key]:
        if asset in self.partitions:
            return [Key(asset, partition) for partition in self.partitions[asset]]
        return [Key(asset)]

    def keys_in_use(self, asset: str) -> list[Key]:
        """What is built on request counts while it is fresh, so nothing waits for it."""
        return [
            key
            for key in self.keys(asset)
            if not requested_by(key) or key in self.requested or self.status(key).state == "fresh"
        ]

    def inputs(self, key: Key) -> list[Key]:
        assets = ASSETS[key.asset].inputs
        return own_inputs(key) or [each for asset in assets for each in self.keys_in_use(asset)]

    def select(self, names: Iterable[str], flags: Collection[str] = ()) -> list[Key]:
        """The keys that `protoedit run` is asked for."""
        chosen = []
        for named in map(parse_key, names):
            keys = self.keys(named.asset)
            if named.partition and named not in keys:
                raise unknown("partition", str(named), map(str, keys))
            usual = [key for key in keys if not requested_by(key)]
            chosen += [named] if named.partition else usual or keys
        wanted = {*flags, None} if "--all" in flags or not chosen else {*flags}
        every = (key for asset in ASSETS for key in self.keys(asset))
        return chosen + [key for key in every if requested_by(key) in wanted]

    def read_options(self, name: str) -> ReadOptions:
        return self.settings.files.get(name, ReadOptions())

    def vectors_file(self) -> Path | None:
        given = self.settings.evaluation.vectors
        return self.home.path / Path(given).expanduser() if given else None

    def withholding(self) -> dict[str, str]:
        """The versions of the files that say what is kept out."""
        blocklist, versions = blocklist_file(self.home, self.settings), {}
        if blocklist:
            versions["the blocklist"] = digest(blocklist) if blocklist.is_file() else ""
        if self.home.forgotten_file.exists():
            versions["what is forgotten"] = Forgotten.load(self.home).phrases.version
        return versions

    def rules(self) -> "Rules":
        from spark_jobs.screening import Rules

        settings = self.settings
        return Rules(settings.corpus.max_words, settings.cleaning, *withheld(self.home, settings))

    def crawl_file(self, name: str) -> "PairFile":
        from spark_jobs.readers import PairFile

        return PairFile(self.home.crawl / name, self.read_options(name))

    def recipe(self, key: Key) -> Recipe:
        spec = ASSETS[key.asset]
        settings: dict[str, Any] = self.settings.pick(*spec.settings)
        outputs = {str(each): self.store.current(each) for each in self.inputs(key)}
        inputs = {name: output.version if output else "" for name, output in outputs.items()}
        if key.asset == "cleaned_pairs":
            name = str(key.partition)
            settings |= asdict(self.read_options(name))
            inputs["the file"] = digest(self.home.crawl / name)
            if partner := partner_of(self.home.crawl / name):
                inputs[partner.name] = digest(partner)
            inputs |= self.withholding()
        if key.asset == "word_vectors" and (file := self.vectors_file()):
            inputs["the vectors file"] = digest(file) if file.is_file() else ""
        if settings.get("evaluation.encoder", "none") != "none":
            settings["the relevance extra"] = has_relevance()
        if key.asset == "report" and self.home.ratings_file.exists():
            inputs["the ratings file"] = digest(self.home.ratings_file)
        return Recipe(spec.code, settings, inputs)

    def status(self, key: Key) -> Status:
        if key not in self._statuses:
            self._statuses[key] = self._status(key)
        return self._statuses[key]

    def unbuilt(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if self.status(key).state != "fresh"]

    def asset_status(self, asset: str) -> Status:
        """One status for all of an asset's partitions."""
        keys = self.keys_in_use(asset) or self.keys(asset)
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

    def has_old_prototypes(self) -> bool:
        """Whether the responder's are from before the context index was last built."""
        responder, index = (
            self.store.current(Key(name)) for name in ("responder", "context_index")
        )
        return bool(
            responder and index and responder.recipe.inputs["context_index"] != index.version
        )

    def needs_refresh(self) -> bool:
        return bool(self.plan(self.select(INDEXES))) or self.has_old_prototypes()

    def plan(self, keys: Iterable[Key]) -> list[Key]:
        """What must be built, in order, for `keys` to be fresh."""
        self.require_files()
        needed: set[Key] = set()
        waiting = list(keys)
        while waiting:
            if (key := waiting.pop()) not in needed:
                needed.add(key)
                waiting += self.inputs(key)
        ordered = (key for asset in ASSETS for key in self.keys(asset) if key in needed)
        return Graph(self.home, needed).unbuilt(ordered)

    def _status(self, key: Key) -> Status:
        output = self.store.current(key)
        if output is None:
            flag = requested_by(key)
            return Status("missing", f"built by `run {flag}`" if flag else "not built yet")
        if self._trained_on_older_data(key, output):
            return Status("stale", "trained on older data")
        if why := difference(output.recipe, self.recipe(key)):
            return Status("stale", why)
        if behind := self.unbuilt(self.inputs(key)):
            return Status("stale", f"{behind[0]} is {self.status(behind[0]).state}")
        failures = [f"its check {name} failed" for name in output.failed_checks]
        return Status("fresh", ", ".join(failures) or "up to date")

    def _trained_on_older_data(self, key: Key, output: Output) -> bool:
        if not (corpus := self.store.current(Key("corpus"))):
            return False
        if key.asset in NETWORKS:
            return output.recipe.inputs["corpus"] != corpus.version
        learnt_from = output.facts.get("trained_on", corpus.version)
        return learnt_from != corpus.version and not self.has_old_prototypes()


def difference(then: Recipe, now: Recipe) -> str:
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
