"""Taking results out of a home."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ml.progress import log
from pipeline.commands import HomeOption, JsonOption
from pipeline.console import working


def export(
    asset: Annotated[str, Argument(help="corpus or quadruples, to Parquet; model, to a folder.")],
    path: Annotated[Path, Argument(help="Where to write it. Nothing is overwritten.")],
    home: HomeOption = None,
) -> None:
    """Write the corpus, the training quadruples or the model outside the home.

    Example: protoedit export model ./support-model
    """
    from assets import exports
    from assets.graph import Graph
    from assets.home import Home

    with working(f"exporting {asset}"):
        exports.export(Graph(Home.open(home)), asset, path)
    log.info(f"Wrote {path}.")


def report(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show each system's scores on the test split.

    Example: protoedit report --json
    """
    from assets.graph import Graph
    from assets.home import Home

    folder = Graph(Home.open(home)).latest("report").folder
    print((folder / ("report.json" if as_json else "report.md")).read_text("utf-8"), end="")
