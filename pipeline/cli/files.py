"""Making a home, and bringing files to it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from assets.build import Graph
from assets.home import Home
from assets.home.crawl import add_files
from assets.home.folder import home_path
from ml.runtime import log
from ml.settings import ModelSettings
from pipeline.cli.approved import add_approved
from pipeline.cli.options import HomeOption, JsonOption, PresetOption, print_json
from pipeline.console import out, working
from pipeline.run import finish_forgetting
from spark_jobs.settings import ReadOptions

Files = Annotated[list[Path], Argument(help="Files, folders or patterns; plain or compressed.")]
Role = Annotated[str | None, Option(metavar="NAME", help="Keep only this speaker's replies.")]
FormatOption = Annotated[
    str | None, Option("--format", metavar="NAME", help="Else the content decides.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Else UTF-8.")]
Column = Annotated[str | None, Option(metavar="NAME", help="If it has an unusual name.")]
OptionalColumn = Annotated[str | None, Option(metavar="NAME", help="The same, or none.")]


class Reading(TyperCommand):
    """Its help lists the formats, whose readers no other command should wait for."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from spark_jobs.readers.formats import FORMATS

        self.epilog = f"Formats: {', '.join(sorted(FORMATS))}."
        super().format_epilog(ctx, formatter)


def init(home: HomeOption = None, preset: PresetOption = "small") -> None:
    """Make a home folder.

    Example: protoedit init --home support-bot --preset small
    """
    made = Home.create(home_path(home), preset)
    log.info(f"Made {made.path}. Next: `protoedit add [--approved] FILE`, then `protoedit run`.")


def inspect(
    files: Files,
    home: HomeOption = None,
    as_json: JsonOption = False,
    file_format: FormatOption = None,
    encoding: Encoding = None,
    context_column: Column = None,
    response_column: Column = None,
    dialogue_column: OptionalColumn = None,
    text_column: Column = None,
    speaker_column: Column = None,
    time_column: OptionalColumn = None,
    label_column: OptionalColumn = None,
    role: Role = None,
) -> None:
    """Read files without storing them, and show what cleaning would keep.

    Example: protoedit inspect logs.csv --context-column customer --response-column agent
    """
    from spark_jobs import inspection
    from spark_jobs.cleaning.rules import Rules
    from spark_jobs.readers import open_files

    graph = Graph(opened) if (opened := Home.find(home)) else None
    rules, words = (
        (graph.rules(), graph.settings.model.words) if graph else (Rules(), ModelSettings.words)
    )
    columns = context_column, response_column, dialogue_column, text_column, speaker_column
    options = ReadOptions(file_format, encoding, *columns, time_column, role, label_column)
    with working("reading"):
        found = inspection.inspect(open_files(files, options), rules, words)
    if as_json:
        print_json(found)
    else:
        _show(found, words)


def _show(found: dict[str, Any], words: int) -> None:
    out.print(f"{found['format']}: {found['pairs']:,} pairs read")
    out.print(f"kept whole, for edit-plus: {found['exchanges']:,}")
    out.print(f"kept for the paper's systems: {found['kept']:,}")
    for reason, count in found["dropped"].items():
        by = " by the paper's systems" if reason == "too_long" else ""
        out.print(f"dropped as {reason}{by}: {count:,}")
    for kind, count in found["masked"].items():
        out.print(f"with a masked {kind}: {count:,}")
    if found["kept"]:
        out.print(f"duplicates: {found['duplicates']:,}")
        out.print(f"distinct responses: {found['distinct_responses']:,}")
        for side, spread in found["lengths"].items():
            out.print(f"tokens in a {side}: {', '.join(f'{k} {v}' for k, v in spread.items())}")
        out.print(f"the {words:,} commonest tokens cover {found['coverage']:.1%}")
    for pair in found["sample"]:
        out.print(f"\n> {pair['context']}\n  {pair['response']}")
    for warning in found["warnings"]:
        log.warning(warning)


def add(
    files: Files,
    home: HomeOption = None,
    approved: Annotated[
        bool, Option("--approved", help="They are questions, with answers to give word for word.")
    ] = False,
    file_format: FormatOption = None,
    encoding: Encoding = None,
    context_column: Column = None,
    response_column: Column = None,
    dialogue_column: OptionalColumn = None,
    text_column: Column = None,
    speaker_column: Column = None,
    time_column: OptionalColumn = None,
    label_column: OptionalColumn = None,
    role: Role = None,
) -> None:
    """Check files and copy them into the home's crawl/. Their options are remembered.

    Example: protoedit add 'exports/*.jsonl.gz' --role assistant
    """
    opened = finish_forgetting(Home.open(home))
    columns = context_column, response_column, dialogue_column, text_column, speaker_column
    options = ReadOptions(file_format, encoding, *columns, time_column, role, label_column)
    if approved:
        add_approved(opened, files, options)
        return
    with working("reading"):
        added = add_files(opened, files, options)
        from assets.history import open_instance

        open_instance(opened).dispose()  # so that Dagster's UI offers the new partitions
    for name, pairs, left_out in added:
        marked = "".join(f"; {count:,} left out as {why}" for why, count in left_out.items())
        out.print(f"crawl/{name}: {pairs:,} pairs{marked}")
