"""The dual LSTM of Lowe et al. 2015: how well a response suits a context."""

import math

import torch
from torch import Tensor, nn

from ml.data.vocabulary import PAD
from ml.models.layers import Embedding, last_state
from ml.models.network import Loss, Network, Pairs
from ml.settings import ModelSettings

FALSE_RESPONSES = 9


def true_and_false(batch: Pairs) -> Tensor:
    """For each row [B, 10]: itself, and then the next rows."""
    rows = torch.arange(len(batch.context), device=batch.context.device)
    return (rows[:, None] + rows[: 1 + FALSE_RESPONSES]) % len(rows)


class Matcher(Network):
    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__(words, settings)
        self.embedding = Embedding(words, settings.embedding)
        self.lstm = nn.LSTM(settings.embedding, settings.hidden, batch_first=True)
        self.m = nn.Parameter(torch.eye(settings.hidden))
        self.bias = nn.Parameter(torch.tensor(-math.log(FALSE_RESPONSES)))  # the prior odds
        # Forget gates start open, so that a sentence's first words reach its last state.
        nn.init.constant_(self.lstm.get_parameter("bias_hh_l0").chunk(4)[1], 3)

    def encode(self, ids: Tensor) -> Tensor:
        """Final states [B, H]."""
        embedded = self.embedding(ids)
        if ids.device.type != "cpu":
            return last_state(self.lstm(embedded)[0], ids)
        # A CPU pays for padding, so there the shorter half of the sentences goes apart.
        lengths, order = (ids != PAD).sum(1).clamp(min=1).sort()
        states = [
            last_state(self.lstm(embedded.index_select(0, rows)[:, : sizes[-1]])[0], ids[rows])
            for rows, sizes in zip(order.chunk(2), lengths.chunk(2), strict=True)
        ]
        return torch.cat(states).index_select(0, order.argsort())

    def logits(self, contexts: Tensor, responses: Tensor) -> Tensor:
        """cᵀ M r + b, for encoded contexts [B, H] and K encoded responses to each [B, K, H]."""
        return ((contexts @ self.m)[:, None].float() * responses).sum(2) + self.bias

    def candidates(self, batch: Pairs) -> Tensor:
        """Logits [B, 10]: the true response, then false ones.

        False responses are those of the next rows, so each response is encoded once.
        """
        others = true_and_false(batch)
        return self.logits(self.encode(batch.context), self.encode(batch.response)[others])

    def forward(self, batch: Pairs) -> Loss:
        """The cross entropy of each pair's candidates, summed."""
        logits = self.candidates(batch)
        true = torch.zeros_like(logits)
        true[:, 0] = 1
        loss = nn.functional.binary_cross_entropy_with_logits(logits, true, reduction="none")
        return Loss(loss.sum(1), true[:, 0])
