"""Sequence to sequence with attention: the editor's encoder and decoder, and no prototype."""

from torch import Tensor

from ml.data.vocabulary import PAD
from ml.models.decoder import Decoder, Source
from ml.models.layers import Encoder
from ml.models.network import Loss, Network, Pairs
from ml.settings import ModelSettings


class Seq2Seq(Network):
    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__(words, settings)
        self.encoder = Encoder(settings.embedding, settings.hidden)
        self.decoder = Decoder(words, settings, steer=0)

    def source(self, context: Tensor) -> Source:
        states, last = self.encoder(context, self.decoder.embedding(context))
        return self.decoder.source(states, last, context != PAD, steer=last[:, :0])

    def forward(self, batch: Pairs) -> Loss:
        return self.decoder.loss(self.source(batch.context), batch.response)
