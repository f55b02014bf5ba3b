"""Relevance: what a reply shares with the true response beyond what the context gives away."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ml.pretrained.encoder import encoder_for
from ml.pretrained.hub import ABOUT, fetching
from ml.runtime import Progress
from ml.systems import SYSTEMS

SAMPLE = 5000  # responses, whose mean is what every response has in common
_AT_ONCE = 2048


def _unit(vectors: np.ndarray) -> np.ndarray:
    """What is left of a vector after taking itself away is rounding error, and becomes zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 1e-4, norms, np.inf)


def shares_encoder(system: str, parts: Mapping[str, Path], judge: str) -> bool:
    """Whether a system chooses its replies by the encoder that judges them."""
    if "encoder" not in {*SYSTEMS[system].parts} & {*parts}:
        return False
    return (
        Path(json.loads((parts["encoder"] / ABOUT).read_bytes())["name"]).name == Path(judge).name
    )


@dataclass
class Relevance:
    name: str
    encode: Callable[[list[str]], np.ndarray]
    responses: Sequence[str]  # a sample of training responses
    _known: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def load(cls, name: str, responses: Sequence[str], device: str = "auto") -> Self:
        """`name` is "auto", or a sentence-transformers model: a folder, or its name on the hub."""
        from sentence_transformers import SentenceTransformer

        from ml.runtime.devices import choose_device

        name = encoder_for(responses) if name == "auto" else name
        with fetching(name, "evaluation.encoder") as options:
            model = SentenceTransformer(name, device=choose_device(device).type, **options)
        return cls(name, lambda texts: np.asarray(model.encode(texts, batch_size=128)), responses)

    def __call__(
        self, replies: Sequence[str], references: Sequence[str], contexts: Sequence[str]
    ) -> np.ndarray:
        """Of each reply. An empty one scores 0."""
        reply, reference, context = (
            _unit(self._embed(texts) - self._mean) for texts in (replies, references, contexts)
        )
        beyond = _unit(reference - (reference * context).sum(1, keepdims=True) * context)
        return (reply * beyond).sum(1) * np.array([bool(text.strip()) for text in replies])

    @cached_property
    def _mean(self) -> np.ndarray:
        return self._embed(self.responses).mean(0)

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        progress = Progress("sentences encoded", len(new))
        for start in range(0, len(new), _AT_ONCE):
            some = new[start : start + _AT_ONCE]
            self._known.update(zip(some, self.encode(some), strict=True))
            progress.advance(len(some))
        return _unit(np.array([self._known[text] for text in texts], np.float64))
