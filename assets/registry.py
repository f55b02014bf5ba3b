"""The responder's versions in MLflow's model registry."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version as installed
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.types import ParamSchema, ParamSpec

import ml
from assets.graph import Graph
from ml.errors import UserError
from ml.model_folder import read_model_folder
from ml.progress import log
from ml.systems import default_system

MODEL = "protoedit"
CHAMPION, CHALLENGER = "champion", "challenger"
_NEEDED_TO_REPLY = (
    "numba",
    "numkong",
    "numpy",
    "pandas",
    "pyarrow",
    "regex",
    "rjieba",
    "safetensors",
    "torch",
)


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
        found.append(Version(int(each.version), own, Origin(**tags), standing, each.run_id))
    return sorted(found, key=lambda each: each.number)


def find(name: str) -> Version:
    """By number or by alias."""
    known, bare = versions(), re.sub(rf"^(models:/{MODEL}[/@]|@|v(?=\d))", "", name)
    for each in known:
        if bare in (str(each.number), *each.aliases):
            return each
    cure = "`protoedit models list` shows them." if known else "`protoedit run` registers one."
    raise UserError(f"The registry has no version {name!r} of {MODEL}. {cure}")


def register(graph: Graph, folder: Path, origin: Origin) -> Version:
    """Log a model folder in the active run, and register it."""
    params = [
        ParamSpec("system", "string", default_system(read_model_folder(folder)[0])),
        ParamSpec("min_confidence", "double", 0.0),
    ]
    logged = mlflow.pyfunc.log_model(
        name="responder",
        python_model=str(Path(__file__).with_name("pyfunc.py")),
        artifacts={"model": str(folder)},
        code_paths=list(ml.__path__),
        pip_requirements=[f"{name}=={installed(name).split('+')[0]}" for name in _NEEDED_TO_REPLY],
        # No input schema: given several columns, MLflow's would silently take the first.
        signature=ModelSignature(params=ParamSchema(params)),
        input_example=["how are you?"],
    )
    client = mlflow.MlflowClient()
    if not client.search_registered_models(f"name = '{MODEL}'"):
        client.create_registered_model(MODEL)
    tags = asdict(origin) | {"home": graph.home.identity()}
    number = client.create_model_version(
        MODEL, logged.model_uri, logged.run_id, tags, model_id=logged.model_id
    ).version
    for alias in _titles(origin, versions()):
        client.set_registered_model_alias(MODEL, alias, number)
    _drop_old_versions(graph, origin.made)
    return find(str(number))


def _titles(origin: Origin, known: Sequence[Version]) -> set[str]:
    """A refreshed version takes those that its parent holds now, so a promotion is never undone."""
    if not any(CHAMPION in each.aliases for each in known):
        return {CHAMPION}
    if origin.made != "refreshed":
        return {CHALLENGER}
    return {title for each in known if str(each.number) == origin.parent for title in each.titles}


def _drop_old_versions(graph: Graph, made: str) -> None:
    """Only this home's, and never one that has an alias or that a person once promoted."""
    client, keep = mlflow.MlflowClient(), graph.settings.registry.keep
    home = graph.home.identity()
    alike = [each for each in versions() if (each.origin.made, each.origin.home) == (made, home)]
    for each in alike[:-keep]:
        stored = client.get_model_version(MODEL, str(each.number))
        if not (each.aliases or "promoted" in stored.tags):
            log.info(f"removing version {each.number}: registry.keep is {keep}")
            delete(each)


def delete(version: Version) -> None:
    """With its files."""
    client, number = mlflow.MlflowClient(), str(version.number)
    source = str(client.get_model_version(MODEL, number).source)
    model = client.get_logged_model(source.removeprefix("models:/"))
    client.delete_model_version(MODEL, number)
    get_artifact_repository(model.artifact_location).delete_artifacts()
    client.delete_logged_model(model.model_id)


def promote(version: Version) -> None:
    client, number = mlflow.MlflowClient(), str(version.number)
    client.set_model_version_tag(MODEL, number, "promoted", "true")
    client.set_registered_model_alias(MODEL, CHAMPION, number)
    if CHALLENGER in version.aliases:
        client.delete_registered_model_alias(MODEL, CHALLENGER)


def save_standing(version: Version, standing: dict[str, Any]) -> None:
    mlflow.MlflowClient().set_model_version_tag(
        MODEL, str(version.number), "standing", json.dumps(standing)
    )


@contextmanager
def downloaded(uri: str) -> Iterator[Path]:
    """The model folder inside a registered model. A `Responder` loaded from it outlives it."""
    with TemporaryDirectory() as into:
        try:
            root = Path(mlflow.artifacts.download_artifacts(uri, dst_path=into))
        except MlflowException as error:
            raise UserError(
                f"MLflow cannot fetch {uri}: {error.message.rstrip('.')}. "
                f"Name a version or an alias, as in models:/{MODEL}@champion."
            ) from error
        yield root / Model.load(root).flavors["python_function"]["artifacts"]["model"]["path"]
