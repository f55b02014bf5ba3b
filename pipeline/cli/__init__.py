"""The `protoedit` command. Commands import what they need as they run, so that help is quick."""

import errno
import sys
from io import TextIOWrapper
from typing import cast

import typer

from ml.runtime import UserError
from pipeline.cli import (
    approved,
    builds,
    demo,
    files,
    gaps,
    models,
    privacy,
    ratings,
    replay,
    replies,
    results,
    servers,
)
from pipeline.console import err, show_progress

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FULL = "A file cannot be written: the disk is full. Free space, and run this again."
_PARTIAL = (
    "This needs {}, which is not installed. A serving install only answers from a model folder, "
    "as in `protoedit serve --model FOLDER`. The README says how to install all of protoedit."
)

app = typer.Typer(
    help="Answer a message by finding a similar past exchange and editing its reply to fit.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(demo.demo, files.init, files.inspect, files.add, approved.approve),
    *(builds.run, builds.refresh, builds.backfill, builds.status, privacy.forget, results.export),
    *(replies.reply, replies.search, replay.replay, gaps.gaps, results.report, results.score),
    *(servers.ui, servers.serve),
):
    reads = command in (files.inspect, files.add, replay.replay, gaps.gaps)
    app.command(cls=files.Reading if reads else None)(command)

rate = typer.Typer(
    help="Have people rate replies.\n\nExample: protoedit rate export sheets", no_args_is_help=True
)
rate.command()(ratings.export)
rate.command("import")(ratings.import_)
app.add_typer(rate, name="rate")

registry = typer.Typer(
    help="The registered versions.\n\nExample: protoedit models list", no_args_is_help=True
)
registry.command("list")(models.list_)
for verb in (models.promote, models.compare, models.checkpoints, models.register):
    registry.command()(verb)
app.add_typer(registry, name="models")


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # whatever the locale
    show_progress()
    try:
        app()
    except (UserError, OSError) as error:
        full = getattr(error, "errno", 0) in _NO_ROOM
        err.print(f"error: {_FULL if full else error}", style="red")
        sys.exit(1)
    except ModuleNotFoundError as error:
        err.print(f"error: {_PARTIAL.format(error.name)}", style="red")
        sys.exit(1)
