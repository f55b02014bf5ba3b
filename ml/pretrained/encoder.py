"""The sentence encoder: a unit vector for each text, near those of texts that mean the same."""

import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ml.data.exchanges import Exchanges
from ml.parts import Facts, PartBuild
from ml.pretrained.hub import ENGLISH, MULTILINGUAL, Loaded, converted, fetching
from ml.pretrained.network import Network
from ml.runtime import Progress
from ml.text.language import is_english

_MOST_TOKENS = 128  # of a longer text, the first and last halves of this are read
_AT_ONCE, _SAMPLE, _REMEMBERED = 20_000, 2000, 4096
_UNRELATED = (
    "The kettle is broken.",
    "Which planet is the largest?",
    "She scored twice in the final.",
    "Please send me last month's invoice.",
)


def encoder_for(texts: Sequence[str]) -> str:
    return ENGLISH if is_english(texts) else MULTILINGUAL


def _load(name: str) -> Loaded:
    with fetching(name, "replies.encoder") as options:
        from sentence_transformers import SentenceTransformer

        eager = {"attn_implementation": "eager"}
        model = SentenceTransformer(name, device="cpu", model_kwargs=eager, **options)
    return Loaded(
        model,
        lambda ids, mask: model({"input_ids": ids, "attention_mask": mask})["sentence_embedding"],
        model.tokenizer,
        {"name": Path(name).name if Path(name).is_dir() else name},
    )


def build(part: PartBuild) -> Facts:
    if (name := part.settings.replies.encoder) == "auto":
        exchanges = part.inputs.get("exchanges")
        texts = Exchanges.read(exchanges, "train").sample(_SAMPLE) if exchanges else []
        name = encoder_for(texts or part.approved.texts[:_SAMPLE])
    shutil.copytree(converted(name, _load), part.folder, dirs_exist_ok=True)
    return {"encoder": name}


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder)
        self._network.tokenizer.no_truncation()
        self.name: str = self._network.about["name"]
        self._known = dict[str, np.ndarray]()

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(converted(name, _load))

    def each(self, texts: Sequence[str]) -> np.ndarray:
        """For a few texts. One always gets the same vector."""
        return _unit(np.array(self._network.each(self._ids(texts))))

    def remembered(self, texts: Sequence[str]) -> np.ndarray:
        """The same, for turns that will be read again as their conversation goes on."""
        known = self._known = self._known if len(self._known) < _REMEMBERED else {}
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, self.each(new), strict=True))
        return np.array([known[text] for text in texts])

    def all(self, texts: Sequence[str], dtype: type = np.float32) -> np.ndarray:
        """For many. As int8 they are scaled by `scale`."""
        vectors: np.ndarray = np.empty((len(texts), self.width), dtype)
        progress = Progress("texts encoded", len(texts))
        for start in range(0, len(texts), _AT_ONCE):
            ids = self._ids(texts[start : start + _AT_ONCE])
            places, outputs = zip(*self._network.batched(ids, progress), strict=True)
            some = _unit(np.array(outputs))
            vectors[start + np.array(places)] = to_bytes(some) if dtype is np.int8 else some
        return vectors

    @property
    def width(self) -> int:
        return self._unrelated.shape[1]

    @cached_property
    def mark(self) -> str:
        """Tells its stored vectors from another encoder's."""
        return self.each(["A key."]).round(2).tobytes().hex()[:256]

    def likeness(self, cosines: np.ndarray) -> np.ndarray:
        """On one scale for every encoder: 0 for unrelated texts, and 1 for the same."""
        return (cosines - self.floor) / (1 - self.floor)

    @cached_property
    def floor(self) -> float:
        """The cosine of texts that have nothing in common, which for some encoders is 0.7."""
        cosines = self._unrelated @ self._unrelated.T
        return float(cosines[np.triu_indices(len(cosines), 1)].mean())

    @cached_property
    def _unrelated(self) -> np.ndarray:
        return self.each(_UNRELATED)

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        half, encode = _MOST_TOKENS // 2, self._network.tokenizer.encode
        whole = (encode(text.encode(errors="replace").decode()).ids for text in texts)
        return [ids if len(ids) <= _MOST_TOKENS else ids[:half] + ids[-half:] for ids in whole]


def scale(width: int) -> float:
    """No element of a unit vector is usually above 6 / √width, which becomes the largest byte."""
    return 127 / 6 * width**0.5


def to_bytes(vectors: np.ndarray) -> np.ndarray:
    return (vectors * scale(vectors.shape[-1])).round().clip(-127, 127).astype(np.int8)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
