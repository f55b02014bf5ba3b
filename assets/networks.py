"""The trained networks, and the responder that is registered from them."""

import mlflow
import pyarrow.parquet as pq

from assets.build import Build, Facts
from assets.checks import perplexity_has_fallen
from assets.registry import register
from assets.stored_asset import stored_asset
from ml.model_folder import write_model_folder
from ml.training.encoded import EncodedCorpus
from ml.training.recipes import train_editor, train_matcher
from spark_jobs.session import stop_spark


@stored_asset("models", perplexity_has_fallen, tracked=True, kinds={"pytorch"})
def editor(build: Build) -> Facts:
    """The network that edits a prototype's response to fit a new context."""
    stop_spark()
    encoded = EncodedCorpus.load(build.input("vocabulary"))
    quadruples = pq.read_table(build.input("quadruples"), columns=["row", "prototype_row"])
    settings = build.settings.model, build.settings.training
    facts = train_editor(
        build.corpus, encoded, quadruples, *settings, build.folder, mlflow.log_metrics
    )
    mlflow.log_artifacts(str(build.folder))
    return facts


@stored_asset("models", tracked=True, kinds={"pytorch"})
def matcher(build: Build) -> Facts:
    """The dual LSTM that scores how well a response suits a context."""
    stop_spark()
    encoded = EncodedCorpus.load(build.input("vocabulary"))
    settings = build.settings.model, build.settings.training
    facts = train_matcher(build.corpus, encoded, *settings, build.folder, mlflow.log_metrics)
    mlflow.log_artifacts(str(build.folder))
    return facts


@stored_asset("models", tracked=True, kinds={"mlflow"})
def responder(build: Build) -> Facts:
    """The model folder, weights plus prototypes, registered in MLflow as `protoedit`."""
    write_model_folder(build.folder, build.model_parts(), build.settings.decoding)
    return register(build.folder)
