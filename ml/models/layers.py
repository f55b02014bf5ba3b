"""Layers that the networks share."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from ml.data.vocabulary import PAD, UNK, Vocabulary


def encode_together(
    vocabulary: Vocabulary, columns: Sequence[list[str]], device: torch.device
) -> list[Tensor]:
    """Padded ids for each column. An unknown token has the same id in all of them."""
    encoded = vocabulary.encode(list(chain(*columns)))
    ends = np.cumsum([len(column) for column in columns])
    return [
        torch.from_numpy(encoded.padded(rows)).to(device)
        for rows in np.split(np.arange(len(encoded)), ends[:-1])
    ]


def known(ids: Tensor, words: int) -> Tensor:
    """Ids beyond the vocabulary become UNK."""
    return ids.masked_fill(ids >= words, UNK)


def among(ids: Tensor, others: Tensor) -> Tensor:
    """Marks each token of `ids` [B, S] that the same row of `others` has."""
    return (ids[:, :, None] == others[:, None]).any(2)


def first_uses(ids: Tensor) -> Tensor:
    """Marks each token of [B, S] that its row has not had before."""
    return ~(ids[:, :, None] == ids[:, None]).tril(-1).any(2)


def pick(states: Tensor, places: Tensor) -> Tensor:
    """From [B, S, H], each row's states at `places` [B, N]."""
    return states.gather(1, places[:, :, None].expand(-1, -1, states.shape[2]))


def last_state(states: Tensor, ids: Tensor) -> Tensor:
    """From [B, S, H], the state at each row's last token."""
    return pick(states, ((ids != PAD).sum(1, keepdim=True) - 1).clamp(min=0))[:, 0]


class Embedding(nn.Embedding):
    def __init__(self, words: int, width: int) -> None:
        super().__init__(words, width, padding_idx=PAD)
        nn.init.normal_(self.weight, std=0.3)  # both networks learn sooner than from torch's 1

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(known(input, self.num_embeddings))

    def each(self, sentences: Sequence[Tensor]) -> Sequence[Tensor]:
        """Several [B, S] in one lookup, since each lookup's gradient is as large as the table."""
        return self(torch.cat([*sentences], 1)).split([ids.shape[1] for ids in sentences], 1)


class Attention(nn.Module):
    """Additive attention: weights are a softmax of vᵀ tanh(W [value; query])."""

    def __init__(self, value: int, query: int) -> None:
        super().__init__()
        inner = query // 2
        self.keys = nn.Linear(value, inner)  # apart from `forward`, so a decoder runs it once
        self.query = nn.Linear(query, inner, bias=False)
        self.v = nn.Parameter(torch.randn(inner) / inner**0.5)

    def forward(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Pooled values [B, T, value] and weights [B, T, S]; zeros where `mask` [B, S] is empty."""
        energy = (self.query(queries)[:, :, None] + keys[:, None]).tanh_()
        if energy.requires_grad and not energy.is_cuda:  # a CPU is slow at that product's gradient
            energy = (energy * self.v.to(energy.dtype)).sum(3)
        else:
            energy = energy @ self.v
        # A finite fill, because a softmax over nothing but -inf has NaN gradients.
        weights = energy.float().masked_fill(~mask[:, None], -1e9).softmax(2) * mask[:, None]
        # In float32: for bfloat16 a CPU would compile, and keep, a kernel for every T and S.
        with torch.autocast(values.device.type, enabled=False):
            return weights @ values.float(), weights


class Encoder(nn.Module):
    """A bidirectional GRU, half of the width in each direction.

    Two one-way passes give the states that packed sequences would, and train faster on a CPU.
    """

    def __init__(self, embedding: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.GRU(embedding, hidden // 2, batch_first=True)
        self.backwards = nn.GRU(embedding, hidden - hidden // 2, batch_first=True)

    def forward(self, ids: Tensor, embedded: Tensor) -> tuple[Tensor, Tensor]:
        """States [B, S, H], and each direction's last state [B, H]."""
        places = torch.arange(ids.shape[1], device=ids.device)
        lengths = (ids != PAD).sum(1, keepdim=True)
        mirror = torch.where(places < lengths, lengths - 1 - places, places)  # padding stays last
        ahead, behind = self.forwards(embedded)[0], self.backwards(pick(embedded, mirror))[0]
        last = torch.cat([last_state(ahead, ids), last_state(behind, ids)], 1)
        return torch.cat([ahead, pick(behind, mirror)], 2), last
