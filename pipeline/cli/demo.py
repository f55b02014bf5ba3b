"""The whole pipeline, on a made-up desk and on a chat corpus that are installed with protoedit."""

from importlib.resources import as_file, files
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.home.crawl import add_files, crawl_files
from assets.home.folder import Home, home_path
from ml.lm.writer import is_installed
from ml.runtime import UserError, log
from ml.systems import LM
from pipeline import run as runner
from pipeline.cli.builds import save_overrides
from pipeline.cli.options import HomeOption, PresetOption, SetOption
from pipeline.cli.replies import show_reply
from pipeline.cli.results import report
from pipeline.console import out
from spark_jobs.settings import ReadOptions

FILE, DESK = "chitchat.parquet", "made-up-desk.csv"
PAIRS, MINUTES, CONTEXTS, TURNS = 30_000, 0.75, 300, 8
MESSAGES = ("what kind of music do you like?", "where are you from?", "i just got back from paris")
TICKETS = (
    ["Hi, I'm Ada. Order 448812 still hasn't arrived."],
    ["Please cancel my order.", "What is your order number?", "771204, sorry, I meant 771240"],
    ["Who won the world cup?"],
)


def demo(
    home: HomeOption = None, preset: PresetOption = "small", overrides: SetOption = None
) -> None:
    """Build a home from a chat corpus, and one beside it from a made-up desk. Show their replies.

    Example: protoedit demo --home protoedit-home
    """
    chat = _chat(Home(home_path(home)), preset, overrides)
    desk = _desk(Home(chat.path.with_name(f"{chat.path.name}-desk")), preset)
    report(chat.path)
    _show("A made-up help desk, by edit-plus", desk, [*TICKETS])
    _show(f"Chat, by {chat.settings().replies.system}", chat, [[each] for each in MESSAGES])
    where = f" --home {home}" if home else ""
    log.info(f'\nTry your own: protoedit reply{where} "do you have any pets?"')


def _chat(home: Home, preset: str, overrides: list[str] | None) -> Home:
    if not home.settings_file.exists():
        settings = Home.create(home.path, preset).settings()
        contexts = min(CONTEXTS, settings.evaluation.contexts)
        log.info(
            f"To stay short, the demo reads {PAIRS:,} pairs, trains each network for at most "
            f"{MINUTES} minutes, scores {contexts} test contexts, and does not measure relevance. "
            "Its corpus is public, so replies keep their names and numbers."
        )
        changes = {"training.minutes": str(MINUTES), "evaluation.contexts": str(contexts)}
        if is_installed():
            changes |= {"replies.system": LM, "lm.turns": str(min(TURNS, settings.lm.turns))}
        home.override(changes | {"evaluation.encoder": "none", "replies.details": "keep"})
    _require_only(FILE, home)
    if overrides:
        save_overrides(home, overrides)
    if not crawl_files(home):
        log.info("The corpus is chitchat-dataset, by Myers, Etchart and Fulda (2020), MIT licence.")
        with TemporaryDirectory() as scratch:
            add_files(home, [_write_corpus(Path(scratch, FILE))], ReadOptions())
    runner.run(runner.finish_forgetting(home))
    return home


def _desk(home: Home, preset: str) -> Home:
    if not home.settings_file.exists():
        Home.create(home.path, preset)
    _require_only(DESK, home)
    if not crawl_files(home):
        with as_file(files(__package__) / DESK) as file:
            add_files(home, [file], ReadOptions(role="agent"))
    runner.run(runner.finish_forgetting(home), ["responder"])
    return home


def _require_only(file: str, home: Home) -> None:
    if set(crawl_files(home)) - {file}:
        raise UserError(f"{home.path} holds your own files. Give the demo another --home.")


def _show(title: str, home: Home, conversations: list[list[str]]) -> None:
    from assets.responders import open_responder

    responder = open_responder(home.path, None)
    out.print(f"\n## {title}")
    for *history, message in conversations:
        out.print("".join(f"\n> {turn}" for turn in (*history, message)))
        show_reply(responder.reply(message, history=history))


def _write_corpus(path: Path) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from chitchat_dataset import ConversationDataset

    pairs = (
        {"dialogue_id": number, "context": context, "response": response}
        for number, turns in enumerate(ConversationDataset())
        for context, response in pairwise(turns)
    )
    pq.write_table(pa.Table.from_pylist([*islice(pairs, PAIRS)]), path, compression="zstd")
    return path
