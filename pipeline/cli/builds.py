"""Building assets, and seeing which need it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from assets.build import ASSETS, Graph, backfills
from assets.build.graph import Status
from assets.build.specs import parse_key
from assets.home import Home, Request
from ml.runtime import UserError, log
from pipeline import run as runner
from pipeline.cli.options import HomeOption, JsonOption, SetOption, print_json
from pipeline.console import out

_COLOURS = {"fresh": "green", "stale": "yellow", "missing": "red"}
# Each may be a folder.
_MODELS = (
    "evaluation.encoder",
    "lm.model",
    "replies.encoder",
    "replies.recognizer",
)


def save_overrides(home: Home, overrides: list[str]) -> None:
    changes = {}
    for override in overrides:
        key, equals, value = map(str.strip, override.partition("="))
        if not equals:
            raise UserError(f"--set {override} has no value. Write it as --set key=value.")
        if key in ("evaluation.vectors", "cleaning.blocklist") and value:
            if not (file := Path(value).expanduser().resolve()).is_file():
                raise UserError(f"There is no file {value}. Check the path of {key}.")
            value = str(file.relative_to(home.path) if file.is_relative_to(home.path) else file)
        if key in _MODELS and value and Path(value).expanduser().is_dir():
            value = str(Path(value).expanduser().resolve())
        changes[key] = value
    home.override(changes)


def run(
    assets: Annotated[
        list[str] | None,
        Argument(help="Names, or partitions as in 'replies[cvae]'. Else the pipeline."),
    ] = None,
    home: HomeOption = None,
    everything: Annotated[
        bool, Option("--all", help="The whole pipeline, and the three baselines.")
    ] = False,
    ablations: Annotated[
        bool, Option("--ablations", help="Train and score the four ablated editors too.")
    ] = False,
    overrides: SetOption = None,
) -> None:
    """Build what is stale or missing, upstream assets included.

    Example: protoedit run editor --set training.minutes=30
    """
    opened = Home.open(home)
    for asset in assets or ():  # a mistyped name is refused before a setting is saved
        parse_key(asset)
    if overrides:
        save_overrides(opened, overrides)
    flags = ["--all"] * everything + ["--ablations"] * ablations
    runner.run(runner.finish_forgetting(opened), assets or (), flags)


def refresh(home: HomeOption = None) -> None:
    """Bring changed crawl files into the replies, with the same weights and no training.

    Example: protoedit refresh
    """
    runner.refresh(runner.finish_forgetting(Home.open(home)))


def backfill(
    asset: Annotated[
        str, Argument(help="cleaned_pairs for files, replies for systems, or ablations.")
    ] = "cleaned_pairs",
    home: HomeOption = None,
    first: Annotated[
        str | None, Option("--from", metavar="NAME", help="The first of a range.")
    ] = None,
    last: Annotated[
        str | None, Option("--to", metavar="NAME", help="Its last, or how that starts.")
    ] = None,
    patterns: Annotated[
        list[str] | None, Option("--pattern", metavar="GLOB", help="Or a name. Repeatable.")
    ] = None,
    missing: Annotated[bool, Option("--missing", help="Only those never built.")] = False,
    failed: Annotated[bool, Option("--failed", help="Only those whose last build failed.")] = False,
) -> None:
    """Rebuild chosen partitions, stale or not. One that fails stops no other.

    Example: protoedit backfill cleaned_pairs --from 2024-03 --to 2024-05
    """
    graph = Graph(runner.finish_forgetting(Home.open(home)))
    keys = backfills.named(graph, asset, first, last, patterns or ())
    if missing or failed:
        keys = backfills.wanting(graph, keys, missing, failed)
    if keys:
        runner.run(graph.home, [*map(str, keys)], rebuild=True)
    else:
        log.info("No partition needs it.")


def status(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show whether each asset is fresh, stale or missing, and why.

    Example: protoedit status --json
    """
    graph = Graph(Home.open(home))
    statuses = {asset: graph.asset_status(asset) for asset in ASSETS}
    if Request.unfinished(graph.home):
        why = "it was interrupted, and is unfinished; the next command that writes finishes it"
        busy = graph.home.is_being_written()
        statuses["forget"] = Status(
            "stale", "it is unfinished, and the home is being written to" if busy else why
        )
    if as_json:
        print_json(
            {asset: {"status": state, "why": why} for asset, (state, why) in statuses.items()}
        )
        return
    for asset, (state, why) in statuses.items():
        out.print(f"{asset:20}{state:9}{why}", style=_COLOURS[state])
