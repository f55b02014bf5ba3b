"""Rating by people."""

from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from assets.build import Graph, Key
from assets.home import Home
from ml.runtime import log
from pipeline import run as runner
from pipeline.cli.options import HomeOption
from pipeline.console import working


def export(
    folder: Annotated[Path, Argument(help="A new folder for the sheets.")] = Path("sheets"),
    home: HomeOption = None,
    kind: Annotated[str, Option(metavar="NAME", help="fluency, edit-type or send.")] = "fluency",
    raters: Annotated[int, Option(min=1, max=100, metavar="N", help="A sheet each.")] = 3,
    contexts: Annotated[
        int | None, Option(min=1, metavar="N", help="Else 1,000; 500 for edit-type; 300 for send.")
    ] = None,
    systems: Annotated[
        list[str] | None,
        Option("--system", metavar="NAME", help="Repeatable. Else all, or edit-n-rerank's edits."),
    ] = None,
) -> None:
    """Write a blind, shuffled spreadsheet for each rater. The key stays in the home.

    Example: protoedit rate export sheets --kind fluency --raters 3 --contexts 200
    """
    from assets.sheets import export_sheets

    graph = Graph(runner.finish_forgetting(Home.open(home)))
    with working("writing sheets"):
        rows = export_sheets(graph, folder, kind, systems or (), contexts, raters)
    log.info(f"Wrote {folder}: {rows:,} rows for each rater. Next: `protoedit rate import`.")


def import_(
    sheets: Annotated[list[Path], Argument(help="xlsx, ods, xls or CSV files, or their folder.")],
    home: HomeOption = None,
) -> None:
    """Take filled sheets back, and add means, intervals and Fleiss's kappa to the report.

    Example: protoedit rate import sheets/*.xlsx
    """
    from assets.sheets import import_sheets

    opened = runner.finish_forgetting(Home.open(home))
    # Hidden files, and the lock files of open workbooks, are no sheets.
    listed = (sorted(path.glob("[!.~]*")) if path.is_dir() else [path] for path in sheets)
    import_sheets(opened, [*chain(*listed)])
    if set(Graph(opened).plan([Key("report")])) <= {Key("report")}:
        runner.run(opened, ["report"])
    else:
        log.warning("The ratings are saved, but the report's inputs are stale. See `status`.")
