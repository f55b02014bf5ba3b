"""An asset for each of a model's parts, and the responder that is registered from them."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import mlflow

from assets.build import Key
from assets.build.context import Build, folders_of
from assets.build.graph import WITH_LISTS
from assets.build.specs import ASSETS, PART_NAMES
from assets.build.store import content_version
from assets.defs import checks
from assets.defs.data import spark_of
from assets.defs.factory import define, stored_asset
from assets.home.approved import approved_in, warn_of_withheld
from assets.home.lists import withheld
from assets.registry.registration import register
from assets.registry.runs import params_of
from assets.registry.scores import score_beside_champion
from assets.registry.variants import facts_of, left_out_parts
from assets.registry.versions import Origin, registered_as
from assets.step import Step
from ml.manifest import Manifest
from ml.model_folder import write_model_folder
from ml.parts import PARTS, Facts, PartBuild
from ml.plus.skeletons import WITHHELD
from ml.runtime import TooLittle, UserError, digest, digest_of, log
from ml.systems import SYSTEMS, systems_with
from spark_jobs.session import stop_spark
from spark_jobs.spreading import spread

_GROUPS = {None: "models", "--all": "baselines", "--ablations": "ablations"}


def _part(build: Build) -> Facts:
    name, (blocked, forgotten) = PART_NAMES[build.key], withheld(build.graph.home, build.settings)
    part = PartBuild(
        name, build.folder, folders_of(build.inputs), build.settings, blocked | forgotten
    )
    if "approved_answers" in ASSETS[build.key.asset].sources:
        part.approved = approved_in(build.graph.home)
    if name == "approved":
        warn_of_withheld(build.graph.home)
    if before := build.graph.output(build.key):
        part.earlier = {name: before.folder}
    if not PARTS[name].trained:
        part.spread = partial(spread, partial(spark_of, build))
        return part.run()
    stop_spark()  # training can use its memory
    part.record, part.unfinished = mlflow.log_metrics, build.unfinished
    facts = part.run()
    mlflow.log_artifacts(str(build.folder))
    return facts


def _with_lists(folder: Path) -> str:
    """The lists that it carries stand apart, since nothing is trained on them."""
    return f"{content_version(folder, but=WITHHELD)}{WITH_LISTS}{digest(folder / WITHHELD)}"


for asset, row in {key.asset: PARTS[name] for key, name in PART_NAMES.items()}.items():
    own = [getattr(checks, row.check)] if row.check else []
    version = _with_lists if asset == "skeletons" else content_version
    step = Step(_part, own, tracked=row.trained, version=version)
    group = _GROUPS[row.on_request] if row.trained else "indexes"
    define(asset, row.about, group, ("pytorch",) * row.trained, step)


@stored_asset("models", "mlflow", tracked=True)
def responder(build: Build) -> Facts:
    """The model folder, weights plus prototypes, registered in MLflow as `protoedit`."""
    graph, data = build.graph, build.graph.data_version
    left_out = left_out_parts(graph, graph.inputs(build.key))
    manifest = replace(Manifest.of(build.settings), left_out=left_out)
    if not (SYSTEMS[manifest.system].confident or manifest.system in systems_with(build.parts)):
        raise UserError(
            f"replies.system is {manifest.system}, whose parts are not built. "
            "Try `protoedit run --all`, or name another."
        )
    write_model_folder(build.folder, build.parts, manifest)
    origin = Origin("trained", data, data, index=digest_of(graph.prototypes))
    made = register(graph, build.folder, origin)
    return facts_of(made) | {"settings": {k: str(v) for k, v in params_of(build.settings).items()}}


@stored_asset("models", "mlflow", tracked=True)
def standings(build: Build) -> Facts:
    """The responder's scores beside the champion's, on pairs that neither has seen."""
    try:
        if not (version := registered_as(build.inputs[Key("responder")])):
            raise UserError("It is not in this MLflow store. `protoedit models register` adds it.")
        found = score_beside_champion(build.graph, version)
    except TooLittle:
        raise
    except UserError as error:  # nothing that was built is the worse for it
        log.warning(f"The responder is not scored beside the champion. {error}")
        return {"not_scored": str(error)}
    return {"versions": {str(number): standing for number, standing in found.items()}}
