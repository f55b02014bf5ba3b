"""The selector as it is trained. `Selector` runs the same weights on one conversation."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from ml.plus.selector import FILE, GAIN, LAST, LOUDNESS

WIDTH, _WORDS, _DROPOUT = 256, 128, 0.3


class Network(nn.Module):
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
        inputs = [states, turns[at], before, last.flatten(1) * last.shape[2] ** 0.5 * LOUDNESS]
        hidden = nn.functional.gelu(self.mix(self.dropout(torch.cat(inputs, 1))))
        query, rare, own = self.out(self.dropout(hidden)).split([last.shape[2], 1, WIDTH // 2], 1)
        return query * GAIN, rare[:, 0], self.own(own)[:, : len(self.keys)]

    def save(self, folder: Path) -> None:
        weights = self.state_dict().items()
        save_file({n: w.half() if w.is_floating_point() else w for n, w in weights}, folder / FILE)
