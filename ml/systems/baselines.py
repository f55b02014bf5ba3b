"""The paper's three systems that write a reply from nothing."""

from itertools import chain

import numpy as np
import torch

from ml.models.cvae import LATENT
from ml.models.network import Pairs
from ml.systems.answerer import Model
from ml.systems.drafts import Draft, ranked
from ml.systems.paper import Groups, PapersAnswerer

_MOST_DRAWS = 50  # of the CVAE's latent, for one context


class Attention(PapersAnswerer):
    batches_sorted = 16  # it attends to the context, so a batch of like lengths saves padding

    def drafts(self, contexts: list[str], top: int) -> Groups:
        s2sa = self.model.parts["s2sa"]
        return self.search(s2sa.decoder, s2sa.source(*self.encode(contexts)), self.beams(top))


class MutualInformation(Attention):
    """Ranked by log p(R | C) and log p(C | R), each a mean over its tokens (Li et al. 2016)."""

    def beams(self, top: int) -> int:
        return self.decoding.mmi_beam

    def drafts(self, contexts: list[str], top: int) -> Groups:
        groups = zip(contexts, super().drafts(contexts, top), strict=True)
        return [group and self._reranked(context, group) for context, group in groups]

    def _reranked(self, context: str, group: list[Draft]) -> list[Draft]:
        weight, penalty = self.decoding.mmi_weight, self.decoding.length_penalty
        replies = [each.tokens for each in group]
        loss = self.model.parts["reverse"](Pairs(*self.encode(replies, [context] * len(group))))
        forwards = [each.score * (len(each.tokens.split()) + 1) ** (penalty - 1) for each in group]
        scores = np.dot([1 - weight, weight], [forwards, (-loss.total / loss.units).tolist()])
        return ranked([*map(Draft, replies, scores.tolist())])


class Variational(Attention):
    """The best reply for each latent, in the order drawn."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.rng = np.random.default_rng(model.seed)

    def beams(self, top: int) -> int:
        return self.decoding.beam * min(top, _MOST_DRAWS)

    def drafts(self, contexts: list[str], top: int) -> Groups:
        cvae, draws = self.model.parts["cvae"], min(top, _MOST_DRAWS)
        context = self.encode(contexts)[0].repeat_interleave(draws, 0)
        noise = torch.from_numpy(self.rng.standard_normal((len(context), LATENT), np.float32))
        source = cvae.source(context, noise.to(self.model.device))
        best = [beam[:1] for beam in self.search(cvae.decoder, source, self.decoding.beam)]
        return [[*chain(*best[start : start + draws])] for start in range(0, len(best), draws)]
