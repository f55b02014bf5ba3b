"""The conversations that a model knows nothing of."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.exchanges import Exchanges


def unseen_conversations(some: Exchanges, seen: pa.Array, every: pa.ChunkedArray) -> Exchanges:
    """`seen` and `every` are pair ids: the model's, and one for each exchange that there is.

    Half the tickets of a desk may end in the same two lines. So a conversation has been seen if one
    of its pairs has that occurs nowhere else, or if all of its pairs have.
    """
    ids, counts = some.table["pair_id"], every.value_counts()
    unique = counts.field("values").filter(pc.equal(counts.field("counts"), 1))
    is_seen, is_own = (pc.is_in(ids, each).to_numpy() for each in (seen, unique))
    kept = np.zeros(len(some), bool)
    for rows in some.conversations:
        kept[rows] = not (is_seen[rows].all() or (is_seen[rows] & is_own[rows]).any())
    return Exchanges(some.table.filter(pa.array(kept)))
