"""Training prototypes: responses that resemble the true one, but not too closely."""

import numpy as np
import pyarrow as pa

from ml.retrieval.engines import Search
from ml.retrieval.index import Index
from ml.runtime import TooLittle
from ml.settings import MiningSettings

QUADRUPLES = pa.schema({"row": pa.int32(), "prototype_row": pa.int32(), "jaccard": pa.float64()})


def mine(
    rows: np.ndarray, responses: pa.Array, index: Index, search: Search, settings: MiningSettings
) -> pa.RecordBatch:
    """The quadruples of the pairs at `rows`, whose response tokens are `responses`."""
    coded = responses.dictionary_encode()  # a repeated response is searched once
    found = search(coded.dictionary, settings.top).rows
    overlap = index.jaccard(coded.dictionary, found)
    places = coded.indices.to_numpy()
    found, overlap = found[places], overlap[places]
    kept = (overlap >= settings.min_jaccard) & (overlap <= settings.max_jaccard)
    kept &= found != rows[:, None]
    return pa.record_batch(
        [np.repeat(rows, kept.sum(axis=1)), found[kept], overlap[kept]], schema=QUADRUPLES
    )


def mine_by_context(
    rows: np.ndarray, contexts: pa.Array, search: Search, settings: MiningSettings
) -> pa.RecordBatch:
    """For an ablation: prototypes found as they are when replying, whatever their responses."""
    coded = contexts.dictionary_encode()
    found = search(coded.dictionary, settings.top).rows[coded.indices.to_numpy()]
    kept = (found >= 0) & (found != rows[:, None])
    columns = [np.repeat(rows, kept.sum(axis=1)), found[kept], pa.nulls(kept.sum(), pa.float64())]
    return pa.record_batch(columns, schema=QUADRUPLES)


def require_quadruples(training: int, validation: int) -> None:
    if not (training and validation):
        raise TooLittle(
            f"The corpus yields no {'validation ' if training else ''}quadruples: no "
            f"{'held-out' if training else 'training'} response partly overlaps a training one. "
            "Add more conversations, or widen mining.min_jaccard and mining.max_jaccard."
        )
