"""An index folder, searched by the engine that it was built for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ml.corpus import Side
from ml.retrieval.index import Hits, Index
from ml.settings import RetrievalSettings
from ml.vocabulary import Sentences

Search = Callable[[Sentences, int], Hits]
WHOOSH_FOLDER = "whoosh"
PAIR_IDS = "pair_ids.parquet"


def build_index(pairs: pa.Table, side: Side, settings: RetrievalSettings, folder: Path) -> Index:
    """The kernel's arrays are always written: Jaccard and exported models use them."""
    index = Index.build(pairs[f"{side}_tokens"])
    index.save(folder)
    pq.write_table(pairs.select(["pair_id"]), folder / PAIR_IDS, compression="zstd")
    if settings.engine == "whoosh":
        from ml.retrieval.whoosh_index import WhooshIndex

        WhooshIndex.build(pairs, folder / WHOOSH_FOLDER, [side])
    return index


def indexed_pair_ids(folder: Path) -> pa.ChunkedArray:
    return pq.read_table(folder / PAIR_IDS)["pair_id"]


def open_search(folder: Path, side: Side, settings: RetrievalSettings) -> Search:
    if settings.engine == "whoosh":
        from ml.retrieval.whoosh_index import WhooshIndex

        return partial(WhooshIndex(folder / WHOOSH_FOLDER).search, side)
    return Index.load(folder).search
