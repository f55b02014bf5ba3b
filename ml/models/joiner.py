"""Whether the rest of a response follows from an opening. edit-plus checks its edits with it."""

import torch
from torch import Tensor

from ml.models.dual_encoder import SHARPNESS, DualEncoder
from ml.models.network import Pairs
from ml.settings import ModelSettings

_TURNED_AWAY = 0.5  # the share of people's own joins that would not pass


class Joiner(DualEncoder):
    """An opening stands where a context does."""

    bar: Tensor  # the cosine that a join needs; none has it until the bar is set

    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__(words, settings)
        self.register_buffer("bar", torch.tensor(torch.inf))

    def logits(self, batch: Pairs) -> Tensor:
        """[B, 2B]: each opening against every rest, and then against every opening.

        So it learns that a reply does not open twice, as in "yes , it is . yes , i think so".
        """
        openings = self.encode(batch.context, "context") * SHARPNESS
        rests = torch.cat([self.encode(side, "response") for side in batch[::-1]])
        return (openings @ rests.T).float()

    @torch.no_grad()
    def set_bar(self, joins: Pairs) -> None:
        """From true joins that it was not trained on."""
        cosines = self.encode(joins.context, "context") * self.encode(joins.response, "response")
        self.bar.copy_(cosines.sum(1).quantile(_TURNED_AWAY))

    def passes(self, openings: Tensor, rests: Tensor) -> Tensor:
        """[openings, rests]"""
        return self.encode(openings, "context") @ self.encode(rests, "response").T >= self.bar
