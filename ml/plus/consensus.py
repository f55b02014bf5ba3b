"""What a message's neighbours agree that a reply should say.

One neighbour's response is a noisy guess at the true one. Their mean is a far better guess, and the
candidate nearest to it has the least expected risk (Kumar and Byrne 2004).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ml.data.vocabulary import PAD
from ml.models.layers import among, first_uses
from ml.models.selector import Selector
from ml.plus.plan import Plan

_STEEPNESS = 3  # of likeness, so that only a context very like the message counts
_NEARLY_ALL = 0.9  # of a message's words, weighed by rarity
_DECISIVE = 3  # a score that outweighs all others


class Offers(NamedTuple):
    """Padded ids, in which an unknown token has one id throughout."""

    message: Tensor  # [1, S]
    contexts: Tensor  # [N, S]: of each reply's prototype
    replies: Tensor  # [N, T]


class Consensus:
    def __init__(self, selector: Selector, plan: Plan, query: Tensor, neighbours: Offers) -> None:
        self.selector, self.plan, self.query = selector, plan, query
        views, message = selector.views(neighbours.replies), selector.views(neighbours.message)
        mean, said = selector.centred(views).mean(0), selector.centred(message)[0]
        # What the message has already said is no answer to it.
        mean -= plan.echo * (mean * said).sum(1, keepdim=True) * said
        self.strength, self.direction = float(mean.norm(dim=1).mean()), normalize(mean)
        self.neighbours = self._score(neighbours, views)  # their scores

    def score(self, offers: Offers) -> list[float]:
        return self._score(offers, self.selector.views(offers.replies))

    def _score(self, offers: Offers, views: Tensor) -> list[float]:
        selector, plan, replies = self.selector, self.plan, offers.replies
        likeness = self._likeness(offers)
        return (
            views[:, 0] @ self.query
            + plan.agreement * (selector.centred(views) * self.direction).sum((1, 2))
            + plan.likeness * likeness**_STEEPNESS
            + _DECISIVE * self._beyond_the_selector(offers)
            - plan.leftovers * likeness * self._leftovers(offers)
            - plan.blandness * selector.blandness(replies)
            - plan.repeats * _repeated_bigrams(replies)
            - plan.rambling * ((replies != PAD).sum(1) - selector.length).clamp(min=0)
        ).tolist()

    def _likeness(self, offers: Offers) -> Tensor:
        """The cosine of each context's words with the message's."""
        message, contexts, _ = offers
        ours, theirs = (normalize(self.selector.weigh(ids)) for ids in (message, contexts))
        return (theirs * ((contexts[:, :, None] == message[0]) * ours[0]).sum(2)).sum(1)

    def _beyond_the_selector(self, offers: Offers) -> Tensor:
        """Whether each context has nearly all of the message, an unknown word included.

        The selector cannot judge such a pair, which may be newer than its weights.
        """
        message, contexts, _ = offers
        held = among(message, contexts)
        unknown = (held & (message >= len(self.selector.rarity))).any(1)
        return unknown & (held * normalize(self.selector.weigh(message))).norm(dim=1).gt(
            _NEARLY_ALL
        )

    def _leftovers(self, offers: Offers) -> Tensor:
        """The rarest word that each reply has from its prototype's context, and not the message."""
        message, contexts, replies = offers
        left = among(replies, contexts) & ~among(replies, message)
        return (self.selector.weigh(replies) * left).amax(1)


def _repeated_bigrams(ids: Tensor) -> Tensor:
    return torch.sum(~first_uses(ids[:, :-1] << 32 | ids[:, 1:]) & (ids[:, 1:] != PAD), 1)
