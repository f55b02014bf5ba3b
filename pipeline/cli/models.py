"""The registry: seeing versions, making them, and choosing the champion."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from assets.build import Graph, Key
from assets.build.specs import TABLES
from assets.home import Home
from assets.home.feedback import shares
from ml.runtime import UserError, log
from pipeline.cli.options import HomeOption, JsonOption, print_json
from pipeline.console import working
from pipeline.run import finish_forgetting

if TYPE_CHECKING:
    from assets.registry.versions import Version

VersionArgument = Annotated[str, Argument(help="A number or an alias.")]
Epoch = Annotated[int | None, Option(metavar="EPOCH", help="Else the best.")]


@contextmanager
def _registry(home: Path | None) -> Iterator[None]:
    from assets.registry.runs import mlflow_errors, use_mlflow

    with mlflow_errors():
        use_mlflow(home)
        yield


def _own(name: str) -> Version:
    from assets.registry.versions import MODEL, find

    if (version := find(name)).model != MODEL:
        raise UserError(f"{name} is no version of {MODEL}. `protoedit models list` shows those.")
    return version


def list_(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show each version's aliases, data version, validation scores and feedback.

    Example: protoedit models list --json
    """
    from assets.registry import versions

    with _registry(home):
        known = versions.versions()
    rows = [_described(each, versions.scored_as(each, known)) for each in known]
    counts = opened.feedback.counts() if (opened := Home.find(home)) else {}
    for row in rows:
        own = counts.get(row["version"], Counter())
        row["feedback"] = {"replies": own.total() - own["unaided"], **shares(own)}
    if as_json:
        print_json(rows)
    elif rows:
        from ml.evaluation.report.markup import markdown_section
        from ml.evaluation.report.tables import versions_table

        print(markdown_section(versions_table(rows)), end="")
    else:
        log.info("No version is registered yet. `protoedit run` registers one.")


def _described(version: Version, scored: Version | None) -> dict[str, Any]:
    origin = asdict(version.origin) | {"parent": int(version.origin.parent or 0) or None}
    del origin["home"], origin["index"]
    standing = scored.standing | {"scored_version": scored.number} if scored else {}
    names = {"version": version.number, "aliases": version.aliases}
    return names | origin | {"scores": {}} | standing


def promote(version: VersionArgument, home: HomeOption = None) -> None:
    """Make a version the champion, which `serve` follows. An older one rolls it back.

    Example: protoedit models promote challenger
    """
    from assets.registry import champion, versions
    from assets.registry.variants import within_lists

    if opened := Home.find(home):
        finish_forgetting(opened)
    with _registry(home):
        named, before = _own(version), versions.look_up(versions.CHAMPION)
        chosen = within_lists(opened, named) if opened else named
        champion.promote(opened, chosen)
    if chosen.number != named.number:
        log.info(f"Version {chosen.number} is {named.number} with the home's lists as they are.")
    back = before.number if before else chosen.number
    undo = f" `protoedit models promote {back}` goes back." * (back != chosen.number)
    log.info(f"Version {chosen.number} is the champion.{undo}")


def compare(version: VersionArgument = "challenger", home: HomeOption = None) -> None:
    """Score a version beside the champion, on validation data that neither has seen.

    Example: protoedit models compare 3
    """
    with (opened := finish_forgetting(Home.open(home))).writing(), _registry(home):
        _compare(Graph(opened), _own(version))
    list_(home)


def _compare(graph: Graph, version: Version) -> None:
    from assets.registry.scores import score_beside_champion

    if graph.unbuilt(map(Key, TABLES)):
        raise UserError(
            f"The corpus is stale. Run `protoedit refresh`, then `models compare {version.number}`."
        )
    with working("scoring"):
        score_beside_champion(graph, version)


def checkpoints(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show the saved epochs of the home's editor and matcher, with their validation losses.

    Example: protoedit models checkpoints
    """
    from assets.registry import variants

    graph = Graph(Home.open(home))
    saved = {network: variants.checkpoints(graph, network) for network in ("editor", "matcher")}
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
    from assets.registry.variants import register_checkpoints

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
