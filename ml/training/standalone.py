"""From exported Parquet files to a model folder, with no Dagster, Spark or MLflow."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.atomic import atomic, require_unused
from ml.corpus import PAIR_COLUMNS, SPLITS, TOKENIZED_BY, WITHHELD, Corpus, has_masked_response
from ml.errors import UserError
from ml.model_folder import PARTS, write_model_folder
from ml.phrases import Phrases
from ml.plus.vectors import build_vectors
from ml.retrieval.index import Index
from ml.retrieval.mining import mine
from ml.retrieval.prototypes import build_prototypes
from ml.settings import (
    DecodingSettings,
    MiningSettings,
    ModelSettings,
    RetrievalSettings,
    TrainingSettings,
)
from ml.systems import BASELINE_NETWORKS, PLUS_PARTS
from ml.training.calibration import MOST_PAIRS, calibrate
from ml.training.encoded import EncodedCorpus
from ml.training.recipes import Training


def _read(path: Path, asset: str, columns: list[str]) -> pa.Table:
    try:
        return pq.read_table(path, columns=columns)
    except (OSError, pa.ArrowInvalid) as error:
        raise UserError(
            f"{path} is not a Parquet file with the columns {', '.join(columns)}. "
            f"Make one with `protoedit export {asset} PATH`."
        ) from error


def _in_split_order(path: Path, scratch: Path) -> Corpus:
    pairs = _read(path, "corpus", [*PAIR_COLUMNS, "split"])
    splits = [pairs.filter(pc.field("split") == split) for split in SPLITS]
    if not (len(splits[0]) and len(splits[1])):
        raise UserError(f"{path} needs both train and validation rows. Export the corpus again.")
    pq.write_table(pa.concat_tables(splits), scratch / "corpus.parquet")
    return Corpus(scratch / "corpus.parquet")


def _quadruples(corpus: Corpus, path: Path, mining: MiningSettings) -> pa.Table:
    """The exported training quadruples by row, and the validation ones, which are mined here."""
    ids = corpus.read(["pair_id"], "train")["pair_id"].combine_chunks()
    exported = _read(path, "quadruples", ["pair_id", "prototype_id"])
    rows = [pc.index_in(column, ids) for column in exported.columns]
    if any(column.null_count for column in rows):
        raise UserError(f"{path} is from another corpus. Export both files from the same build.")
    pairs = corpus.read(["response_tokens"], "train")
    index = Index.build(pairs["response_tokens"], has_masked_response(pairs))
    responses = corpus.tokens("response", "validation").combine_chunks()
    held_out = mine(np.array(corpus.rows("validation")), responses, index, index.search, mining)
    names = ["row", "prototype_row"]
    return pa.concat_tables([pa.table(rows, names), pa.table(held_out).select(names)])


def train_model_folder(
    corpus_file: Path,
    quadruples_file: Path,
    folder: Path,
    baselines: bool,
    mining: MiningSettings,
    model: ModelSettings,
    training: TrainingSettings,
    decoding: DecodingSettings,
) -> str:
    """Returns the networks' validation measures, as JSON."""
    require_unused(folder)
    extras = BASELINE_NETWORKS if baselines else ()
    with atomic(folder) as draft, TemporaryDirectory(dir=draft.parent) as scratch:
        parts = {name: Path(scratch) / name for name in (*PARTS, *PLUS_PARTS, *extras)}
        corpus = _in_split_order(corpus_file, Path(scratch))
        quadruples = _quadruples(corpus, quadruples_file, mining)
        stored = pq.read_schema(corpus_file).metadata or {}
        withheld = Phrases.from_json(stored[WITHHELD]) if WITHHELD in stored else None
        build_prototypes(corpus, RetrievalSettings(), parts["prototypes"], withheld)
        encoded = EncodedCorpus.build(corpus, model.words, parts["vocabulary"])

        def train(name: str) -> Training:
            return Training(name, corpus, encoded, model, training, parts[name])

        measures = {
            "editor": train("editor").editor(quadruples),
            "matcher": train("matcher").matcher(),
            "selector": train("selector").selector(),
            "joiner": train("joiner").joiner(),
            **{name: train(name).baseline() for name in extras},
        }
        build_vectors(parts, parts["vector_index"], on=training.device)
        measures["calibration"] = calibrate(
            parts, corpus, parts["calibration"], MOST_PAIRS, training.device
        )
        write_model_folder(draft, parts, decoding, int(stored.get(TOKENIZED_BY, 1)))
    return json.dumps(measures, indent=2)
