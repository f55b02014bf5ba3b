"""The `protoedit` command. Commands import what they need as they run, so that help is quick."""

import sys
from io import TextIOWrapper
from typing import cast

import typer

from ml.errors import UserError
from pipeline.commands import answering, building, demo, files, rating, results
from pipeline.console import err, show_progress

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
    building.status,
    results.export,
    answering.reply,
    answering.search,
    results.report,
    results.score,
):
    app.command()(command)

rate = typer.Typer(
    help="Have people rate replies.\n\nExample: protoedit rate export sheets", no_args_is_help=True
)
rate.command()(rating.export)
rate.command("import")(rating.import_)
app.add_typer(rate, name="rate")


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # whatever the locale
    show_progress()
    try:
        app()
    except (UserError, OSError) as error:
        err.print(f"error: {error}", style="red")
        sys.exit(1)
