"""The registry: seeing versions, making them, and choosing the champion."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ml.errors import UserError
from ml.progress import log
from pipeline.commands import HomeOption, JsonOption, print_json
from pipeline.console import working

if TYPE_CHECKING:
    from assets.graph import Graph
    from assets.registry import Version

VersionArgument = Annotated[str, Argument(help="A number or an alias.")]
Epoch = Annotated[int | None, Option(metavar="EPOCH", help="Else the best.")]


@contextmanager
def _registry(home: Path | None) -> Iterator[None]:
    from assets.tracking import mlflow_errors, use_mlflow

    with mlflow_errors():
        use_mlflow(home)
        yield


def list_(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show each version's aliases, data version and validation scores.

    Example: protoedit models list --json
    """
    from assets import registry

    with _registry(home):
        found = {each.number: each for each in registry.versions()}
    rows = [_described(each, found) for each in found.values()]
    if as_json:
        print_json(rows)
    elif rows:
        from ml.report.markup import markdown_section
        from ml.report.tables import versions_table

        print(markdown_section(versions_table(rows)), end="")
    else:
        log.info("No version is registered yet. `protoedit run` registers one.")


def _described(version: "Version", found: dict[int, "Version"]) -> dict[str, Any]:
    """A refreshed version shows the scores of the nearest one with its weights, until compared."""
    scored = version
    while not scored.standing and scored.origin.made == "refreshed":
        if not (parent := found.get(int(scored.origin.parent or 0))):
            break
        scored = parent
    origin = asdict(version.origin) | {"parent": int(version.origin.parent or 0) or None}
    del origin["home"]
    standing = scored.standing | {"scored_version": scored.number} if scored.standing else {}
    return {
        "version": version.number,
        "aliases": version.aliases,
        **origin,
        "scores": {},
        **standing,
    }


def promote(version: VersionArgument, home: HomeOption = None) -> None:
    """Make a version the champion, which `serve` follows. An older one rolls it back.

    Example: protoedit models promote challenger
    """
    from assets import registration, registry
    from assets.home import Home
    from assets.versions import within_lists
    from pipeline.runner import finish_forgetting

    if opened := Home.find(home):
        finish_forgetting(opened)
    with _registry(home):
        named = registry.find(version)
        before = [each.number for each in registry.versions() if registry.CHAMPION in each.aliases]
        chosen = within_lists(opened, named) if opened else named
        registration.promote(opened, chosen)
    if chosen.number != named.number:
        log.info(f"Version {chosen.number} is {named.number} without what is blocked or forgotten.")
    undo = "".join(
        f" `protoedit models promote {n}` goes back." for n in before if n != chosen.number
    )
    log.info(f"Version {chosen.number} is the champion.{undo}")


def compare(version: VersionArgument = "challenger", home: HomeOption = None) -> None:
    """Score a version beside the champion, on validation pairs that neither has seen.

    Example: protoedit models compare 3
    """
    from assets import registry
    from assets.graph import Graph
    from assets.home import Home
    from pipeline.runner import finish_forgetting

    with (opened := finish_forgetting(Home.open(home))).writing(), _registry(home):
        _compare(Graph(opened), registry.find(version))
    list_(home)


def _compare(graph: "Graph", version: "Version") -> None:
    from assets.standings import score_beside_champion
    from assets.store import Key

    if graph.unbuilt([Key("corpus")]):
        raise UserError(
            f"The corpus is stale. Run `protoedit refresh`, then `models compare {version.number}`."
        )
    with working("scoring"):
        score_beside_champion(graph, version)


def checkpoints(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show the saved epochs of the home's editor and matcher, with their validation losses.

    Example: protoedit models checkpoints
    """
    from assets import versions
    from assets.graph import Graph
    from assets.home import Home

    graph = Graph(Home.open(home))
    saved = {network: versions.checkpoints(graph, network) for network in ("editor", "matcher")}
    if as_json:
        print_json(saved)
        return
    for network, losses in saved.items():
        best = graph.store.require(network).facts["best_loss"]
        for epoch, loss in losses.items():
            print(
                f"{network:9}epoch {epoch:<4}validation loss {loss:.3f}{'  best' * (loss == best)}"
            )
        if not losses:
            log.info(f"The {network} has no saved epochs. They are kept the next time it trains.")


def register(home: HomeOption = None, editor: Epoch = None, matcher: Epoch = None) -> None:
    """Register the home's latest build as the challenger, with chosen epochs' weights.

    Example: protoedit models register --editor 2
    """
    from assets.graph import Graph
    from assets.home import Home
    from assets.versions import register_checkpoints
    from pipeline.runner import finish_forgetting

    epochs = {name: n for name, n in (("editor", editor), ("matcher", matcher)) if n is not None}
    with (opened := finish_forgetting(Home.open(home))).writing(), _registry(home):
        with working("registering"):
            made = register_checkpoints(graph := Graph(opened), epochs)
        log.info(f"Registered {made.uri} as the {made.aliases[0]}.")
        try:
            _compare(graph, made)
        except UserError as error:
            log.warning(f"It is not scored yet. {error}")
    list_(home)
