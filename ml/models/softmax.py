"""The distribution over the next word."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad

from ml.settings import ModelSettings

_CUTOFFS = (600, 3000)
IGNORED = -100  # by `cross_entropy`


def masked_losses(
    loss: Callable[[Tensor, Tensor], Tensor], features: Tensor, targets: Tensor, mask: Tensor
) -> Tensor:
    """The `loss` of each row under `mask` [N], and zero for the others."""
    if features.is_cuda:  # picking the rows out would wait for the GPU, and costs more than they do
        return loss(features, targets.masked_fill(~mask, IGNORED))
    rows = mask.nonzero().squeeze(1)
    # A CPU compiles and keeps a bfloat16 kernel for each shape, so the count is rounded up.
    spare = (0, -len(rows) % 64)
    chosen = features.index_select(0, pad(rows, spare)), pad(targets[rows], spare, value=IGNORED)
    losses = features.new_zeros(len(mask), dtype=torch.float)
    return losses.index_add(0, pad(rows, spare), loss(*chosen))


def _losses(layer: nn.Module, features: Tensor, targets: Tensor) -> Tensor:
    """The cross entropy of each of `targets`, under the logits that `layer` gives."""
    if not (isinstance(layer, nn.Linear) and torch.is_autocast_enabled("cuda")):
        return cross_entropy(layer(features), targets, reduction="none")
    # A GPU's fast products need round widths, so words that cannot occur are added.
    spare = -layer.out_features % 64
    weight = pad(layer.weight.bfloat16(), (0, 0, 0, spare))
    logits = linear(features, weight, pad(layer.bias, (0, spare), value=-1e9))
    with torch.autocast("cuda", enabled=False):  # which would copy every word's score to float32
        return cross_entropy(logits, targets, reduction="none").float()


class Softmax(nn.Module):
    """Adaptive softmax (Grave et al. 2017) over ids that are ordered commonest first.

    The head scores the common words, and one entry for each tail of rarer ones. With no tails it
    is the full softmax. torch's own module cannot run under autocast, nor without a tail.
    """

    def __init__(self, width: int, words: int, settings: ModelSettings) -> None:
        super().__init__()
        cutoffs = _CUTOFFS if settings.softmax == "adaptive" else ()
        bounds = [*(cutoff for cutoff in cutoffs if cutoff < words), words]
        self.words, self.common, self.spans = words, bounds[0], list(pairwise(bounds))
        self.head = nn.Linear(width, self.common + len(self.spans))
        self.tails = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, width >> depth, bias=False), nn.Linear(width >> depth, end - start)
            )
            for depth, (start, end) in enumerate(self.spans, 1)
        )

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        """The negative log likelihood of each of `targets` [N], given `features` [N, width].

        A target of `IGNORED` costs nothing.
        """
        in_tails, entries = [], targets
        for number, ((start, end), tail) in enumerate(zip(self.spans, self.tails, strict=True)):
            inside = (targets >= start) & (targets < end)
            entries = entries.masked_fill(inside, self.common + number)
            in_tails.append(
                masked_losses(partial(_losses, tail), features, targets - start, inside)
            )
        return sum(in_tails, _losses(self.head, features, entries))

    def forward(self, features: Tensor) -> Tensor:
        """Log probabilities [..., words]."""
        head = self.head(features).log_softmax(-1)
        tails = [
            tail(features).log_softmax(-1).add_(head[..., self.common + number, None])
            for number, tail in enumerate(self.tails)
        ]
        return torch.cat([head[..., : self.common], *tails], -1) if tails else head
