"""The encoder's vector for each message and each skeleton, and the search among them.

The search is exact, so a refresh has only to encode what is new, and `forget` leaves no trace.
"""

from functools import cached_property
from pathlib import Path

import numkong
import numpy as np

from ml.data.ragged import map_array
from ml.parts import Facts, PartBuild
from ml.plus.skeletons import Skeletons, key_of
from ml.pretrained.encoder import Encoder, scale

_VECTORS, _KEYS, _CONTEXTS, _SKELETONS = (
    f"{name}.npy" for name in ("vectors", "keys", "of_contexts", "of_skeletons")
)


def build(part: PartBuild) -> Facts:
    """A skeleton has the vector of one of its replies, which in a chat is a message too."""
    skeletons, encoder = Skeletons(part.inputs["skeletons"]), Encoder(part.inputs["encoder"])
    contexts, responses = skeletons.exchanges.contexts, skeletons.exchanges.responses
    examples = [responses[row] for row in skeletons.table["row"].to_pylist()]
    places = {text: place for place, text in enumerate(dict.fromkeys(contexts + examples))}
    texts = [*places]
    keys = np.array([key_of(encoder.mark + text) for text in texts])
    vectors, is_new = np.empty((len(texts), encoder.width), np.int8), np.ones(len(texts), bool)
    if (earlier := part.earlier.get(part.name)) and (earlier / _KEYS).exists():
        _, here, there = np.intersect1d(keys, map_array(earlier / _KEYS), True, True)
        if len(here):
            vectors[here], is_new[here] = map_array(earlier / _VECTORS)[there], False
    vectors[is_new] = encoder.all([texts[place] for place in np.flatnonzero(is_new)], np.int8)
    np.save(part.folder / _VECTORS, vectors)
    np.save(part.folder / _KEYS, keys)
    for name, some in (_CONTEXTS, contexts), (_SKELETONS, examples):
        np.save(part.folder / name, np.array([places[text] for text in some], np.int32))
    return {"texts": len(texts), "encoded": int(is_new.sum())}


class Vectors:
    def __init__(self, folder: Path) -> None:
        self.bytes = map_array(folder / _VECTORS)
        self.of_contexts, self.of_skeletons = (np.load(folder / n) for n in (_CONTEXTS, _SKELETONS))
        self.width = self.bytes.shape[1]

    def take(self, places: np.ndarray) -> np.ndarray:
        return self.bytes[places].astype(np.float32) / np.float32(scale(self.width))

    def products(self, query: np.ndarray) -> np.ndarray:
        """With each text's vector."""
        return _products(query, self.bytes)

    def skeleton_products(self, query: np.ndarray) -> np.ndarray:
        """A desk has few, which are quicker to search apart. A chat has as many as texts."""
        if 2 * len(self.of_skeletons) < len(self.bytes):
            return _products(query, self._skeletons)
        return self.products(query).take(self.of_skeletons)

    @cached_property
    def _skeletons(self) -> np.ndarray:
        return self.bytes[self.of_skeletons]


def _products(query: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    step = np.abs(query).max().clip(1e-9) / 127
    rounded = (query / step).round().astype(np.int8)[None]
    products = np.asarray(numkong.cdist(rounded, vectors, "dot", out_dtype="float32"))[0]
    return products * (step / np.float32(scale(len(query))))
