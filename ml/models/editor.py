"""The editor of Wu et al. 2018. It reads beside the steps in docs/method.md."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ml.models.decoder import Decoder, Source
from ml.models.layers import Attention, Encoder
from ml.settings import ModelSettings
from ml.vocabulary import PAD


class Quadruples(NamedTuple):
    """Padded token ids, from before rare tokens become UNK."""

    context: Tensor
    prototype_context: Tensor
    prototype_response: Tensor
    response: Tensor


class Edit(NamedTuple):
    source: Source  # steered by the edit vector
    inserted: Tensor  # the weight of each token of the context; 0 if it is no insertion
    deleted: Tensor  # the same, for the prototype's context


def difference(ids: Tensor, other: Tensor) -> Tensor:
    """Marks the first use of each token that is in a row of `ids` but not of `other`."""
    shared = (ids[:, :, None] == other[:, None]).any(2)
    repeated = (ids[:, :, None] == ids[:, None]).tril(-1).any(2)
    return (ids != PAD) & ~shared & ~repeated


class Editor(nn.Module):
    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__()
        embedding, hidden = settings.embedding, settings.hidden
        self.encoder = Encoder(embedding, hidden)
        self.insertions = Attention(embedding, hidden)
        self.deletions = Attention(embedding, hidden)
        self.edit_vector = nn.Linear(2 * embedding, embedding)
        self.decoder = Decoder(words, settings)  # its embedding serves every part

    def edit(self, context: Tensor, prototype_context: Tensor, prototype_response: Tensor) -> Edit:
        states, last = self.encoder(prototype_response, self.decoder.embedding(prototype_response))
        pooled_in, inserted = self._pool(self.insertions, context, prototype_context, last)
        pooled_out, deleted = self._pool(self.deletions, prototype_context, context, last)
        z = self.edit_vector(torch.cat([pooled_in, pooled_out], 1)).tanh()
        source = self.decoder.source(states, last, prototype_response != PAD, z)
        return Edit(source, inserted, deleted)

    def forward(self, batch: Quadruples) -> tuple[Tensor, Tensor]:
        """The responses' summed negative log likelihood, and the tokens that it is over."""
        edit = self.edit(batch.context, batch.prototype_context, batch.prototype_response)
        return self.decoder.loss(edit.source, batch.response)

    def _pool(
        self, attention: Attention, ids: Tensor, other: Tensor, last: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The tokens of `ids` that `other` lacks, pooled [B, E], and their weights [B, S]."""
        words = self.decoder.embedding(ids)
        keys = attention.keys(words)
        pooled, weights = attention(last[:, None], keys, words, difference(ids, other))
        return pooled[:, 0], weights[:, 0]
