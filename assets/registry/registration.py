"""A model folder into the registry, and old versions out."""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version as installed
from pathlib import Path

import mlflow
from mlflow.models import ModelSignature
from mlflow.models.model import ModelInfo
from mlflow.types import ParamSchema, ParamSpec

import ml
from assets.build import Graph
from assets.home import MODEL, Home
from assets.home.scratch import scratch, temporary_files_in
from assets.registry import versions
from assets.registry.champion import note_champion, note_promotions
from assets.registry.versions import CHALLENGER, CHAMPION, Origin, Version
from ml.lm.writer import LIBRARIES
from ml.model_folder import read_model_folder
from ml.runtime import log
from ml.systems import LM

LOGGED_AS = "responder"
_NEEDED_TO_REPLY = (
    "faiss-cpu filelock icu4py numba numkong numpy onnxruntime pandas pyarrow regex rjieba "
    "safetensors tokenizers torch wordfreq"
)
_NEEDED_TO_WRITE = (*LIBRARIES, "onnx", "scipy", "transformers")


def register(graph: Graph, folder: Path, origin: Origin) -> Version:
    """Log a model folder in the active run, and register it."""
    logged, client = _logged(graph.home, folder, origin), mlflow.MlflowClient()
    if not client.search_registered_models(f"name = '{MODEL}'"):
        client.create_registered_model(MODEL)
    note_promotions(graph.home, known := versions.versions())
    titles = _titles(origin, known)
    tags = asdict(origin) | {
        "home": origin.home or graph.home.identity(),
        "titles": " ".join(titles),
    }
    number = client.create_model_version(
        MODEL, logged.model_uri, logged.run_id, tags, model_id=logged.model_id
    ).version
    for alias in titles:
        client.set_registered_model_alias(MODEL, alias, number)
    note_champion(graph.home)
    _drop_old_versions(graph, origin.made)
    return versions.find(str(number))


def _logged(home: Home, folder: Path, origin: Origin) -> ModelInfo:
    system = read_model_folder(folder)[1].system
    params = [ParamSpec("system", "string", system), ParamSpec("min_confidence", "double", 0.0)]
    needed = [*_NEEDED_TO_REPLY.split(), *(_NEEDED_TO_WRITE if system == LM else ())]
    with scratch(home) as place, temporary_files_in(place), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        # MLflow would copy a read-only install's permissions, and then fail to remove its copies.
        package = Path(ml.__path__[0])
        for file in (each for each in package.rglob("*.*") if "__pycache__" not in each.parts):
            (copy := place / "ml" / file.relative_to(package)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(file, copy)
        program = shutil.copyfile(Path(__file__).with_name("pyfunc.py"), place / "pyfunc.py")
        return mlflow.pyfunc.log_model(
            name=LOGGED_AS,
            python_model=str(program),
            artifacts={"model": folder.as_uri()},
            code_paths=[str(place / "ml")],
            pip_requirements=[f"{name}=={installed(name).split('+')[0]}" for name in needed],
            # No input schema: given several columns, MLflow's would silently take the first.
            signature=ModelSignature(params=ParamSchema(params)),
            # MLflow loads a model to try its example, and a refresh would wait for that.
            input_example=None if origin.made == "refreshed" else ["how are you?"],
            tags={"home": home.identity()},
        )


def _titles(origin: Origin, known: Sequence[Version]) -> set[str]:
    """A refreshed version takes those that its parent holds now, so a promotion is never undone."""
    if not any(CHAMPION in each.aliases for each in known):
        return {CHAMPION}
    if origin.made != "refreshed":
        return {CHALLENGER}
    return {title for each in known if str(each.number) == origin.parent for title in each.titles}


def _drop_old_versions(graph: Graph, made: str) -> None:
    """Only this home's, and never one with an alias or a copy, or that a person once promoted."""
    keep, own = graph.settings.registry.keep, (made, graph.home.identity())
    alike = [
        each
        for each in versions.versions()
        if (each.origin.made, each.origin.home) == own and not each.is_copy
    ]
    for each in alike[:-keep]:
        if not (each.aliases or each.was_promoted or versions.copies_of(each)):
            log.info(f"removing version {each.number}: registry.keep is {keep}")
            versions.delete(each)
