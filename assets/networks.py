"""The trained networks, and the responder that is registered from them."""

from collections.abc import Iterator
from contextlib import contextmanager

import mlflow
import pyarrow as pa
import pyarrow.parquet as pq

from assets.build import Build, Facts, model_parts
from assets.checks import perplexity_has_fallen
from assets.registration import register
from assets.registry import Origin
from assets.specs import quadruples_of
from assets.standings import score_beside_champion
from assets.store import Key
from assets.stored_asset import stored_asset
from assets.versions import facts_of, registered_as
from ml.errors import UserError
from ml.model_folder import write_model_folder
from ml.plus.vectors import build_vectors
from ml.progress import log
from ml.training.calibration import calibrate
from ml.training.encoded import EncodedCorpus
from ml.training.recipes import Training
from spark_jobs.session import stop_spark


@contextmanager
def _training(build: Build) -> Iterator[Training]:
    stop_spark()
    encoded = EncodedCorpus.load(build.input("vocabulary"))
    settings = build.settings.model, build.settings.training
    yield Training(
        build.key.name,
        build.corpus,
        encoded,
        *settings,
        build.folder,
        mlflow.log_metrics,
        build.unfinished,
    )
    mlflow.log_artifacts(str(build.folder))


def _quadruples(build: Build) -> pa.Table:
    return pq.read_table(build.input(quadruples_of(build.key)), columns=["row", "prototype_row"])


@stored_asset("models", perplexity_has_fallen, tracked=True, kinds={"pytorch"})
def editor(build: Build) -> Facts:
    """The network that edits a prototype's response to fit a new context."""
    with _training(build) as training:
        return training.editor(_quadruples(build))


@stored_asset("models", tracked=True, kinds={"pytorch"})
def matcher(build: Build) -> Facts:
    """The dual LSTM that scores how well a response suits a context."""
    with _training(build) as training:
        return training.matcher()


@stored_asset("models", tracked=True, kinds={"pytorch"})
def selector(build: Build) -> Facts:
    """The dual encoder with which edit-plus finds a message's neighbours, and scores replies."""
    with _training(build) as training:
        return training.selector()


@stored_asset("models", tracked=True, kinds={"pytorch"})
def joiner(build: Build) -> Facts:
    """The dual encoder with which edit-plus checks that a new opening suits its prototype."""
    with _training(build) as training:
        return training.joiner()


@stored_asset("models", kinds={"pytorch"})
def vector_index(build: Build) -> Facts:
    """The selector's vector for each training pair."""
    device = build.settings.training.device
    return {"pairs": build_vectors(model_parts(build.inputs), build.folder, on=device)}


@stored_asset("models", tracked=True, kinds={"pytorch"})
def calibration(build: Build) -> Facts:
    """From the scores of edit-plus to confidences, fitted on validation pairs."""
    most, device = build.settings.evaluation.contexts, build.settings.training.device
    return calibrate(model_parts(build.inputs), build.corpus, build.folder, most, device)


@stored_asset("baselines", perplexity_has_fallen, tracked=True, kinds={"pytorch"})
def s2sa(build: Build) -> Facts:
    """Sequence to sequence with attention, from a context to its response."""
    with _training(build) as training:
        return training.baseline()


@stored_asset("baselines", perplexity_has_fallen, tracked=True, kinds={"pytorch"})
def reverse(build: Build) -> Facts:
    """The same from a response to its context, with which s2sa-mmi reranks."""
    with _training(build) as training:
        return training.baseline()


@stored_asset("baselines", perplexity_has_fallen, tracked=True, kinds={"pytorch"})
def cvae(build: Build) -> Facts:
    """The conditional variational autoencoder."""
    with _training(build) as training:
        return training.baseline()


@stored_asset("ablations", perplexity_has_fallen, tracked=True, kinds={"pytorch"})
def ablations(build: Build) -> Facts:
    """An editor that lacks one part of the method. It is scored, and never registered."""
    with _training(build) as training:
        return training.editor(_quadruples(build))


@stored_asset("models", tracked=True, kinds={"mlflow"})
def responder(build: Build) -> Facts:
    """The model folder, weights plus prototypes, registered in MLflow as `protoedit`."""
    write_model_folder(build.folder, model_parts(build.inputs), build.settings.decoding)
    data = build.graph.store.require("corpus").version
    return facts_of(register(build.graph, build.folder, Origin("trained", data, data)))


@stored_asset("models", tracked=True, kinds={"mlflow"})
def standings(build: Build) -> Facts:
    """The responder's scores beside the champion's, on pairs that neither has seen."""
    try:
        if not (version := registered_as(build.inputs[Key("responder")])):
            raise UserError("It is not in this MLflow store. `protoedit models register` adds it.")
        found = score_beside_champion(build.graph, version)
    except UserError as error:  # nothing that was built is the worse for it
        log.warning(f"The responder is not scored beside the champion. {error}")
        return {"not_scored": str(error)}
    return {"versions": {str(number): standing for number, standing in found.items()}}
