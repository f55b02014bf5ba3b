"""The `protoedit` command. Commands import what they need as they run, so that help is quick."""

import re
import sys
from io import TextIOWrapper
from traceback import format_exception
from typing import cast

import typer

from ml.errors import UserError
from pipeline.commands import (
    answering,
    building,
    demo,
    files,
    forgetting,
    models,
    rating,
    results,
    servers,
)
from pipeline.console import err, show_progress

# Each library has an error of its own for it. The last is numpy's.
_NO_ROOM = re.compile(r"No space left|quota exceeded|File too large|disk is full|\d requested and ")

app = typer.Typer(
    help="Answer a message by finding a similar past exchange and editing its reply to fit.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    files.init,
    files.inspect,
    files.add,
    building.run,
    building.refresh,
    building.backfill,
    building.status,
    forgetting.forget,
    results.export,
    answering.reply,
    answering.search,
    results.report,
    results.score,
    servers.ui,
    servers.serve,
):
    app.command(cls=files.Reading if command in (files.inspect, files.add) else None)(command)

rate = typer.Typer(
    help="Have people rate replies.\n\nExample: protoedit rate export sheets", no_args_is_help=True
)
rate.command()(rating.export)
rate.command("import")(rating.import_)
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
    except Exception as error:
        if not isinstance(error, UserError) and _NO_ROOM.search("".join(format_exception(error))):
            message = "A file cannot be written: the disk is full. Free space, and run this again."
        elif isinstance(error, UserError | OSError):
            message = str(error)
        else:
            raise
        err.print(f"error: {message}", style="red")
        sys.exit(1)
