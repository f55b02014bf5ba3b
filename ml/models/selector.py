"""The network that finds a message's neighbours for edit-plus, and says what a sentence means."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ml.data.vocabulary import PAD, UNK
from ml.models.dual_encoder import DualEncoder
from ml.models.layers import first_uses, known
from ml.models.matcher import true_and_false
from ml.models.network import Pairs
from ml.settings import ModelSettings

_STOCK, _CENTRE_SAMPLE = 1500, 5000  # responses


class Selector(DualEncoder):
    rarity: Tensor  # [words]: inverse document frequency
    stock: Tensor  # by a bigram's hash: the chance that some of `_STOCK` responses use it
    length: Tensor  # of a usual response
    centre: Tensor  # [2, width]: the mean of the responses' two views

    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__(words, settings)
        self.register_buffer("rarity", torch.zeros(words))
        self.register_buffer("stock", torch.zeros(64 * words + 1))
        self.register_buffer("length", torch.zeros(()))
        self.register_buffer("centre", torch.zeros(2, self.width))

    def candidates(self, batch: Pairs) -> Tensor:
        """As the matcher's."""
        return self.logits(batch).gather(1, true_and_false(batch))

    def views(self, ids: Tensor) -> Tensor:
        """Of sentences, [B, 2, width]: each as a response, and as its words weighed by rarity."""
        words = normalize(self._sum(ids, self.rarity[known(ids, len(self.rarity))]))
        return torch.stack([self.encode(ids, "response"), words], 1)

    def centred(self, views: Tensor) -> Tensor:
        """Without what every response has in common."""
        return normalize(views - self.centre, dim=2)

    def blandness(self, ids: Tensor) -> Tensor:
        """The share of each sentence's bigrams that are stock phrases."""
        real = ids != PAD
        return (self.stock[self._bigrams(ids)] * real).sum(1) / real.sum(1).clamp(min=1)

    def weigh(self, ids: Tensor) -> Tensor:
        """Each token's rarity, from 0 to 1, at its first use. An unknown one has 1."""
        rarity = pad(self.rarity / self.rarity.max(), (0, 1), value=1)
        return rarity[ids.clamp(max=len(self.rarity))] * first_uses(ids)

    @torch.no_grad()
    def survey(self, responses: Tensor) -> None:
        """Learn what is usual, from a sample of training responses [N, T]."""
        ids, count = known(responses, len(self.rarity)).sort(1).values, len(responses)
        once = ids[ids != pad(ids, (1, -1))]
        self.rarity.copy_((count / (once.bincount(minlength=len(self.rarity)) + 1)).log())
        self.rarity.clamp_(min=0)[[PAD, UNK]] = 0
        uses = self._bigrams(responses)[responses != PAD].bincount(minlength=len(self.stock))
        self.stock.copy_(1 - (-uses * _STOCK / max(count, 10 * _STOCK)).exp())
        self.length.copy_((responses != PAD).sum() / count)
        self.centre.copy_(self.views(responses[:_CENTRE_SAMPLE]).mean(0))

    def _bigrams(self, ids: Tensor) -> Tensor:
        """A place in `stock` for each token with the one before it."""
        ids = known(ids, len(self.rarity))
        return (pad(ids, (1, -1)) * 1_000_003 + ids) % len(self.stock)
