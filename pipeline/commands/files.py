"""Making a home, and bringing files to it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ml.progress import log
from pipeline.commands import HomeOption, JsonOption, PresetOption, print_json
from pipeline.console import out, working
from spark_jobs.settings import CorpusSettings, Format, ReadOptions

FormatOption = Annotated[Format | None, Option("--format", help="Else the content decides.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Else UTF-8.")]
Column = Annotated[str | None, Option(metavar="NAME", help="If it has an unusual name.")]


def init(home: HomeOption = None, preset: PresetOption = "small") -> None:
    """Make a home folder.

    Example: protoedit init --home support-bot --preset small
    """
    from assets.home import Home, home_path

    made = Home.create(home_path(home), preset)
    log.info(f"Made {made.path}. Next: `protoedit add FILE`, then `protoedit run`.")


def inspect(
    file: Annotated[Path, Argument(help="TSV, CSV, JSON Lines or Parquet, plain or gzipped.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
    file_format: FormatOption = None,
    encoding: Encoding = None,
    context_column: Column = None,
    response_column: Column = None,
    dialogue_column: Column = None,
) -> None:
    """Read a file without storing it, and show what cleaning would keep.

    Example: protoedit inspect logs.csv --context-column customer --response-column agent
    """
    from assets.home import Home, home_path
    from spark_jobs import screening
    from spark_jobs.readers import PairFile

    in_a_home = home or Home(home_path()).settings_file.exists()
    corpus = Home.open(home).settings().corpus if in_a_home else CorpusSettings()
    options = ReadOptions(file_format, encoding, context_column, response_column, dialogue_column)
    with working(f"reading {file}"):
        found = screening.inspect(PairFile(file, options), corpus.max_words)
    if as_json:
        print_json(found)
        return
    out.print(f"{found['format']}: {found['pairs']:,} pairs read, {found['kept']:,} kept")
    for reason, count in found["dropped"].items():
        out.print(f"dropped as {reason}: {count:,}")
    for pair in found["sample"]:
        out.print(f"\n> {pair['context']}\n  {pair['response']}")


def add(
    files: Annotated[list[Path], Argument(help="Tables of pairs.")],
    home: HomeOption = None,
    file_format: FormatOption = None,
    encoding: Encoding = None,
    context_column: Column = None,
    response_column: Column = None,
    dialogue_column: Column = None,
) -> None:
    """Check files and copy them into the home's crawl/. Their options are remembered.

    Example: protoedit add january.tsv.gz february.tsv.gz
    """
    from assets.crawl import add_files
    from assets.home import Home

    opened = Home.open(home)
    options = ReadOptions(file_format, encoding, context_column, response_column, dialogue_column)
    with working("reading"):
        added = add_files(opened, files, options)
        from pipeline.instance import open_instance

        open_instance(opened).dispose()  # so that Dagster's UI offers the new partitions
    for name, pairs in added:
        out.print(f"crawl/{name}: {pairs:,} pairs")
