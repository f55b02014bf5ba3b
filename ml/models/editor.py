"""The editor of Wu et al. 2018. It reads beside the steps in docs/method.md."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ml.data.vocabulary import PAD
from ml.models.decoder import Decoder, Source
from ml.models.layers import Attention, Encoder, among, first_uses
from ml.models.network import Loss, Network
from ml.settings import ModelSettings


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
    return (ids != PAD) & ~among(ids, other) & first_uses(ids)


class Editor(Network):
    def __init__(
        self, words: int, settings: ModelSettings, inserts: bool = True, deletes: bool = True
    ) -> None:
        """An ablation turns `inserts` or `deletes` off, which empties that set of words."""
        super().__init__(words, settings, inserts=inserts, deletes=deletes)
        self.inserts, self.deletes = inserts, deletes
        embedding, hidden = settings.embedding, settings.hidden
        self.encoder = Encoder(embedding, hidden)
        self.insertions = Attention(embedding, hidden)
        self.deletions = Attention(embedding, hidden)
        self.edit_vector = nn.Linear(2 * embedding, embedding)
        self.decoder = Decoder(words, settings, embedding)  # its embedding serves every part

    def edit(self, context: Tensor, prototype_context: Tensor, prototype_response: Tensor) -> Edit:
        sentences = context, prototype_context, prototype_response
        asked, asked_before, said_before = self.decoder.embedding.each(sentences)
        states, last = self.encoder(prototype_response, said_before)
        new = difference(context, prototype_context) & self.inserts
        old = difference(prototype_context, context) & self.deletes
        pooled_in, inserted = _pool(self.insertions, asked, new, last)
        pooled_out, deleted = _pool(self.deletions, asked_before, old, last)
        z = self.edit_vector(torch.cat([pooled_in, pooled_out], 1)).tanh()
        source = self.decoder.source(states, last, prototype_response != PAD, z)
        return Edit(source, inserted, deleted)

    def forward(self, batch: Quadruples) -> Loss:
        edit = self.edit(batch.context, batch.prototype_context, batch.prototype_response)
        return self.decoder.loss(edit.source, batch.response)


def _pool(attention: Attention, words: Tensor, mask: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The embedded `words` under `mask`, pooled [B, E], and their weights [B, S]."""
    pooled, weights = attention(last[:, None], attention.keys(words), words, mask)
    return pooled[:, 0], weights[:, 0]
