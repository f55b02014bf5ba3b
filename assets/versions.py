"""Versions that keep trained weights: with new or fewer prototypes, or from another checkpoint."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from assets import registry
from assets.graph import Graph
from assets.home import Home
from assets.registration import register
from assets.registry import Origin, Version
from assets.scratch import scratch
from assets.store import Key, Output, version_of
from assets.tracking import NAMED_URI, mlflow_errors, open_run, use_mlflow
from assets.withholding import all_withheld
from ml.errors import UserError
from ml.model_folder import CHECKPOINTS, derive_model_folder, withholds
from ml.progress import log

RESPONDER = Key("responder")


def registered_as(responder: Output) -> Version | None:
    """None if it went to another store, or has been removed."""
    return next(
        (each for each in registry.versions() if each.run == responder.facts["mlflow_run"]), None
    )


@mlflow_errors()
def refresh(graph: Graph) -> Output | None:
    """Give the current prototypes to the champion, the challenger and the home's latest build.

    Each keeps its weights and its title. Returns the home's responder, if that was rebuilt.
    """
    if not (latest := graph.store.current(RESPONDER)):
        log.info("There are no weights to keep yet. `protoedit run` trains them.")
        return None
    use_mlflow(graph.home.path)
    index, data = graph.store.require("context_index"), graph.store.require("corpus").version
    own, prototypes = registered_as(latest), {"prototypes": index.folder}
    for each in registry.versions():
        rebuilt_below = each == own and graph.has_old_prototypes()
        if not each.titles or each.origin.data_version == data or rebuilt_below:
            continue
        if NAMED_URI and each.origin.home != graph.home.identity():
            log.warning(f"Version {each.number} is from another home, so it keeps its prototypes.")
            continue
        with registry.downloaded(each.uri, graph.home) as old, scratch(graph.home) as new:
            derive_model_folder(new, old, prototypes)
            _register_refreshed(graph, new, each, each.origin.trained_on)
    if not graph.has_old_prototypes():
        return None
    with graph.store.new_folder(RESPONDER) as folder:
        derive_model_folder(folder, latest.folder, prototypes)
        trained_on = own.origin.trained_on if own else latest.facts.get("trained_on", "")
        facts = _register_refreshed(graph, folder, own, trained_on)
        recipe = replace(
            latest.recipe, inputs=latest.recipe.inputs | {"context_index": index.version}
        )
        output = Output(folder, version_of(RESPONDER, recipe), recipe, facts, [])
        graph.store.publish(RESPONDER, output)
    return output


def _register_refreshed(
    graph: Graph, folder: Path, parent: Version | None, trained_on: str
) -> dict[str, Any]:
    data = graph.store.require("corpus").version
    origin = Origin("refreshed", data, trained_on, str(parent.number) if parent else "")
    with open_run(graph, "refresh", {}) as run:
        made = register(graph, folder, origin)
    log.info(
        f"registered {made.uri} with the new prototypes: {', '.join(made.aliases) or 'no alias'}"
    )
    return facts_of(made) | run


def within_lists(home: Home, version: Version) -> Version:
    """The version, or a new one that is the same without what the home has since withheld."""
    withheld = all_withheld(home)
    with registry.downloaded(version.uri, home) as old:
        if withholds(old, withheld):
            return version
        data = sha256(f"{version.origin.data_version}{withheld.version}".encode()).hexdigest()[:16]
        origin = replace(
            version.origin, made="refreshed", data_version=data, parent=str(version.number)
        )
        with home.writing(), scratch(home) as new, open_run(graph := Graph(home), "refresh", {}):
            derive_model_folder(new, old, {}, withheld)
            registry.mark_promoted(version)
            return register(graph, new, origin)


def facts_of(version: Version) -> dict[str, Any]:
    alias = ", ".join(version.aliases) or "none"
    return {"registered": version.uri, "alias": alias, "trained_on": version.origin.trained_on}


def checkpoints(graph: Graph, network: str) -> dict[int, float]:
    """The saved epochs of the home's editor or matcher, and each one's validation loss."""
    output = graph.store.require(network)
    losses = enumerate(output.facts.get("losses", ()), 1)
    return {n: loss for n, loss in losses if (output.folder / CHECKPOINTS / f"epoch-{n}").exists()}


def register_checkpoints(graph: Graph, epochs: dict[str, int]) -> Version:
    """The home's latest build, with these epochs' weights in place of the best."""
    latest, replaced = graph.store.require(RESPONDER), {}
    for network, epoch in epochs.items():
        output, saved = graph.store.require(network), checkpoints(graph, network)
        if output.version != latest.recipe.inputs[network]:
            raise UserError(
                f"The {network} is newer than the responder. Run `protoedit run responder`."
            )
        if epoch not in saved:
            listed = ", ".join(map(str, saved)) or "none"
            raise UserError(f"The {network} has no saved epoch {epoch}. It has {listed}.")
        replaced[network] = output.folder / CHECKPOINTS / f"epoch-{epoch}"
    tags = {f"{network}_epoch": str(epoch) for network, epoch in epochs.items()}
    with open_run(graph, "checkpoint", tags), scratch(graph.home) as folder:
        derive_model_folder(folder, latest.folder, replaced)
        own, data = registered_as(latest), graph.store.require("corpus").version
        origin = (
            own.origin if own else Origin("trained", data, latest.facts.get("trained_on", data))
        )
        parent = str(own.number) if own else ""
        made = replace(origin, made="checkpoint" if epochs else "trained", parent=parent, home="")
        return register(graph, folder, made)
