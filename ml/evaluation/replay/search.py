"""The baseline: the reply, as it was written, that followed the two most similar turns."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ml.plus.skeletons import Skeletons
from ml.plus.vectors import Vectors
from ml.pretrained.encoder import Encoder

SEARCH = "semantic-search"
_AT_ONCE, _NEAREST = 20_000, 2000  # exchanges


class SemanticSearch:
    """Two turns have the sum of their vectors. The model has stored those, so every training
    exchange is searched and none is encoded."""

    def __init__(self, skeletons: Skeletons, vectors: Vectors, encoder: Encoder) -> None:
        self.skeletons, self.vectors = skeletons, vectors
        # Its own, so that it is timed without the other system's work to draw on.
        self._encode = lru_cache(2**14)(lambda text: encoder.each([text])[0])
        opens, in_chat = (skeletons.pairs[name].to_numpy() for name in ("opens", "in_chat"))
        self._last, replies = vectors.of_contexts, vectors.of_skeletons[skeletons.of_rows]
        above = np.where(in_chat, np.roll(self._last, 1), np.roll(replies, 1))
        self._before = np.where(opens, self._last, above)
        parts = (slice(at, at + _AT_ONCE) for at in range(0, len(opens), _AT_ONCE))
        sums = (vectors.take(self._last[part]) + vectors.take(self._before[part]) for part in parts)
        self._lengths = np.concatenate([np.linalg.norm(each, axis=1) for each in sums]).clip(1e-9)

    def __call__(self, turns: Sequence[str], top: int) -> list[str]:
        """Different replies, best first."""
        query = np.sum([*map(self._encode, turns[-2:])], axis=0)
        products = self.vectors.products(query)
        distances = -(products[self._last] + products[self._before]) / self._lengths
        rows = np.argpartition(distances, min(_NEAREST, len(distances)) - 1)[:_NEAREST]
        replies: list[str] = []
        for row in rows[np.lexsort((rows, distances[rows]))].tolist():
            reply = self.skeletons.pairs["response"][row].as_py()
            if reply not in replies and self.skeletons.allows(row):
                replies.append(reply)
            if len(replies) == top:
                break
        return replies
