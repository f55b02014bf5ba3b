"""The home's `ratings/`: the key to each round of sheets, and the ratings that came back."""

from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from assets.build import Graph, Key
from assets.build.specs import LM_REPLAY
from assets.exports import current_replies
from assets.home import Home
from ml.evaluation.rating.key import draw_key
from ml.evaluation.rating.scales import SEND, Scale, scale_named
from ml.evaluation.rating.sheets import Answer, Items, answers_in, headings_of, write_sheet
from ml.evaluation.replay.ratings import send_key
from ml.runtime import UserError, atomic, log, require_unused
from ml.systems import PAPERS_BEST, SYSTEMS, system_named
from spark_jobs.readers.grids import grids_of
from spark_jobs.readers.source import Source
from spark_jobs.settings import ReadOptions

MAX_BYTES = 100_000_000
REPLAY_FILE = "turns.parquet"


def read_keys(home: Home) -> list[pa.Table]:
    return [*map(pq.read_table, home.key_files())]


def read_ratings(home: Home) -> dict[str, int]:
    """By item."""
    if not home.ratings_file.exists():
        return {}
    return dict(zip(*pq.read_table(home.ratings_file).to_pydict().values(), strict=True))


def export_sheets(
    graph: Graph, folder: Path, kind: str, systems: Sequence[str], contexts: int | None, raters: int
) -> int:
    """Returns the rows on each sheet."""
    scale, conversations = scale_named(kind), dict[str, str]()
    require_unused(folder)
    if kind == SEND:
        key, conversations = send_key(_turns(graph, systems), contexts or scale.contexts, raters)
    else:
        key = draw_key(kind, _replies(graph, scale, systems), contexts or scale.contexts, raters)
    with atomic(folder.resolve()) as draft:
        draft.mkdir()
        for rater in range(1, raters + 1):
            items = {
                row["item"]: [conversations.get(row["beside"], row["shown"][0]), row["shown"][1]]
                for row in key.filter(pc.field("rater") == rater).to_pylist()
            }
            write_sheet(draft / f"{kind}-rater-{rater}.xlsx", scale, items)
        with atomic(graph.home.ratings_file.with_name(f"key-{uuid4().hex[:12]}.parquet")) as file:
            pq.write_table(key, file, compression="zstd")
    return len(items)


def _replies(graph: Graph, scale: Scale, systems: Sequence[str]) -> dict[str, pa.Table]:
    replies, of_edits = current_replies(graph), scale.beside == "prototype"
    usual = [PAPERS_BEST] if of_edits else [name for name in replies if not SYSTEMS[name].ablates]
    for name in systems or usual:
        if system_named(name).family != "edits" and of_edits:
            raise UserError(f"{name} edits nothing. Name a system that does.")
        if name not in replies:
            raise UserError(f"{name} is not in the report. Run `protoedit run --all --ablations`.")
    return {name: replies[name] for name in systems or usual}


def _turns(graph: Graph, systems: Sequence[str]) -> pa.Table:
    if systems:
        raise UserError(
            "--kind send rates edit-plus beside semantic search and the true replies. "
            "Leave out --system."
        )
    state, why = graph.status(Key("replay"))
    if state != "fresh":
        raise UserError(f"replay is {state} ({why}). Build it with `protoedit run`.")
    return replayed_turns(graph)


def replayed_turns(graph: Graph) -> pa.Table:
    """With the language model's, while those are fresh."""
    outputs = filter(None, map(graph.output, [Key("replay"), *graph.keys_in_use(LM_REPLAY)]))
    return pa.concat_tables(pq.read_table(each.folder / REPLAY_FILE) for each in outputs)


def read_sheet(path: Path, items: Items) -> list[Answer]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES:,} bytes, so it is no rating sheet.")
    # Items and ratings are ASCII, so the code page that the replies were saved in does not matter.
    grids = grids_of(Source(path, ReadOptions(), errors="replace"), headings_of)
    if not (answers := [answer for rows in grids for answer in answers_in(path, rows, items)]):
        raise UserError(
            f"{path} has no rows under the headings `item` and `rating`. "
            "Give a sheet from `protoedit rate export`, saved as xlsx, ods or UTF-8 CSV."
        )
    return answers


def import_sheets(home: Home, paths: Sequence[Path]) -> None:
    """All of them or none. A rating replaces an earlier import's for its item."""
    items = {row["item"]: row for key in read_keys(home) for row in key.to_pylist()}
    if not items:
        raise UserError(f"No sheets were exported from {home.path}. Name their home with --home.")
    given: dict[str, Answer] = {}
    for path in paths:
        answers = read_sheet(path, items)
        rated = [answer for answer in answers if answer.rating is not None]
        for answer in rated:
            if (other := given.setdefault(answer.item, answer)).rating != answer.rating:
                raise UserError(
                    f"{other.place} and {answer.place} rate one item differently. Each rater "
                    "needs a sheet of their own; import only its latest copy."
                )
        log.info(f"{path}: {len(rated):,} of {len(answers):,} rows are rated")
    if not given:
        raise UserError("The column `rating` is empty in every sheet. Import them once filled in.")
    with home.writing():
        before = read_ratings(home)
        after = before | {item: answer.rating for item, answer in given.items()}
        if changed := sum(after[item] != rating for item, rating in before.items()):
            log.warning(f"{changed:,} ratings replace different ones from an earlier import.")
        with atomic(home.ratings_file) as draft:
            pq.write_table(pa.table({"item": [*after], "rating": [*after.values()]}), draft)
