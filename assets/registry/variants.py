"""Versions that keep trained weights: with new or fewer prototypes, or from another checkpoint."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import mlflow

from assets.build import Graph
from assets.build.specs import PART_NAMES, key_of
from assets.build.store import Key, Output, content_version
from assets.home import NAMED_URI, Home, all_withheld
from assets.home.approved import approved_in
from assets.home.scratch import scratch
from assets.registry import versions
from assets.registry.registration import register
from assets.registry.runs import mlflow_errors, open_run, use_mlflow
from assets.registry.versions import Origin, Version, registered_as
from ml.data.approved import Approved
from ml.model_folder import carries, derive_model_folder, read_model_folder, stored_withheld
from ml.parts import CHECKPOINTS, WITH_TEXT, Facts
from ml.runtime import UserError, digest_of, log
from ml.text.phrases import Phrases

RESPONDER = Key("responder")


def left_out_parts(graph: Graph, keys: Iterable[Key]) -> dict[str, str]:
    """Those that there was too little data for, each with the reason."""
    return {PART_NAMES[key]: why for key in keys if (why := graph.left_out(key))}


def _lists_of(home: Home) -> tuple[Phrases, Approved]:
    return all_withheld(home), approved_in(home)


@contextmanager
def _variant_run(
    graph: Graph, name: str, parent: Version | None, tags: dict[str, str]
) -> Iterator[Facts]:
    """It has the settings that the weights were trained with, whatever the home's are now."""
    if parent and parent.run:
        first = versions.lineage(parent, versions.versions())[-1]
        params = mlflow.get_run(first.run or parent.run).data.params
    else:
        latest = graph.store.require(RESPONDER)
        params = latest.facts.get("settings", latest.recipe.settings)
    with open_run(graph, name, tags, params) as run:
        yield run


def _register_refreshed(
    graph: Graph, folder: Path, parent: Version | None, origin: Origin
) -> tuple[Version, Facts]:
    """Until it is compared, it shows the scores of the nearest version with its weights."""
    scored = parent and versions.scored_as(parent, versions.versions())
    origin = replace(origin, made="refreshed", parent=str(parent.number) if parent else "")
    tags = {"scored_version": str(scored.number)} if scored else {}
    with _variant_run(graph, "refresh", parent, tags) as run:
        mlflow.log_metrics(scored.standing["scores"] if scored else {})
        return register(graph, folder, origin), run


@mlflow_errors()
def refresh(graph: Graph) -> None:
    """Give the current prototypes to the champion, the challenger and the home's latest build.

    Each keeps its weights and its title.
    """
    if not (latest := graph.output(RESPONDER)):
        log.info("There are no weights to keep yet. `protoedit run` trains them.")
        return
    use_mlflow(graph.home.path)
    index, left_out = digest_of(graph.prototypes), left_out_parts(graph, map(key_of, WITH_TEXT))
    texts = {n: graph.store.require(key_of(n)).folder for n in WITH_TEXT if n not in left_out}
    own, is_old = registered_as(latest), graph.has_old_prototypes()

    def derive(new: Path, old: Path, parent: Version | None) -> Facts:
        derive_model_folder(new, old, texts, *_lists_of(graph.home), left_out)
        trained_on = parent.origin.trained_on if parent else latest.facts.get("trained_on", "")
        origin = Origin("refreshed", graph.data_version, trained_on, index=index)
        made, run = _register_refreshed(graph, new, parent, origin)
        log.info(f"registered {made.uri} with the new prototypes: {facts_of(made)['alias']}")
        return facts_of(made) | run

    for each in versions.versions():
        if not each.titles or each.origin.index == index or each == own:
            continue
        if NAMED_URI and each.origin.home != graph.home.identity():
            log.warning(f"Version {each.number} is from another home, so it keeps its prototypes.")
            continue
        with versions.downloaded(each.uri, graph.home) as old, scratch(graph.home) as new:
            derive(new, old, each)
    if is_old:
        with graph.store.new_folder(RESPONDER) as folder:
            facts = latest.facts | derive(folder, latest.folder, own)
            recipe = replace(latest.recipe, inputs=latest.recipe.inputs | graph.prototypes)
            graph.store.publish(
                RESPONDER, Output(folder, content_version(folder), recipe, facts, [])
            )


def within_lists(home: Home, version: Version) -> Version:
    """The version, or a new one that is the same with the home's lists as they are now."""
    withheld, approved = _lists_of(home)
    with versions.downloaded(version.uri, home) as old:
        if carries(old, withheld, approved):
            return version
        data = version.origin.data_version
        if not withheld <= stored_withheld(*read_model_folder(old)):
            data = digest_of([data, withheld.version])
        with home.writing(), scratch(home) as new:
            derive_model_folder(new, old, {}, withheld, approved)
            versions.set_tag(version, "promoted", "true")
            origin = replace(version.origin, data_version=data, index="")
            return _register_refreshed(Graph(home), new, version, origin)[0]


def facts_of(version: Version) -> Facts:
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
    own, data = registered_as(latest), graph.data_version
    index = digest_of({asset: latest.recipe.inputs.get(asset) for asset in graph.prototypes})
    trained_on = latest.facts.get("trained_on", data)
    origin = replace(
        own.origin if own else Origin("trained", data, trained_on, index=index),
        made="checkpoint" if epochs else "trained",
        parent=str(own.number) if own else "",
        home="",
    )
    with _variant_run(graph, "checkpoint", own, tags), scratch(graph.home) as folder:
        derive_model_folder(folder, latest.folder, replaced)
        return register(graph, folder, origin)
