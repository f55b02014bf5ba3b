"""A GRU decoder that attends to an encoded sentence, and may be steered by one vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, pad

from ml.data.vocabulary import END, PAD, START
from ml.models.layers import Attention, Embedding, known
from ml.models.network import Loss
from ml.models.softmax import Softmax, masked_losses
from ml.settings import ModelSettings


class Source(NamedTuple):
    """What a reply is decoded from."""

    states: Tensor  # [B, S, H]
    keys: Tensor  # [B, S, H / 2]: the states as attention sees them
    mask: Tensor  # [B, S]
    steer: Tensor  # [B, any]: joined to every input word
    start: Tensor  # [B, H]: the decoder's first state

    def take(self, rows: Tensor) -> Source:
        return Source(*(tensor[rows] for tensor in self))


class Decoder(nn.Module):
    def __init__(self, words: int, settings: ModelSettings, steer: int) -> None:
        super().__init__()
        width, hidden = settings.embedding, settings.hidden
        self.embedding = Embedding(words, width)
        self.bridge = nn.Linear(hidden, hidden)
        self.gru = nn.GRU(width + steer, hidden, batch_first=True)
        self.attention = Attention(hidden, hidden)
        self.readout = nn.Linear(width + 2 * hidden, width)
        self.softmax = Softmax(width, words, settings)

    def source(self, states: Tensor, last: Tensor, mask: Tensor, steer: Tensor) -> Source:
        return Source(states, self.attention.keys(states), mask, steer, self.bridge(last).tanh())

    def loss(self, source: Source, response: Tensor) -> Loss:
        """The negative log likelihood of each `response` [B, T], over its tokens and its end."""
        previous = pad(response, (1, 0), value=START)
        real = previous != PAD
        targets = pad(response, (0, 1))
        targets = known(targets.masked_fill(targets == PAD, END), self.embedding.num_embeddings)
        embedded = self.embedding(previous)
        # Attention is not fed back, so the whole sentence is one call of the GRU.
        steer = source.steer[:, None].expand(-1, embedded.shape[1], -1)
        states, _ = self.gru(torch.cat([embedded, steer], 2), source.start[None].float())
        features = self._features(embedded, states, source).flatten(0, 1)
        losses = masked_losses(self._word_losses, features, targets.flatten(), real.flatten())
        return Loss(losses.view(real.shape).sum(1), real.sum(1))

    def step(self, source: Source, previous: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """Advance K beams a source by a word: the softmax's input [B, K, E], and states [B, K, H].

        The GRU's cell is written out, so that a word or a steer that beams share is weighed once.
        """
        ((inputs, recurrent, input_bias, recurrent_bias),) = self.gru.all_weights
        width, hidden = self.embedding.embedding_dim, self.gru.hidden_size
        words, places = previous.unique(return_inverse=True)
        embedded = self.embedding(words)
        new = embedding(places, linear(embedded, inputs[:, :width], input_bias))
        if source.steer.shape[1]:
            new += linear(source.steer, inputs[:, width:])[:, None]
        old = linear(states, recurrent, recurrent_bias)
        reset, update = (new[..., :-hidden] + old[..., :-hidden]).sigmoid_().chunk(2, 2)
        states = new[..., -hidden:].addcmul(reset, old[..., -hidden:]).tanh_().lerp_(states, update)
        features = self._features(embedding(places, embedded), states, source)
        return self.readout(features).tanh_(), states

    def _word_losses(self, features: Tensor, targets: Tensor) -> Tensor:
        return self.softmax.loss(self.readout(features).tanh(), targets)

    def _features(self, embedded: Tensor, states: Tensor, source: Source) -> Tensor:
        attended, _ = self.attention(states, source.keys, source.states, source.mask)
        return torch.cat([embedded, states, attended], 2)
