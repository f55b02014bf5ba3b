"""The responder's versions in MLflow's model registry."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
import yaml
from mlflow.entities import LoggedModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository

from assets.home import Home
from assets.scratch import scratch
from ml.errors import UserError

MODEL = "protoedit"
CHAMPION, CHALLENGER = "champion", "challenger"


@dataclass(frozen=True)
class Origin:
    """What a version's tags say of it."""

    made: Literal["trained", "checkpoint", "refreshed"]
    data_version: str  # the corpus that its prototypes are from
    trained_on: str  # the corpus that its weights learnt from
    parent: str = ""  # the version that it is a variant of
    home: str = ""


@dataclass(frozen=True)
class Version:
    number: int
    aliases: list[str]
    origin: Origin
    standing: dict[str, Any]  # its last scores, if it has any
    run: str | None
    source: str
    tags: dict[str, str]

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
        return f"models:/{MODEL}/{self.number}"


def versions() -> list[Version]:
    """Oldest first."""
    client = mlflow.MlflowClient()
    if not client.search_registered_models(f"name = '{MODEL}'"):
        return []
    aliases, found = client.get_registered_model(MODEL).aliases, []
    for each in mlflow.search_model_versions(filter_string=f"name = '{MODEL}'"):
        tags: dict[str, Any] = {
            key: value for key, value in each.tags.items() if key in Origin.__annotations__
        }
        if "made" not in tags:  # its run has the data version
            data = (
                client.get_run(each.run_id).data.tags.get("data_version", "") if each.run_id else ""
            )
            tags = {"made": "trained", "data_version": data, "trained_on": data}
        own = sorted(alias for alias, number in aliases.items() if str(number) == str(each.version))
        standing = json.loads(each.tags.get("standing", "{}"))
        found.append(
            Version(
                int(each.version),
                own,
                Origin(**tags),
                standing,
                each.run_id,
                str(each.source),
                each.tags,
            )
        )
    return sorted(found, key=lambda each: each.number)


def find(name: str) -> Version:
    """By number or by alias."""
    known, bare = versions(), re.sub(rf"^(models:/{MODEL}[/@]|@|v(?=\d))", "", name)
    for each in known:
        if bare in (str(each.number), *each.aliases):
            return each
    cure = "`protoedit models list` shows them." if known else "`protoedit run` registers one."
    raise UserError(f"The registry has no version {name!r} of {MODEL}. {cure}")


def files_in_use() -> dict[str, str]:
    """Where the files of every registered model's versions are, by name and number."""
    client = mlflow.MlflowClient()
    return {
        f"{each.name}/{each.version}": client.get_model_version_download_uri(
            each.name, each.version
        )
        for each in mlflow.search_model_versions()
    }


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


def mark_promoted(version: Version) -> None:
    mlflow.MlflowClient().set_model_version_tag(MODEL, str(version.number), "promoted", "true")


def save_standing(version: Version, standing: dict[str, Any]) -> None:
    mlflow.MlflowClient().set_model_version_tag(
        MODEL, str(version.number), "standing", json.dumps(standing)
    )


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
