"""The responder in MLflow's model registry."""

from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ParamSchema, ParamSpec

import ml
from assets.build import Facts
from ml.errors import UserError
from ml.systems import DEFAULT_SYSTEM

MODEL = "protoedit"
_NEEDED_TO_REPLY = (
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "regex",
    "rjieba",
    "safetensors",
    "torch",
)


def register(folder: Path) -> Facts:
    """Log a model folder in the active run, and register it.

    The first version is the champion. A later one is the challenger, and replaces nothing.
    """
    logged = mlflow.pyfunc.log_model(
        name="responder",
        python_model=str(Path(__file__).with_name("pyfunc.py")),
        artifacts={"model": str(folder)},
        code_paths=list(ml.__path__),
        pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _NEEDED_TO_REPLY],
        # No input schema: given several columns, MLflow's would silently take the first.
        signature=ModelSignature(
            params=ParamSchema([ParamSpec("system", "string", DEFAULT_SYSTEM)])
        ),
        input_example=["how are you?"],
    )
    client = mlflow.MlflowClient()
    known = client.search_registered_models(f"name = '{MODEL}'")
    aliases = client.get_registered_model(MODEL).aliases if known else {}
    if not known:
        client.create_registered_model(MODEL)
    created = client.create_model_version(
        MODEL, logged.model_uri, logged.run_id, model_id=logged.model_id
    )
    alias = "challenger" if "champion" in aliases else "champion"
    client.set_registered_model_alias(MODEL, alias, created.version)
    return {"registered": f"models:/{MODEL}/{created.version}", "alias": alias}


def download(uri: str, into: Path) -> Path:
    """The model folder inside a registered model."""
    try:
        root = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(into)))
    except MlflowException as error:
        raise UserError(
            f"MLflow cannot fetch {uri}: {error.message.rstrip('.')}. "
            f"Name a version or an alias, as in models:/{MODEL}@champion."
        ) from error
    return root / Model.load(root).flavors["python_function"]["artifacts"]["model"]["path"]
