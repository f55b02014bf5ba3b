"""The selector: from a conversation, a score for every skeleton.

A GRU reads every turn's words, and so knows what has been asked and answered. Beside its state
stand the encoder's vectors of the last turns. From both it predicts the reply's vector, which finds
a reply that was seen only once. A common skeleton also has a vector of its own.

It is trained as a `Network`. Here it answers in numpy, so that a reply needs no torch.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
from safetensors.numpy import load_file

from ml.text.tokens import tokenize

LAST = 3  # turns that the encoder reads
MAX_TURNS = 40  # of a longer conversation, the last are read
LOUDNESS = 0.12  # of the encoder's vectors, by which conversations are easily learnt by heart
GAIN = 4  # of the predicted vector
FILE = "weights.safetensors"
_DIGITS = re.compile(r"\d+")
_MOST_TOKENS, _CACHED = 200, 2**12  # of a turn; turns


def hashed(turn: str) -> list[int]:
    """Its words and their pairs."""
    tokens = ["^", *tokenize(_DIGITS.sub("0", turn))[-_MOST_TOKENS:], "$"]
    return [crc32(gram.encode()) for gram in (*tokens[1:], *map(" ".join, pairwise(tokens)))]


class Selector:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.keys, self.known, self._grams = (weights[name] for name in ("keys", "known", "grams"))
        self._weights = {n: w.astype(np.float32) for n, w in weights.items() if w.dtype.kind == "f"}
        # A conversation comes again with each new turn, and only that has to be read.
        self._bag, self._state = lru_cache(_CACHED)(self._new_bag), lru_cache(_CACHED)(self._read)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if there was too little to train one on."""
        return cls(load_file(folder / FILE)) if (folder / FILE).exists() else None

    def predict(self, turns: Sequence[str], last: np.ndarray) -> list[np.ndarray]:
        """The reply's vector, what any rare skeleton adds, and what each common one does."""
        *earlier, message = turns = tuple(turns[-MAX_TURNS:])
        bag, width = self._bag(message), last.shape[1]
        before = self._bag(earlier[-1]) if earlier else 0 * bag
        inputs = [self._state(turns), bag, before, last.ravel() * (width**0.5 * LOUDNESS)]
        mixed = self._linear("mix", np.concatenate(inputs))
        curve = np.array([*map(math.erf, (mixed / 2**0.5).tolist())], np.float32)
        outputs = self._linear("out", mixed * (1 + curve) / 2)
        own = self._linear("own", outputs[width + 1 :])[: len(self.keys)]
        return [outputs[:width] * GAIN, outputs[width], own]

    def knows(self, keys: np.ndarray) -> np.ndarray:
        """Of each exchange, whether it was trained on it."""
        return self.known.take(self.known.searchsorted(keys), mode="clip") == keys

    def _new_bag(self, turn: str) -> np.ndarray:
        grams = np.array(hashed(turn))
        places = self._grams.searchsorted(grams).clip(max=len(self._grams) - 1)
        known = places[self._grams[places] == grams]
        return self._weights["words.weight"][known].sum(0) / len(grams) ** 0.5

    def _read(self, turns: tuple[str, ...]) -> np.ndarray:
        """The GRU's state after them."""
        if not turns:
            return np.zeros(self._weights["gru.weight_hh_l0"].shape[1], np.float32)
        state = self._state(turns[:-1])
        new = self._linear("gru", self._bag(turns[-1]), "_ih_l0").reshape(3, -1)
        old = self._linear("gru", state, "_hh_l0").reshape(3, -1)
        reset, keep = (1 + np.tanh((new[:2] + old[:2]) / 2)) / 2
        return keep * state + (1 - keep) * np.tanh(new[2] + reset * old[2])

    def _linear(self, layer: str, inputs: np.ndarray, suffix: str = "") -> np.ndarray:
        weight, bias = (self._weights[f"{layer}.{name}{suffix}"] for name in ("weight", "bias"))
        return np.vecdot(weight, inputs) + bias  # for `@`, BLAS would wake threads that then spin
