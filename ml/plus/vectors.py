"""The encoder's vector for each message and each skeleton, and the search among them.

A refresh encodes only what is new. A small home is searched whole. A large one has an index, which
is made afresh each time, so that `forget` leaves no trace.
"""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numkong
import numpy as np

from ml.data.ragged import Ragged, map_array
from ml.parts import Facts, PartBuild
from ml.plus.skeletons import Skeletons, key_of
from ml.pretrained.encoder import Encoder, scale

EXACT_UP_TO = 500_000  # texts
_SAMPLE, _INDEX = 2000, "index.faiss"  # skeletons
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
    np.save(part.folder / _KEYS, keys)
    own = (np.array([places[text] for text in some], np.int32) for some in (contexts, examples))
    save_vectors(part.folder, vectors, *own)
    return {"texts": len(texts), "encoded": int(is_new.sum())}


def save_vectors(
    folder: Path, vectors: np.ndarray, of_contexts: np.ndarray, of_skeletons: np.ndarray
) -> None:
    for name, array in (_VECTORS, vectors), (_CONTEXTS, of_contexts), (_SKELETONS, of_skeletons):
        np.save(folder / name, array)
    if len(vectors) > EXACT_UP_TO:
        from ml.plus.approximate import write_index

        write_index(vectors, folder / _INDEX)


class Products:
    """Of one query with the texts at any places, each worked out when it is asked for."""

    def __init__(self, query: np.ndarray, vectors: np.ndarray) -> None:
        self._query, self._vectors = query, vectors

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        return _products(self._query, self._vectors.take(places, 0))


class Fits(NamedTuple):
    skeletons: np.ndarray  # ascending
    products: np.ndarray
    weights: np.ndarray | float = 1  # how many skeletons each stands for, in a sum over all


class Vectors:
    def __init__(self, folder: Path) -> None:
        self.bytes = map_array(folder / _VECTORS)
        self.of_contexts, self.of_skeletons = (np.load(folder / n) for n in (_CONTEXTS, _SKELETONS))
        self.width, self.index = self.bytes.shape[1], None
        if (folder / _INDEX).exists():
            from ml.plus.approximate import Index

            self.index = Index(folder / _INDEX)

    def take(self, places: np.ndarray) -> np.ndarray:
        return self.bytes[places].astype(np.float32) / np.float32(scale(self.width))

    def products(self, query: np.ndarray) -> np.ndarray:
        """With each text's vector."""
        return _products(query, self.bytes)

    def nearest_rows(
        self, query: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray | Products]:
        """The exchanges whose messages are nearest, best first, and the products with any texts."""
        messages = len(self._rows)  # which are the first texts
        if self.index:
            products: np.ndarray | Products = Products(query, self.bytes)
            places = self.index(query, messages)
            places = places[best(products[places], count)]
        else:
            products = self.products(query)
            places = best(products[:messages], count)
        own, enough = products[places], self._rows.lengths(places).cumsum() >= count
        places = places[own >= own[enough].max(initial=own[-1])]
        rows = np.sort(self._rows.take(places, count).values)
        return rows[best(products[self.of_contexts[rows]], count)], products

    def fits(self, query: np.ndarray, *wanted: np.ndarray) -> Fits:
        """Of every skeleton; or with an index, the nearest, the `wanted`, and a sample."""
        if not self.index:
            # A desk has few, which are quicker to search apart. A chat has as many as texts.
            if 2 * len(self.of_skeletons) < len(self.bytes):
                return Fits(self._every, _products(query, self._skeleton_bytes))
            return Fits(self._every, self.products(query).take(self.of_skeletons))
        near = self._skeletons.take(self.index(query, len(self._skeletons))).values
        chosen, step = np.concatenate([near, *wanted]), -(-len(self.of_skeletons) // _SAMPLE)
        some = np.union1d(chosen, np.arange(0, len(self.of_skeletons), step))
        weights = np.full(len(some), step, np.float32)
        weights[some.searchsorted(chosen)] = 1
        return Fits(some, Products(query, self.bytes)[self.of_skeletons[some]], weights)

    @cached_property
    def _rows(self) -> Ragged:
        """By the place of their message."""
        return Ragged.places_of(self.of_contexts)

    @cached_property
    def _skeletons(self) -> Ragged:
        """By the place of their text."""
        return Ragged.places_of(self.of_skeletons)

    @cached_property
    def _every(self) -> np.ndarray:
        return np.arange(len(self.of_skeletons))

    @cached_property
    def _skeleton_bytes(self) -> np.ndarray:
        return self.bytes[self.of_skeletons]


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Their places, highest first. Of equals, the earlier."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    some = np.flatnonzero(scores >= least)
    return some[np.argsort(-scores[some], kind="stable")[:count]]


def _products(query: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    step = np.abs(query).max().clip(1e-9) / 127
    rounded = (query / step).round().astype(np.int8)[None]
    products = np.asarray(numkong.cdist(rounded, vectors, "dot", out_dtype="float32"))[0]
    return products * (step / np.float32(scale(len(query))))
