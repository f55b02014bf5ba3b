"""Two sentences into vectors whose cosine says how well the second follows the first."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import (
    cross_entropy,
    dropout,
    embedding,
    embedding_bag,
    layer_norm,
    normalize,
    pad,
)

from ml.data.vocabulary import PAD
from ml.models.layers import Embedding, known
from ml.models.network import Loss, Network, Pairs
from ml.settings import ModelSettings

_MOST_WIDTH = 256  # every training pair is stored as a vector of this many bytes
_COMMON = 4000  # words, whose order is read too
_PLACES = 32  # counted from either end of a sentence
SHARPNESS = 12.0  # from cosines to logits
_DROPOUT = 0.2  # of words, and of features
_PARTS = 4  # of a batch, by length: a CPU pays for padding


class DualEncoder(Network):
    """A sum of word vectors, which knows topics, beside a convolution, which knows phrasing."""

    paper = False

    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__(words, settings)
        self.width = width = min(settings.embedding, _MOST_WIDTH)
        self.topics = nn.Parameter(torch.randn(words, width) * 0.02)
        self.common = Embedding(min(words, _COMMON), width // 2)
        self.places = nn.Parameter(torch.randn(2, _PLACES, width // 2) * 0.1)
        self.window = nn.Linear(width // 2 * 3, width)
        self.towers = nn.ModuleDict(
            {
                side: nn.Sequential(
                    nn.Linear(2 * width, 2 * settings.hidden),
                    nn.GELU(),
                    nn.Linear(2 * settings.hidden, width),
                )
                for side in ("context", "response")
            }
        )

    def encode(self, ids: Tensor, side: Literal["context", "response"]) -> Tensor:
        """Unit vectors [B, width]. A context's lies near those of the responses that suit it."""
        kept = ids * (torch.rand_like(ids, dtype=torch.float) > _DROPOUT) if self.training else ids
        topic = layer_norm(self._sum(kept), [self.width])
        lengths, order = (ids != PAD).sum(1).clamp(min=1).sort()
        parts = zip(order.chunk(_PARTS), lengths.chunk(_PARTS), strict=True)
        phrasing = torch.cat([self._phrasing(ids[rows, : sizes[-1]]) for rows, sizes in parts])
        both = torch.cat([topic, layer_norm(phrasing[order.argsort()], [self.width])], 1)
        return normalize(topic + self.towers[side](dropout(both, _DROPOUT, self.training)))

    def logits(self, batch: Pairs) -> Tensor:
        """[B, B]: every context against every response."""
        contexts = self.encode(batch.context, "context") * SHARPNESS
        return (contexts @ self.encode(batch.response, "response").T).float()

    def forward(self, batch: Pairs) -> Loss:
        """The cross entropy of each true response among the batch's."""
        own = torch.arange(len(batch.context), device=batch.context.device)
        return Loss(cross_entropy(self.logits(batch), own, reduction="none"), torch.ones_like(own))

    def _sum(self, ids: Tensor, weights: Tensor | None = None) -> Tensor:
        ids = known(ids, len(self.topics))
        return embedding_bag(
            ids, self.topics, mode="sum", per_sample_weights=weights, padding_idx=PAD
        )

    def _phrasing(self, ids: Tensor) -> Tensor:
        real, ahead = ids != PAD, torch.arange(ids.shape[1], device=ids.device)
        behind = (real.sum(1, keepdim=True) - 1 - ahead).clamp(0, _PLACES - 1)
        places = self.places[0, ahead.clamp(max=_PLACES - 1)] + embedding(behind, self.places[1])
        words = pad((self.common(ids) + places) * real[:, :, None], (0, 0, 1, 1))
        windows = self.window(torch.cat([words[:, :-2], words[:, 1:-1], words[:, 2:]], 2))
        return windows.masked_fill(~real[:, :, None], -9).max(1).values.float()
