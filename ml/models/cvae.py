"""The conditional VAE of Zhao et al. 2017. Its latent steers the decoder as an edit vector does."""

import torch
from torch import Tensor, nn

from ml.data.vocabulary import PAD
from ml.models.decoder import Decoder, Source
from ml.models.layers import Encoder, known
from ml.models.network import Loss, Network, Pairs
from ml.settings import ModelSettings

LATENT = 200


def gaussian_kl(posterior: Tensor, prior: Tensor) -> Tensor:
    """KL(posterior ‖ prior) [B]. Each Gaussian is its mean, then its log variance."""
    mean, log_variance = posterior.chunk(2, 1)
    prior_mean, prior_log_variance = prior.chunk(2, 1)
    log_ratio = log_variance - prior_log_variance
    distance = (mean - prior_mean).square() / prior_log_variance.exp()
    return (log_ratio.exp() - log_ratio + distance - 1).sum(1) / 2


def _draw(gaussian: Tensor, noise: Tensor) -> Tensor:
    mean, log_variance = gaussian.chunk(2, 1)
    return mean + noise * (log_variance / 2).exp()


def _mlp(inputs: int, inner: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, inner), nn.Tanh(), nn.Linear(inner, outputs))


class CVAE(Network):
    kl_weight: Tensor

    def __init__(self, words: int, settings: ModelSettings) -> None:
        super().__init__(words, settings)
        embedding, hidden = settings.embedding, settings.hidden
        self.encoder = Encoder(embedding, hidden)  # of contexts and of responses
        self.recognition = nn.Linear(2 * hidden, 2 * LATENT)
        self.prior = _mlp(hidden, 2 * LATENT, 2 * LATENT)
        self.bag_of_words = _mlp(hidden + LATENT, embedding, words)
        self.decoder = Decoder(words, settings, steer=LATENT)
        self.register_buffer("kl_weight", torch.ones(()), persistent=False)

    def anneal(self, progress: float) -> None:
        self.kl_weight.fill_(min(1, 2 * progress))  # so half of the run trains the true bound

    def source(self, context: Tensor, noise: Tensor) -> Source:
        """With a latent from the prior, drawn with standard normal `noise` [B, LATENT]."""
        states, last = self._encode(context)
        return self.decoder.source(states, last, context != PAD, _draw(self.prior(last), noise))

    def forward(self, batch: Pairs) -> Loss:
        """The total is the negative evidence lower bound, so its perplexity is an upper bound."""
        context, response = batch
        states, last = self._encode(context)
        posterior = self.recognition(torch.cat([last, self._encode(response)[1]], 1)).float()
        z = _draw(posterior, torch.randn_like(posterior[:, :LATENT]))
        kl = gaussian_kl(posterior, self.prior(last).float())
        words = self.decoder.loss(self.decoder.source(states, last, context != PAD, z), response)
        # The latent must also foretell the response's words, or the decoder learns to ignore it.
        foretold = self.bag_of_words(torch.cat([last, z], 1)).float().log_softmax(1)
        bag = -(foretold.gather(1, known(response, foretold.shape[1])) * (response != PAD)).sum(1)
        return Loss(words.total + kl, words.units, words.total + self.kl_weight * kl + bag, kl)

    def _encode(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.encoder(ids, self.decoder.embedding(ids))
