"""The responder's versions in MLflow's model registry."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
import yaml
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository

from assets.build import Output
from assets.home import MODEL, Home
from assets.home.scratch import scratch
from ml.runtime import UserError

CHAMPION, CHALLENGER = "champion", "challenger"


@dataclass(frozen=True)
class Origin:
    """What a version's tags say of it."""

    made: Literal["trained", "checkpoint", "refreshed"]
    data_version: str  # of the data that its prototypes are from
    trained_on: str  # of the data that its weights learnt from
    parent: str = ""  # the version that it is a variant of
    home: str = ""
    index: str = ""  # stands for the builds of its prototypes and skeletons


@dataclass(frozen=True)
class Version:
    model: str
    number: int
    aliases: list[str]
    origin: Origin
    run: str | None
    source: str
    tags: dict[str, str]

    @property
    def standing(self) -> dict[str, Any]:
        """Its last scores, if it has any."""
        return json.loads(self.tags.get("standing", "{}"))

    @property
    def is_copy(self) -> bool:
        """Whether its files are another version's, as `copy_model_version` leaves them."""
        return bool(re.fullmatch(r"models:/.+/\d+", self.source))

    @property
    def was_promoted(self) -> bool:
        return "promoted" in self.tags

    @property
    def titles(self) -> set[str]:
        return {CHAMPION, CHALLENGER} & {*self.aliases}

    @property
    def uri(self) -> str:
        return f"models:/{self.model}/{self.number}"


def _version(stored: ModelVersion, aliases: Iterable[str]) -> Version:
    tags: dict[str, Any] = {k: v for k, v in stored.tags.items() if k in Origin.__annotations__}
    if "made" not in tags:  # its run has the data version
        run = stored.run_id and mlflow.get_run(stored.run_id)
        data = run.data.tags.get("data_version", "") if run else ""
        tags = {"made": "trained", "data_version": data, "trained_on": data}
    names = stored.name, int(stored.version), sorted(aliases)
    return Version(*names, Origin(**tags), stored.run_id, str(stored.source), stored.tags)


def versions() -> list[Version]:
    """Oldest first."""
    found = mlflow.search_model_versions(filter_string=f"name = '{MODEL}'")
    aliases = mlflow.MlflowClient().get_registered_model(MODEL).aliases if found else {}
    return [
        _version(each, (alias for alias in aliases if str(aliases[alias]) == str(each.version)))
        for each in sorted(found, key=lambda each: int(each.version))
    ]


def look_up(name: str) -> Version | None:
    """By number or alias, or by the models:/ URI of any registered model's version."""
    parts = re.fullmatch(r"models:/(.+)[/@](.*)", name)
    model, bare = parts.groups() if parts else (MODEL, re.sub(r"^(@|v(?=\d))", "", name))
    client = mlflow.MlflowClient()
    get = client.get_model_version if bare.isdecimal() else client.get_model_version_by_alias
    try:
        stored = get(model, bare)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise
    return _version(stored, stored.aliases)


def find(name: str) -> Version:
    if found := look_up(name):
        return found
    cure = "`protoedit models list` shows them." if versions() else "`protoedit run` registers one."
    raise UserError(f"The registry has no version {name!r}. {cure}")


def registered_as(responder: Output) -> Version | None:
    """None if the home's build went to another store, or has been removed."""
    return next((each for each in versions() if each.run == responder.facts["mlflow_run"]), None)


def lineage(version: Version, known: Iterable[Version]) -> list[Version]:
    """It, and then those of its ancestors that are still among the `known`."""
    found, by_number = [version], {str(each.number): each for each in known}
    while parent := by_number.pop(found[-1].origin.parent, None):
        found.append(parent)
    return found


def scored_as(version: Version, known: Iterable[Version]) -> Version | None:
    """It, or for a refreshed one that has no scores, the nearest with its weights that has."""
    ends = (v for v in lineage(version, known) if v.standing or v.origin.made != "refreshed")
    return found if (found := next(ends, None)) and found.standing else None


def files_in_use() -> dict[str, str]:
    """Where the files of every registered model's versions are, by name and number."""
    client = mlflow.MlflowClient()
    every, place = mlflow.search_model_versions(), client.get_model_version_download_uri
    return {f"{each.name}/{each.version}": place(each.name, each.version) for each in every}


def copies_of(version: Version) -> list[str]:
    """The other versions, of any model, that would lose their files with it."""
    places = {} if version.is_copy else files_in_use()
    own = places.pop(f"{MODEL}/{version.number}", None)
    return [name for name, place in places.items() if place == own]


def delete(version: Version) -> None:
    """With its files, if they are its own."""
    client = mlflow.MlflowClient()
    client.delete_model_version(MODEL, str(version.number))
    if version.source.startswith("models:/m-") and not version.is_copy:
        delete_logged(client.get_logged_model(version.source.removeprefix("models:/")))


def delete_logged(model: LoggedModel) -> None:
    get_artifact_repository(model.artifact_location).delete_artifacts()
    mlflow.MlflowClient().delete_logged_model(model.model_id)


def set_tag(version: Version, name: str, value: str) -> None:
    mlflow.MlflowClient().set_model_version_tag(MODEL, str(version.number), name, value)


@contextmanager
def downloaded(uri: str, home: Home | None) -> Iterator[Path]:
    """The model folder inside a registered model, to read. A `Responder` from it outlives it."""
    with ExitStack() as stack:
        try:
            place = urlsplit(ModelsArtifactRepository.get_underlying_uri(uri))
            root = Path(url2pathname(place.path))
            if place.scheme not in ("file", ""):
                into = stack.enter_context(scratch(home))
                root = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(into)))
        except MlflowException as error:
            raise UserError(
                f"MLflow cannot fetch {uri}: {error.message.rstrip('.')}. "
                f"Name a version or an alias, as in models:/{MODEL}@champion."
            ) from error
        if not (root / "MLmodel").is_file():
            raise UserError(f"The files of {uri} are gone from {root}. Use another version.")
        flavor = yaml.safe_load((root / "MLmodel").read_bytes())["flavors"]["python_function"]
        yield root / flavor["artifacts"]["model"]["path"]
