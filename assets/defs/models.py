"""An asset for each of a model's parts, and the responder that is registered from them."""

import mlflow

from assets.build import Key
from assets.build.context import Build, folders_of
from assets.build.specs import PART_NAMES
from assets.defs import checks
from assets.defs.factory import define, stored_asset
from assets.home.lists import withheld
from assets.registry.registration import register
from assets.registry.runs import params_of
from assets.registry.scores import score_beside_champion
from assets.registry.variants import facts_of
from assets.registry.versions import Origin, registered_as
from assets.step import Step
from ml.model_folder import write_model_folder
from ml.parts import PARTS, Facts, PartBuild
from ml.runtime import UserError, log
from spark_jobs.session import stop_spark

_GROUPS = {None: "models", "--all": "baselines", "--ablations": "ablations"}


def _part(build: Build) -> Facts:
    name, (blocked, forgotten) = PART_NAMES[build.key], withheld(build.graph.home, build.settings)
    part = PartBuild(
        name, build.folder, folders_of(build.inputs), build.settings, blocked | forgotten
    )
    if not PARTS[name].trained:
        return part.run()
    stop_spark()  # training can use its memory
    part.record, part.unfinished = mlflow.log_metrics, build.unfinished
    facts = part.run()
    mlflow.log_artifacts(str(build.folder))
    return facts


for asset, row in {key.asset: PARTS[name] for key, name in PART_NAMES.items()}.items():
    step = Step(_part, [getattr(checks, row.check)] if row.check else [], tracked=row.trained)
    group = _GROUPS[row.on_request] if row.trained else "indexes"
    define(asset, row.about, group, ("pytorch",) * row.trained, step)


@stored_asset("models", "mlflow", tracked=True)
def responder(build: Build) -> Facts:
    """The model folder, weights plus prototypes, registered in MLflow as `protoedit`."""
    write_model_folder(build.folder, build.parts, build.settings.decoding)
    data, index = build.graph.store.require("corpus"), build.inputs[Key("context_index")]
    origin = Origin("trained", data.version, data.version, index=index.version)
    made = register(build.graph, build.folder, origin)
    return facts_of(made) | {"settings": {k: str(v) for k, v in params_of(build.settings).items()}}


@stored_asset("models", "mlflow", tracked=True)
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
