"""The selector: from a conversation, a score for every skeleton.

A GRU reads every turn's words, and so knows what has been asked and answered. Beside its state
stand the encoder's vectors of the last turns. From both it predicts the reply's vector, which finds
a reply that was seen only once. A common skeleton also has a vector of its own.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ml.text.tokens import tokenize

LAST = 3  # turns that the encoder reads
MAX_TURNS = 40  # of a longer conversation, the last are read
WIDTH, _WORDS = 256, 128
_LOUDNESS = 0.12  # of the encoder's vectors, by which conversations are easily learnt by heart
_FILE = "weights.safetensors"
_DIGITS = re.compile(r"\d+")
_MOST_TOKENS, _DROPOUT = 200, 0.3


def hashed(turn: str) -> list[int]:
    """Its words and their pairs."""
    tokens = ["^", *tokenize(_DIGITS.sub("0", turn))[-_MOST_TOKENS:], "$"]
    return [crc32(gram.encode()) for gram in (*tokens[1:], *map(" ".join, pairwise(tokens)))]


class Selector(nn.Module):
    keys: Tensor  # of the common skeletons
    known: Tensor  # of the exchanges that it was trained on
    grams: Tensor  # that it knows, in order. With rarer ones it would learn conversations by heart

    def __init__(self, encoded: int, keys: Tensor, known: Tensor, grams: Tensor) -> None:
        super().__init__()
        self.register_buffer("keys", keys)
        self.register_buffer("known", known)
        self.register_buffer("grams", grams)
        self.words = nn.EmbeddingBag(len(grams), _WORDS, mode="sum", sparse=True)
        nn.init.normal_(self.words.weight, std=0.05)
        self.gru = nn.GRU(_WORDS, WIDTH, batch_first=True)
        self.mix = nn.Linear(WIDTH + 2 * _WORDS + LAST * encoded, 2 * WIDTH)
        self.out = nn.Linear(2 * WIDTH, encoded + 1 + WIDTH // 2)
        self.own = nn.Linear(WIDTH // 2, len(keys) or 1)
        self.dropout = nn.Dropout(_DROPOUT)

    def bags(self, grams: Tensor, sizes: Tensor) -> Tensor:
        """Each turn's vector, from all of their grams in a row."""
        weights = sizes.clamp(min=1).float().rsqrt().repeat_interleave(sizes)
        if self.training:
            weights = nn.functional.dropout(weights, _DROPOUT)
        places = torch.searchsorted(self.grams, grams).clamp(max=len(self.grams) - 1)
        return self.words(places, sizes.cumsum(0) - sizes, weights * (self.grams[places] == grams))

    def forward(self, turns: Tensor, at: tuple[Tensor, Tensor], last: Tensor) -> tuple[Tensor, ...]:
        """From bags [conversations, turns, _], the places of N messages, and vectors [N, LAST, E].

        Gives the reply's vector [N, E], what any rare skeleton adds [N], and each common one.
        """
        states, (rows, places) = self.gru(self.dropout(turns))[0][at], at
        before = turns[rows, places - 1] * (places > 0)[:, None]
        inputs = [states, turns[at], before, last.flatten(1) * last.shape[2] ** 0.5 * _LOUDNESS]
        hidden = nn.functional.gelu(self.mix(self.dropout(torch.cat(inputs, 1))))
        query, rare, own = self.out(self.dropout(hidden)).split([last.shape[2], 1, WIDTH // 2], 1)
        return query * 4, rare[:, 0], self.own(own)[:, : len(self.keys)]

    @torch.inference_mode()
    def predict(self, turns: Sequence[Sequence[int]], last: np.ndarray) -> list[np.ndarray]:
        """For one conversation."""
        grams, sizes = torch.tensor([g for t in turns for g in t]), torch.tensor([*map(len, turns)])
        at = torch.tensor([0]), torch.tensor([len(turns) - 1])
        outputs = self(self.bags(grams, sizes)[None], at, torch.from_numpy(last)[None])
        return [each[0].numpy() for each in outputs]

    def save(self, folder: Path) -> None:
        weights = self.state_dict().items()
        save_file({n: w.half() if w.is_floating_point() else w for n, w in weights}, folder / _FILE)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if there was too little to train one on."""
        if not (folder / _FILE).exists():
            return None
        weights = load_file(folder / _FILE)
        encoded = len(weights["out.bias"]) - 1 - WIDTH // 2
        selector = cls(encoded, weights["keys"], weights["known"], weights["grams"])
        selector.load_state_dict(weights)
        return selector.eval()
