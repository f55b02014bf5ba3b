"""What a message's neighbours agree that a reply should say.

One neighbour's response is a noisy guess at the true one. Their mean is a far better guess, and the
candidate nearest to it has the least expected risk (Kumar and Byrne 2004).
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ml.models.selector import Selector
from ml.plus.plan import Plan
from ml.vocabulary import PAD


class Consensus:
    def __init__(
        self, selector: Selector, plan: Plan, message: Tensor, query: Tensor, responses: Tensor
    ) -> None:
        """From the ids of the message [1, S] and of its neighbours' responses [N, T]."""
        self.selector, self.plan, self.query = selector, plan, query
        views = selector.views(responses)
        mean, said = selector.centred(views).mean(0), selector.centred(selector.views(message))[0]
        # What the message has already said is no answer to it.
        mean -= plan.echo * (mean * said).sum(1, keepdim=True) * said
        self.strength, self.direction = float(mean.norm(dim=1).mean()), normalize(mean)
        self.neighbours = self._score(responses, views)  # their scores

    def score(self, candidates: Tensor) -> Tensor:
        return self._score(candidates, self.selector.views(candidates))

    def _score(self, ids: Tensor, views: Tensor) -> Tensor:
        plan = self.plan
        return (
            views[:, 0] @ self.query
            + plan.agreement * (self.selector.centred(views) * self.direction).sum((1, 2))
            - plan.blandness * self.selector.blandness(ids)
            - plan.repeats * repeated_bigrams(ids)
            - plan.rambling * ((ids != PAD).sum(1) - self.selector.length).clamp(min=0)
        )


def repeated_bigrams(ids: Tensor) -> Tensor:
    bigrams = ids[:, :-1] << 32 | ids[:, 1:]
    again = (bigrams[:, :, None] == bigrams[:, None]).tril(-1).any(2)
    return torch.sum(again & (ids[:, 1:] != PAD), 1)
