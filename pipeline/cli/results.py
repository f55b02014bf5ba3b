"""Results: taking them out of a home, and scoring another system's."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from assets.build import Graph, Key
from assets.home import Home
from ml.runtime import UserError, log
from pipeline.cli.options import HomeOption, JsonOption, print_json
from pipeline.console import working


def export(
    asset: Annotated[str, Argument(help="exchanges, corpus, quadruples, replies or model.")],
    path: Annotated[Path, Argument(help="Where to write it. Nothing is overwritten.")],
    home: HomeOption = None,
) -> None:
    """Write a table as one Parquet file, or the model as a folder, outside the home.

    Example: protoedit export model ./support-model
    """
    from assets import exports

    with working(f"exporting {asset}"):
        exports.export(Graph(Home.open(home)), asset, path)
    log.info(f"Wrote {path}.")


def report(
    home: HomeOption = None,
    as_json: JsonOption = False,
    file_format: Annotated[
        Literal["md", "html", "tex", "json"], Option("--format", help="What to print.")
    ] = "md",
) -> None:
    """Show each system's scores on the test split, beside the controls.

    Example: protoedit report --format html > report.html
    """
    folder = Graph(Home.open(home)).latest("report").folder
    file = folder / f"report.{'json' if as_json else file_format}"
    if not file.exists():
        raise UserError(f"This report has no {file.name}. Rebuild it with `protoedit run`.")
    print(file.read_text("utf-8"), end="")
    if file.suffix == ".md" and (page := folder / "report.html").exists():
        log.info(f"\nWith plots and cases: {page.as_uri()}")


def score(
    replies: Annotated[Path, Option(metavar="FILE", help="A reply a line.")],
    references: Annotated[Path, Option(metavar="FILE", help="Each one's true response.")],
    contexts: Annotated[
        Path | None, Option(metavar="FILE", help="Each one's context, which adds relevance.")
    ] = None,
    vectors: Annotated[
        Path | None, Option(metavar="FILE", help="word2vec or GloVe. Else the home's.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="For relevance. Else the home's, or auto.")
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score any system's replies as the report does. A home is optional, and adds originality.

    Example: protoedit score --replies mine.txt --references true.txt --vectors glove.txt
    """
    from ml.data.corpus import Corpus
    from ml.evaluation.outside import read_aligned, score_sentences
    from ml.evaluation.vectors import WordVectors

    said, true, *asked = read_aligned(replies, references, *filter(None, [contexts]))
    corpus, loaded = None, None
    if opened := Home.find(home):
        graph = Graph(opened)
        if home or graph.store.current(Key("word_vectors")):
            log.info(f"Scoring against the corpus of {graph.home.path}.")
            corpus = Corpus(graph.latest("corpus").folder)
            loaded = None if vectors else WordVectors.load(graph.latest("word_vectors").folder)
            if not encoder and graph.settings.evaluation.encoder != "none":
                encoder = graph.settings.evaluation.encoder
    with working("scoring"):
        loaded = WordVectors.read(vectors) if vectors else loaded
        found = score_sentences(
            said, true, asked[0] if asked else [], loaded, corpus, encoder or "auto"
        )
    if as_json:
        print_json(found)
        return
    for key, value in found.items():
        print(f"{key:20}{value:,}" if isinstance(value, int) else f"{key:20}{value:z.4f}")
