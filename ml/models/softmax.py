"""The distribution over the next word."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from ml.settings import ModelSettings

_CUTOFFS = (600, 3000)
IGNORED = -100  # by `cross_entropy`


def select(features: Tensor, targets: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The rows under `mask`, filled out with ignored ones to a round number.

    A CPU compiles and keeps a bfloat16 kernel for each shape, so few shapes save time and memory.
    """
    rows = mask.nonzero().squeeze(1)
    spare = (0, -len(rows) % 64)
    return features.index_select(0, pad(rows, spare)), pad(targets[rows], spare, value=IGNORED)


class Softmax(nn.Module):
    """Adaptive softmax (Grave et al. 2017) over ids that are ordered commonest first.

    The head scores the common words, and one entry for each tail of rarer ones. With no tails it
    is the full softmax. torch's own module cannot run under autocast, nor without a tail.
    """

    def __init__(self, width: int, words: int, settings: ModelSettings) -> None:
        super().__init__()
        cutoffs = _CUTOFFS if settings.softmax == "adaptive" else ()
        bounds = [*(cutoff for cutoff in cutoffs if cutoff < words), words]
        self.common, self.spans = bounds[0], list(pairwise(bounds))
        self.head = nn.Linear(width, self.common + len(self.spans))
        self.tails = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, width >> depth, bias=False), nn.Linear(width >> depth, end - start)
            )
            for depth, (start, end) in enumerate(self.spans, 1)
        )

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        """The summed negative log likelihood of `targets` [N], given `features` [N, width].

        A target of `IGNORED` costs nothing.
        """
        total, entries = features.new_zeros((), dtype=torch.float), targets
        for number, ((start, end), tail) in enumerate(zip(self.spans, self.tails, strict=True)):
            inside = (targets >= start) & (targets < end)
            entries = entries.masked_fill(inside, self.common + number)
            chosen, wanted = select(features, targets - start, inside)
            total += cross_entropy(tail(chosen), wanted, reduction="sum")
        return total + cross_entropy(self.head(features), entries, reduction="sum")

    def forward(self, features: Tensor) -> Tensor:
        """Log probabilities [..., words]."""
        head = self.head(features).log_softmax(-1)
        tails = [
            tail(features).log_softmax(-1).add_(head[..., self.common + number, None])
            for number, tail in enumerate(self.tails)
        ]
        return torch.cat([head[..., : self.common], *tails], -1) if tails else head
