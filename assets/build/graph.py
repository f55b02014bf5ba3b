"""Which of a home's assets are stale, and why. It loads no Dagster, Spark or torch."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from assets.build.specs import (
    ASSETS,
    FILES,
    FIXED_PARTITIONS,
    LM_REPLAY,
    REFRESHED,
    TABLES,
    TRAINED,
    key_of,
    own_inputs,
    parse_key,
    requested_by,
)
from assets.build.store import Key, Output, Recipe, Store
from assets.home import Home
from assets.home.crawl import content_of, crawl_files
from assets.home.feedback import PARTITION as FEEDBACK
from assets.home.lists import Forgotten, blocklist_file, withheld
from assets.home.mlflow_file import champions
from ml.lm.writer import is_installed
from ml.parts import WITH_TEXT
from ml.runtime import UserError, digest_of, log, unknown
from spark_jobs.file_names import partner_of
from spark_jobs.settings import ReadOptions

if TYPE_CHECKING:
    from spark_jobs.cleaning.rules import Rules
    from spark_jobs.readers import PairFile

_NAMED = 5  # failed partitions
WITH_LISTS = "+"  # in a version: what follows stands for the lists that the output carries


class Status(NamedTuple):
    state: Literal["fresh", "stale", "missing"]
    why: str


class Graph:
    """A home's assets as they stand now. Make a new one after building anything."""

    def __init__(self, home: Home, requested: Collection[Key] = ()) -> None:
        """`requested` are about to be built, so they count as inputs though not yet fresh."""
        self.home, self.settings, self.store = home, home.settings(), Store(home)
        files = crawl_files(home) + [FEEDBACK] * home.feedback.gathered_file.exists()
        self.partitions = {FILES: files, **FIXED_PARTITIONS}
        self.requested = requested
        self.keys, self.output = cache(self._keys), cache(self.store.current)
        self.status, self.stored = cache(self._status), cache(self.store.stored)

    def _keys(self, asset: str) -> list[Key]:
        return [Key(asset, partition) for partition in self.partitions.get(asset, [None])]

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
        chosen, known = [], {key for asset in self.partitions for key in self.keys(asset)}
        for named in map(parse_key, names):
            keys = self.keys(named.asset)
            if named.partition and named not in known:
                raise unknown("partition", str(named), map(str, keys))
            chosen += [named] if named.partition else [*filterfalse(requested_by, keys)] or keys
        wanted = {*flags, None} if "--all" in flags or not chosen else {*flags}
        every = (key for asset in ASSETS for key in self.keys(asset))
        able = (key for key in every if key.asset != LM_REPLAY or is_installed())
        return chosen + [key for key in able if requested_by(key) in wanted]

    def read_options(self, name: str) -> ReadOptions:
        return self.settings.files.get(name, ReadOptions())

    def vectors_file(self) -> Path | None:
        given = self.settings.evaluation.vectors
        return self.home.path / Path(given).expanduser() if given else None

    @cached_property
    def lists(self) -> dict[str, str]:
        """The versions of the files that say what is kept out."""
        versions = _versions({"the blocklist": blocklist_file(self.home, self.settings)})
        if self.home.forgotten_file.exists():
            versions["what is forgotten"] = Forgotten.load(self.home).phrases.version
        return versions

    @cached_property
    def approved(self) -> dict[str, str]:
        """The versions of the files that say what is approved."""
        files = self.home.approved_file, self.home.hand_over_file
        return _versions({file.name: file for file in files if file.exists()})

    @property
    def has_data(self) -> bool:
        return bool(self.partitions[FILES]) or self.home.approved_file.exists()

    def rules(self) -> Rules:
        from spark_jobs.cleaning.rules import Rules

        settings = self.settings
        return Rules(settings.corpus.max_words, settings.cleaning, *withheld(self.home, settings))

    def crawl_file(self, name: str) -> PairFile:
        from spark_jobs.readers import FeedbackFile, PairFile

        kind = FeedbackFile if name == FEEDBACK else PairFile
        return kind(self.path_of(name), self.read_options(name))

    def path_of(self, name: str) -> Path:
        return self.home.feedback.gathered_file if name == FEEDBACK else self.home.crawl / name

    def recipe(self, key: Key) -> Recipe:
        spec, outputs = ASSETS[key.asset], {str(e): self.stored(e) for e in self.inputs(key)}
        settings = self.settings.deciding(*spec.settings)
        inputs = {name: output.version if output else "" for name, output in outputs.items()}
        if key.asset in TRAINED:  # a line of the blocklist that matches nothing trains nothing
            inputs = {name: version.partition(WITH_LISTS)[0] for name, version in inputs.items()}
        if "crawl" in spec.sources:
            settings |= asdict(self.read_options(key.name))
            partner = partner_of(file := self.path_of(key.name))
            inputs |= _versions({"the file": file, partner.name if partner else "": partner})
        if "blocklist" in spec.sources:
            inputs |= self.lists
        by_conversations = key.asset == "encoder" and self.partitions[FILES]  # its language is
        if "approved_answers" in spec.sources and not by_conversations:
            inputs |= self.approved
        if "vectors" in spec.sources:
            inputs |= _versions({"the vectors file": self.vectors_file()})
        if "ratings" in spec.sources and self.home.ratings_file.exists():
            inputs |= _versions({"the ratings file": self.home.ratings_file})
        if "champion" in spec.sources and (past := champions(self.home.mlflow)):
            inputs["the champion"] = str(past[-1])
        return Recipe(spec.code, settings, inputs)

    def left_out(self, key: Key) -> str:
        """Why, if its last build found too little data."""
        return output.left_out if (output := self.stored(key)) else ""

    def lacks(self, key: Key) -> str:
        """Why an input that it cannot do without is left out, if one is."""
        needs = (each for each in self.inputs(key) if each.asset not in ASSETS[key.asset].optional)
        return next(filter(None, map(self.left_out, needs)), "")

    def versions_of(self, assets: Iterable[str]) -> dict[str, str]:
        return {asset: made.version for asset in assets if (made := self.stored(Key(asset)))}

    @cached_property
    def data_version(self) -> str:
        """Of the exchanges and the corpus. A home of an earlier release has only the corpus."""
        tables = self.versions_of(TABLES)
        return digest_of(tables) if "exchanges" in tables else tables.get("corpus", "")

    @cached_property
    def prototypes(self) -> dict[str, str]:
        """The versions of the assets whose text a model holds."""
        return self.versions_of(key_of(name).asset for name in WITH_TEXT)

    def unbuilt(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if self.status(key).state != "fresh"]

    def asset_status(self, asset: str) -> Status:
        """One status for all of an asset's partitions."""
        keys = self.keys_in_use(asset) or self.keys(asset)
        if not keys:
            return Status("missing", "crawl/ has no files")
        worst = (self.unbuilt(keys) or [*filter(self.left_out, keys)] or keys)[0]
        failed = [*filter(self._cause, self.unbuilt(keys))]
        alike = all(self.status(key) == self.status(worst) for key in keys)
        if alike and not (failed and worst.partition):
            return self.status(worst)
        named = [f"{key.name}: {self.status(key).why}" for key in failed[:_NAMED] or [worst]]
        named += [f"{len(failed) - _NAMED:,} more failed."] * (len(failed) > _NAMED)
        states = {self.status(key).state for key in keys}
        return Status(states.pop() if len(states) == 1 else "stale", " ".join(named))

    def latest(self, asset: str) -> Output:
        """The last build, for reading. It is used even if stale, with a warning."""
        output, (state, why) = self.store.require(asset), self.status(Key(asset))
        if state == "stale" and not (asset == "responder" and self._lags_only_in_answers()):
            log.warning(f"{asset} is stale: {why}. `protoedit run` rebuilds it.")
        return output

    def require_files(self) -> None:
        if not self.has_data:
            raise UserError(
                f"{self.home.crawl} has no files. Add some with `protoedit add FILE`, or an FAQ "
                "with `protoedit add --approved FILE`."
            )

    def has_old_prototypes(self) -> bool:
        """Whether the responder's are from before the skeletons or the context index changed."""
        responder = self.output(Key("responder"))
        return bool(responder and self.prototypes.items() - responder.recipe.inputs.items())

    def needs_refresh(self) -> bool:
        return bool(self.plan(self.select(REFRESHED))) or self.has_old_prototypes()

    def needed(self, keys: Iterable[Key]) -> set[Key]:
        """They, and all that is upstream."""
        self.require_files()
        needed, waiting = set[Key](), list(keys)
        while waiting:
            if (key := waiting.pop()) not in needed:
                needed.add(key)
                waiting += self.inputs(key)
        return needed

    def plan(self, keys: Collection[Key], rebuild: bool = False) -> list[Key]:
        """What may have to be built, in order, for `keys` to be fresh, or to be built anew."""
        needed = self.needed(keys)
        ordered = (key for asset in ASSETS for key in self.keys(asset) if key in needed)
        requested = {*filter(requested_by, needed)}
        status, forced = (Graph(self.home, requested) if requested else self).status, {*keys}
        return [k for k in ordered if status(k).state != "fresh" or (rebuild and k in forced)]

    def _lags_only_in_answers(self) -> bool:
        """Of the responder. Whatever opens it from the home gives it the home's own."""
        key = Key("responder")
        then, now = self.store.require(key).recipe, self.recipe(key)
        behind = {e.asset for e in self.unbuilt(self.inputs(key)) if not self.left_out(e)}
        return "approved" in behind <= {"encoder", "approved"} and not difference(then, now)

    def _status(self, key: Key) -> Status:
        state, why = self._status_of_output(key)
        cause = state != "fresh" and self._cause(key)
        return Status(state, f"it failed. {cause}" if cause else why)

    def _cause(self, key: Key) -> str:
        """Why its last build failed, unless something has changed since."""
        failure = self.store.failure(key)
        return failure[1] if failure and failure[0] == self.recipe(key) else ""

    def _status_of_output(self, key: Key) -> Status:
        if (output := self.stored(key)) is None:
            flag = requested_by(key)
            return Status("missing", f"built by `run {flag}`" if flag else "not built yet")
        if self._trained_on_older_data(key, output):
            return Status("stale", "trained on older data")
        if why := difference(output.recipe, self.recipe(key)):
            return Status("stale", why)
        if behind := self.unbuilt(self.inputs(key)):
            return Status("stale", f"{behind[0]} is {self.status(behind[0]).state}")
        if why := output.left_out:
            causes = (e for e in self.inputs(key) if (own := self.left_out(e)) and own in why)
            return Status(
                "fresh", next((f"left out, with {e}" for e in causes), f"left out. {why}")
            )
        failures = [f"its check {name} failed" for name in output.failed_checks]
        return Status("fresh", ", ".join(failures) or "up to date")

    def _trained_on_older_data(self, key: Key, output: Output) -> bool:
        if output.left_out or not (data := self.data_version):
            return False
        if key.asset in TRAINED:
            tables = self.versions_of(TABLES).items()
            return any(output.recipe.inputs.get(name, now) != now for name, now in tables)
        return output.facts.get("trained_on", data) != data and not self.has_old_prototypes()


def _versions(files: dict[str, Path | None]) -> dict[str, str]:
    return {name: content_of(f) if f.exists() else "" for name, f in files.items() if f}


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
