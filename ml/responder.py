"""Weights plus prototypes: the object that answers messages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from ml.candidates import Candidate, Proposer
from ml.devices import choose_device
from ml.errors import UserError
from ml.model_folder import read_model_folder
from ml.retrieval.prototypes import Prototypes
from ml.settings import DecodingSettings, RetrievalSettings
from ml.systems import ABLATIONS, DEFAULT_SYSTEM, SYSTEMS, system_named
from ml.text import tokenize
from ml.training.encoded import CASING
from ml.writing import write

MAX_CONTEXT_TOKENS = 200  # of a longer message, the end is answered
MAX_CONTEXT_CHARACTERS = 10_000
_BEAMS_AT_ONCE = {"cpu": 640, "mps": 640, "cuda": 10_240}
_BATCHES_SORTED = 16


@dataclass(frozen=True)
class Reply:
    reply: str
    system: str
    score: float | None  # from the system's last step: BM25, a decoder or a reranker
    fallback: bool
    prototype: dict[str, str] | None  # pair_id, context and response
    inserted: dict[str, float]  # word → attention weight, heaviest first
    deleted: dict[str, float]

    def __str__(self) -> str:
        return self.reply

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Responder:
    def __init__(
        self,
        parts: Mapping[str, Path],
        decoding: DecodingSettings,
        retrieval: RetrievalSettings,
        device: str = "auto",
        seed: int | None = None,
    ) -> None:
        """`parts` are those of a model folder; a system needs only the networks that it uses."""
        self.decoding, self.device = decoding, choose_device(device)
        self.prototypes = Prototypes(parts["prototypes"], retrieval)
        self.proposer = Proposer(parts, self.prototypes, decoding, self.device, seed)
        if "vocabulary" in parts:
            self.casing = json.loads((parts["vocabulary"] / CASING).read_bytes())

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto", seed: int | None = None) -> Self:
        """Open a model folder. A `seed` makes `cvae`, the one system that samples, repeatable."""
        return cls(*read_model_folder(Path(folder)), RetrievalSettings(), device, seed)

    @property
    def systems(self) -> list[str]:
        """Those whose networks it has."""
        networks = self.proposer.networks.keys()
        return [name for name, system in SYSTEMS.items() if {*system.networks} <= networks]

    def reply(self, text: str, system: str = DEFAULT_SYSTEM) -> Reply:
        return self.suggest(text, 1, system)[0]

    def suggest(self, text: str, top: int, system: str = DEFAULT_SYSTEM) -> list[Reply]:
        """Up to `top` different replies, best first."""
        return next(self.answer([text], system, top))

    def answer(
        self, texts: Sequence[str], system: str = DEFAULT_SYSTEM, top: int = 1
    ) -> Iterator[list[Reply]]:
        """`suggest` for each text, decoded in batches."""
        if isinstance(texts, str):
            raise TypeError("`answer` takes a list of texts. For one text, call `reply`.")
        if top < 1:
            raise UserError(f"top is {top}; ask for at least 1 reply.")
        recipe = system_named(system)
        if lacking := [name for name in recipe.networks if name not in self.proposer.networks]:
            cure = (
                "An ablation answers only from its home, after `protoedit run --ablations`."
                if system in ABLATIONS
                else "Train the baselines with `protoedit run --all`, and use the model from then."
            )
            raise UserError(f"This model has no {lacking[0]} network. {cure}")
        size = max(1, _BEAMS_AT_ONCE[self.device.type] // self.proposer.beams(recipe, top))
        # A baseline attends to the context, so there a batch of like lengths saves padding.
        window = size * (1 if recipe.retrieves else _BATCHES_SORTED)
        for start in range(0, len(texts), window):
            contexts = [
                " ".join(tokenize(text[-MAX_CONTEXT_CHARACTERS:])[-MAX_CONTEXT_TOKENS:])
                for text in texts[start : start + window]
            ]
            order = sorted(range(len(contexts)), key=lambda place: contexts[place].count(" "))
            groups: dict[int, list[Candidate]] = {}
            for first in range(0, len(order), size):
                places = order[first : first + size]
                proposed = self.proposer.propose([contexts[at] for at in places], recipe, top)
                groups.update(zip(places, proposed, strict=True))
            for place in range(len(contexts)):
                yield self._replies(groups[place], system, top)

    def _replies(self, candidates: list[Candidate], system: str, top: int) -> list[Reply]:
        different: dict[str, Candidate] = {}
        for candidate in candidates:
            different.setdefault(candidate.tokens, candidate)
        replies = [self._reply(each, system) for each in islice(different.values(), top)]
        return replies or [self._fallback(system)]

    def _reply(self, candidate: Candidate, system: str) -> Reply:
        prototype = candidate.prototype
        if prototype and candidate.tokens == prototype.response_tokens:
            text = prototype.response
        else:
            text = write(candidate.tokens.split(), self.casing)
        names = "pair_id", "context", "response"
        shown = {name: getattr(prototype, name) for name in names} if prototype else None
        return Reply(
            text, system, candidate.score, False, shown, candidate.inserted, candidate.deleted
        )

    def _fallback(self, system: str) -> Reply:
        text = self.decoding.fallback or self.prototypes.commonest_response
        return Reply(text, system, None, True, None, {}, {})
