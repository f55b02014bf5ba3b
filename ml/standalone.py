"""From exported Parquet files to a model folder, with no Dagster, Spark or MLflow."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.data.corpus import PAIR_COLUMNS, SPLITS, TOKENIZED_BY, WITHHELD, has_masked_response
from ml.data.exchanges import EXCHANGES
from ml.manifest import Manifest
from ml.model_folder import write_model_folder
from ml.parts import PARTS, Facts, PartBuild
from ml.retrieval.index import Index
from ml.retrieval.mining import mine
from ml.runtime import UserError, atomic, digest, digest_of, log, require_unused
from ml.settings import MethodSettings, MiningSettings
from ml.text.phrases import Phrases

_DECIDING = ("mining", "model", "training", "replies", "lm")


def _read(path: Path, asset: str, columns: list[str]) -> pa.Table:
    try:
        return pq.read_table(path, columns=columns)
    except (OSError, pa.ArrowInvalid) as error:
        raise UserError(
            f"{path} is not a Parquet file with the columns {', '.join(columns)}. "
            f"Make one with `protoedit export {asset} PATH`."
        ) from error


def _tables(
    corpus: Path, quadruples: Path, exchanges: Path, mining: MiningSettings
) -> dict[str, pa.Table]:
    """As a home stores them. The validation quadruples are not exported, so they are mined here."""
    pairs = _read(corpus, "corpus", [*PAIR_COLUMNS, "split"])
    train, validation, test = (pairs.filter(pc.field("split") == split) for split in SPLITS)
    if not (train and validation):
        raise UserError(f"{corpus} needs both train and validation rows. Export the corpus again.")
    exported = _read(quadruples, "quadruples", ["pair_id", "prototype_id"])
    rows = [pc.index_in(ids, train["pair_id"].combine_chunks()) for ids in exported.columns]
    if any(column.null_count for column in rows):
        raise UserError(f"{quadruples} is from another corpus. Export both from the same build.")
    index = Index.build(train["response_tokens"], has_masked_response(train))
    responses, names = validation["response_tokens"].combine_chunks(), ["row", "prototype_row"]
    mined = mine(len(train) + np.arange(len(responses)), responses, index, index.search, mining)
    return {
        "exchanges": _read(exchanges, "exchanges", EXCHANGES.names),
        "corpus": pa.concat_tables([train, validation, test]),
        "quadruples": pa.concat_tables([pa.table(rows, names), pa.table(mined).select(names)]),
    }


def train_model_folder(
    corpus: Path,
    quadruples: Path,
    exchanges: Path,
    folder: Path,
    baselines: bool,
    settings: MethodSettings,
) -> dict[str, Facts]:
    """The networks' validation measures. Run again after a break, it goes on from there."""
    require_unused(folder)
    files = corpus, quadruples, exchanges
    tables, stored = _tables(*files, settings.mining), pq.read_schema(corpus).metadata
    withheld = Phrases.from_json(stored[WITHHELD]) if WITHHELD in (stored or {}) else Phrases()
    recipe = [*map(digest, files), settings.deciding(*_DECIDING)]
    unfinished = folder.absolute().with_name(f"{folder.absolute().name}.unfinished")
    if not (work := unfinished / digest_of(recipe)).exists() and unfinished.exists():
        log.info("starting afresh, not where it stopped: a file or a setting has changed")
        shutil.rmtree(unfinished)
    work.mkdir(parents=True, exist_ok=True)
    wanted = None, "--all" if baselines else None
    parts = {name: work / name for name, part in PARTS.items() if part.on_request in wanted}
    inputs, measures = parts | {name: work / name for name in tables}, {}
    while tables:
        name, table = tables.popitem()  # so that training has their memory
        pq.write_table(table, inputs[name])
    del table
    for name, place in parts.items():
        if not (done := work / f"{name}.json").exists():
            shutil.rmtree(place, ignore_errors=True)
            part = PartBuild(name, place, inputs, settings, withheld, unfinished=work / f".{name}")
            with atomic(done) as draft:
                draft.write_text(json.dumps(part.run()))
        if PARTS[name].trained and (facts := json.loads(done.read_bytes())):
            measures[name] = facts
    with atomic(folder) as draft:
        tokenizer = int((stored or {}).get(TOKENIZED_BY, 1))
        write_model_folder(draft, parts, replace(Manifest.of(settings), tokenizer=tokenizer))
    shutil.rmtree(unfinished)
    return measures
