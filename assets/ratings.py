"""The home's `ratings/`: the key to each round of sheets, and the ratings that came back."""

from collections.abc import Sequence
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from assets.exports import current_replies
from assets.graph import Graph
from assets.home import Home
from ml.atomic import atomic, require_unused
from ml.errors import UserError
from ml.progress import log
from ml.rating.key import draw_key
from ml.rating.scales import scale_named
from ml.rating.sheets import Answer, read_sheet, write_sheet
from ml.systems import ABLATIONS, PAPERS_BEST, system_named


def key_files(home: Home) -> list[Path]:
    return sorted(home.ratings_file.parent.glob("key-*.parquet"))


def read_keys(home: Home) -> list[pa.Table]:
    return [*map(pq.read_table, key_files(home))]


def read_ratings(home: Home) -> dict[str, int]:
    """By item."""
    if not home.ratings_file.exists():
        return {}
    return dict(zip(*pq.read_table(home.ratings_file).to_pydict().values(), strict=True))


def export_sheets(
    graph: Graph, folder: Path, kind: str, systems: Sequence[str], contexts: int | None, raters: int
) -> int:
    """Returns the rows on each sheet."""
    scale, replies = scale_named(kind), current_replies(graph)
    of_edits = scale.beside == "prototype"
    usual = [PAPERS_BEST] if of_edits else [name for name in replies if name not in ABLATIONS]
    for name in systems:
        if not system_named(name).edits and of_edits:
            raise UserError(f"{name} edits nothing. Name a system that does.")
        if name not in replies:
            raise UserError(f"{name} is not in the report. Run `protoedit run --all --ablations`.")
    require_unused(folder)
    chosen = {name: replies[name] for name in systems or usual}
    key = draw_key(kind, chosen, contexts or scale.contexts, raters)
    with atomic(folder.resolve()) as draft:
        draft.mkdir()
        for rater in range(1, raters + 1):
            rows = key.filter(pc.field("rater") == rater).to_pydict()
            items = dict(zip(rows["item"], rows["shown"], strict=True))
            write_sheet(draft / f"{kind}-rater-{rater}.xlsx", scale, items)
        with atomic(graph.home.ratings_file.with_name(f"key-{uuid4().hex[:12]}.parquet")) as file:
            pq.write_table(key, file, compression="zstd")
    return len(items)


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
