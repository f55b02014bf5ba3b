"""Outputs in the forms that are used outside a home."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from assets.build import Graph
from assets.home import all_withheld
from ml.data.corpus import PAIR_COLUMNS, TOKENIZED_BY, WITHHELD, Corpus
from ml.data.exchanges import EXCHANGES
from ml.runtime import UserError, atomic, require_unused, unknown

REPLIES_FILE = "replies.parquet"
_COLUMNS = "context response prototype_context prototype_response jaccard pair_id prototype_id"
_QUADRUPLES = pa.schema(dict.fromkeys(_COLUMNS.split(), "string") | {"jaccard": "float64"})


def _corpus(graph: Graph, path: Path) -> None:
    corpus, columns = graph.latest("corpus"), ["pair_id", "split", *PAIR_COLUMNS[1:]]
    pairs = ds.dataset(corpus.folder).scanner(columns)
    tokenizer = str(corpus.facts.get("tokenizer", 1))
    schema = pairs.projected_schema.with_metadata(
        {WITHHELD: all_withheld(graph.home).to_json(), TOKENIZED_BY: tokenizer}
    )
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in pairs.to_batches():
            writer.write_batch(batch)


def _exchanges(graph: Graph, path: Path) -> None:
    schema = EXCHANGES.with_metadata({WITHHELD: all_withheld(graph.home).to_json()})
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in ds.dataset(graph.latest("exchanges").folder).to_batches():
            writer.write_batch(batch)


def _quadruples(graph: Graph, path: Path) -> None:
    """Those of training pairs alone, so that nothing trained on the file has seen held-out text."""
    corpus, mined = graph.store.require("corpus"), graph.latest("quadruples")
    if mined.recipe.inputs["corpus"] != corpus.version:
        raise UserError("The quadruples are of an earlier corpus. Run `protoedit run quadruples`.")
    pairs = Corpus(corpus.folder).read(["context", "response", "pair_id"], "train")
    pairs = pairs.cast(
        pa.schema(dict.fromkeys(pairs.column_names, "large_string"))
    ).combine_chunks()
    with pq.ParquetWriter(path, _QUADRUPLES, compression="zstd") as writer:
        for batch in ds.dataset(mined.folder).to_batches(filter=pc.field("row") < len(pairs)):
            *pair, pair_id = pairs.take(batch["row"]).columns
            *prototype, prototype_id = pairs.take(batch["prototype_row"]).columns
            columns = [*pair, *prototype, batch["jaccard"], pair_id, prototype_id]
            writer.write_table(pa.table(columns, schema=_QUADRUPLES))


def current_replies(graph: Graph) -> dict[str, pa.Table]:
    """Of each system that a report made now would hold."""
    keys = graph.keys_in_use("replies")
    if behind := graph.unbuilt(keys):
        state, why = graph.status(behind[0])
        raise UserError(f"{behind[0]} is {state} ({why}). Build it with `protoedit run`.")
    keys = [key for key in keys if not graph.left_out(key)] or keys
    return {key.name: pq.read_table(graph.store.require(key).folder / REPLIES_FILE) for key in keys}


def _replies(graph: Graph, path: Path) -> None:
    pq.write_table(pa.concat_tables(current_replies(graph).values()), path, compression="zstd")


def _model(graph: Graph, path: Path) -> None:
    """With the home's lists as they are now."""
    from assets.home.approved import approved_in
    from ml.model_folder import carries, derive_model_folder

    folder, withheld = graph.latest("responder").folder, all_withheld(graph.home)
    if carries(folder, withheld, approved := approved_in(graph.home)):
        shutil.copytree(folder, path)
    else:
        derive_model_folder(path, folder, {}, withheld, approved)


EXPORTS: dict[str, Callable[[Graph, Path], None]] = {
    "exchanges": _exchanges,
    "corpus": _corpus,
    "quadruples": _quadruples,
    "replies": _replies,
    "model": _model,
}


def export(graph: Graph, what: str, path: Path) -> None:
    if what not in EXPORTS:
        raise unknown("export", what, EXPORTS)
    require_unused(path)
    with atomic(path.resolve()) as draft:
        EXPORTS[what](graph, draft)
