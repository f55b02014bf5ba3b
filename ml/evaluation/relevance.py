"""Relevance: what a reply shares with the true response beyond what the context gives away."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ml.runtime import Progress, UserError, has_relevance, log
from ml.text.tokens import tokenize, words

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SAMPLE = 5000  # responses, whose mean is what every response has in common
_ONLY_ENGLISH = frozenset(("the", "you", "and", "it", "of", "that", "what", "this", "with", "have"))
_AT_ONCE = 2048


def encoder_for(sentences: Sequence[str]) -> str:
    said = words(tokenize(" ".join(sentences)))
    latin, english = sum(map(str.isascii, said)), sum(word in _ONLY_ENGLISH for word in said)
    return ENGLISH if latin >= 0.95 * len(said) and english >= 0.03 * len(said) else MULTILINGUAL


def _is_here(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    cache = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    return Path(name).is_dir() or any(
        isinstance(try_to_load_from_cache(repository, weights, cache), str)
        for repository in (name, f"sentence-transformers/{name}")
        for weights in ("model.safetensors", "pytorch_model.bin")
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    """What is left of a vector after taking itself away is rounding error, and becomes zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 1e-4, norms, np.inf)


@dataclass
class Relevance:
    name: str
    encode: Callable[[list[str]], np.ndarray]
    responses: Sequence[str]  # a sample of training responses
    _known: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def load(cls, name: str, responses: Sequence[str], device: str = "auto") -> Self:
        """`name` is "auto", or a sentence-transformers model: a folder, or its name on the hub."""
        if not has_relevance():
            raise UserError("Relevance needs its extra: `pip install 'protoedit[relevance]'`.")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        from ml.runtime.devices import choose_device

        disable_progress_bar()
        name = encoder_for(responses) if name == "auto" else name
        where, here = choose_device(device).type, _is_here(name)  # then the hub is never asked
        if not here:
            log.info(f"downloading {name}, which judges relevance")
        try:
            model = SentenceTransformer(name, device=where, local_files_only=here)
        except (OSError, ValueError) as error:
            raise UserError(
                f"The sentence encoder {name} cannot be loaded: {str(error).splitlines()[0]} "
                "Check its name and the network, or give a folder that holds it."
            ) from error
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
