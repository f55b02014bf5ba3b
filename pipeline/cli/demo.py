"""The whole pipeline on a corpus that is installed with protoedit."""

from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.home.crawl import add_files, crawl_files
from assets.home.folder import Home, home_path
from ml.runtime import UserError, log
from pipeline import run as runner
from pipeline.cli.builds import save_overrides
from pipeline.cli.options import HomeOption, PresetOption, SetOption
from pipeline.cli.replies import show_reply
from pipeline.cli.results import report
from pipeline.console import out
from spark_jobs.settings import ReadOptions

FILE = "chitchat.parquet"
MINUTES, CONTEXTS = 2.5, 500
MESSAGES = ("what kind of music do you like?", "where are you from?", "i just got back from paris")


def demo(
    home: HomeOption = None, preset: PresetOption = "small", overrides: SetOption = None
) -> None:
    """Make a home, build everything on a small chat corpus, and show replies and scores.

    Example: protoedit demo --home protoedit-home
    """
    opened = Home(home_path(home))
    if not opened.settings_file.exists():
        Home.create(opened.path, preset)
        contexts = min(CONTEXTS, opened.settings().evaluation.contexts)
        log.info(
            f"To stay short, the demo trains each network for at most {MINUTES} minutes, "
            f"scores {contexts} test contexts, and does not measure relevance. Its corpus is "
            "public, so replies keep their names and numbers."
        )
        limits = {"training.minutes": str(MINUTES), "evaluation.contexts": str(contexts)}
        opened.override(limits | {"evaluation.encoder": "none", "replies.details": "keep"})
    if set(crawl_files(opened)) - {FILE}:
        raise UserError(f"{opened.path} holds your own files. Give the demo another --home.")
    if overrides:
        save_overrides(opened, overrides)
    if not crawl_files(opened):
        log.info("The corpus is chitchat-dataset, by Myers, Etchart and Fulda (2020), MIT licence.")
        with TemporaryDirectory() as scratch:
            add_files(opened, [_write_corpus(Path(scratch, FILE))], ReadOptions())
    runner.run(runner.finish_forgetting(opened))

    from assets.responders import open_responder

    responder = open_responder(opened.path, None)
    for message in MESSAGES:
        out.print(f"\n> {message}")
        show_reply(responder.reply(message))
    out.print()
    report(opened.path)
    where = f" --home {home}" if home else ""
    log.info(f'\nTry your own: protoedit reply{where} "do you have any pets?"')


def _write_corpus(path: Path) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from chitchat_dataset import ConversationDataset

    pairs = [
        {"dialogue_id": number, "context": context, "response": response}
        for number, turns in enumerate(ConversationDataset())
        for context, response in pairwise(turns)
    ]
    pq.write_table(pa.Table.from_pylist(pairs), path, compression="zstd")
    return path
