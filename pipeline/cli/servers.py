"""Commands that run until Ctrl-C."""

from pathlib import Path
from typing import Annotated

from typer import Option

from assets.home import Home
from pipeline.cli.options import ConfidenceOption, HomeOption

Port = Annotated[
    int | None, Option(min=1, max=65535, metavar="N", help="Else the usual one, or a free one.")
]


def ui(home: HomeOption = None, port: Port = None, mlflow_port: Port = None) -> None:
    """Start Dagster's UI and daemon, and MLflow's UI, for this machine alone.

    Example: protoedit ui --port 3000 --mlflow-port 5000
    """
    from pipeline.ui import run_servers

    run_servers(Home.open(home), port, mlflow_port)


def serve(
    home: HomeOption = None,
    model: Annotated[
        str, Option(metavar="M", help="A model folder or models:/… URI. An alias is followed.")
    ] = "models:/protoedit@champion",
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any other needs PROTOEDIT_API_KEY.")
    ] = "127.0.0.1",
    port: Port = None,
    min_confidence: ConfidenceOption = 0,
    all_systems: Annotated[
        bool, Option("--all-systems", help="The paper's too, which quote other people's text.")
    ] = False,
    origins: Annotated[
        list[str] | None,
        Option("--allow-origin", metavar="URL", help="A site whose pages may ask. Repeatable."),
    ] = None,
    feedback: Annotated[
        Path | None, Option(metavar="DIR", help="Where to keep feedback, if there is no home.")
    ] = None,
) -> None:
    """Answer over HTTP, with a JSON API, OpenAI's protocol and a chat page.

    Example: protoedit serve --port 8000
    """
    from pipeline.serving.server import run_server

    run_server(home, model, host, port, min_confidence, all_systems, origins or (), feedback)
