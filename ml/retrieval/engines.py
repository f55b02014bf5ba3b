"""An index folder, searched by the engine that it was built for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ml.data.corpus import PAIR_COLUMNS, Corpus, Side, has_masked_response
from ml.data.vocabulary import Sentences
from ml.parts import WHOOSH_FOLDER
from ml.retrieval.index import Hits, Index
from ml.settings import RetrievalSettings

Search = Callable[[Sentences, int], Hits]
PAIR_IDS = "pair_ids.parquet"


def build_index(corpus: Corpus, side: Side, settings: RetrievalSettings, folder: Path) -> Index:
    """Of the training pairs. The kernel's arrays are always written, for Jaccard and for models."""
    parts = corpus.batches(["response_tokens"], "train")
    hidden = np.concatenate([has_masked_response(pa.table(part)) for part in parts])
    Index.build(corpus.tokens(side, "train"), hidden).save(folder)
    pq.write_table(corpus.read(["pair_id"], "train"), folder / PAIR_IDS, compression="zstd")
    if settings.engine == "whoosh":
        from ml.retrieval.whoosh_index import WhooshIndex

        WhooshIndex.build(corpus.read(PAIR_COLUMNS, "train"), folder / WHOOSH_FOLDER, [side])
    return Index.load(folder)


def indexed_pair_ids(folder: Path) -> pa.ChunkedArray:
    return pq.read_table(folder / PAIR_IDS)["pair_id"]


def open_search(folder: Path, side: Side, settings: RetrievalSettings) -> Search:
    if settings.engine == "whoosh":
        from ml.retrieval.whoosh_index import WhooshIndex

        return partial(WhooshIndex(folder / WHOOSH_FOLDER).search, side)
    return Index.load(folder).search
