"""Weights plus prototypes: the object that answers messages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice, repeat
from pathlib import Path
from typing import Any, Self

from ml.candidate import Candidate
from ml.devices import choose_device
from ml.errors import UserError
from ml.model_folder import read_model_folder
from ml.phrases import Phrases
from ml.plus.confidence import Calibration
from ml.plus.system import EditPlus
from ml.proposer import Proposer
from ml.retrieval.prototypes import Prototypes
from ml.settings import DecodingSettings, RetrievalSettings
from ml.systems import ABLATIONS, PLUS, SYSTEMS, System, default_system, system_named
from ml.text import TOKENIZER, TOKENIZERS
from ml.training.encoded import CASING
from ml.writing import learn_casing, write

MAX_CONTEXT_TOKENS = 200  # of a longer message, the end is answered
MAX_CONTEXT_CHARACTERS = 10_000
MAX_HISTORY = 4  # of more earlier turns, the last are used
_BEAMS_AT_ONCE = {"cpu": 640, "mps": 640, "cuda": 10_240}
_BATCHES_SORTED = 16


@dataclass(frozen=True)
class Reply:
    reply: str
    system: str
    score: float | None  # from the system's last step: BM25, a decoder or a reranker
    fallback: bool
    prototype: dict[str, str] | None  # pair_id, context and response
    inserted: dict[str, float]  # word → its share of the edit, heaviest first
    deleted: dict[str, float]
    confidence: float | None = None  # of edit-plus: the chance that the reply is a good one
    abstained: bool = False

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
        tokenizer: int = TOKENIZER,
        withheld: Phrases | None = None,
    ) -> None:
        """`parts` are those of a model folder; a system needs only the networks that it uses."""
        self.decoding, self.device = decoding, choose_device(device)
        self._tokenize = TOKENIZERS[tokenizer]
        self.prototypes = Prototypes(parts["prototypes"], retrieval, withheld)
        self.proposer = Proposer(parts, self.prototypes, decoding, self.device, seed)
        self.default_system, self._parts = default_system(parts), {*parts}
        if self.default_system == PLUS:
            self.plus = EditPlus.load(parts, self.prototypes, self.device)
            self.calibration = Calibration.load(parts["calibration"])
        if "vocabulary" in parts:
            self.casing = json.loads((parts["vocabulary"] / CASING).read_bytes())

    @classmethod
    def load(
        cls,
        folder: str | Path,
        device: str = "auto",
        seed: int | None = None,
        withheld: Phrases | None = None,
    ) -> Self:
        """Open a model folder. A `seed` makes `cvae`, the one system that samples, repeatable.

        What is `withheld` is kept out of the replies, beside what the folder itself withholds.
        """
        parts, manifest = read_model_folder(Path(folder))
        settings = manifest.decoding, RetrievalSettings()
        return cls(parts, *settings, device, seed, manifest.tokenizer, withheld)

    @property
    def systems(self) -> list[str]:
        """Those whose networks it has."""
        return [name for name, system in SYSTEMS.items() if {*system.networks} <= self._parts]

    def reply(
        self,
        text: str,
        system: str | None = None,
        *,
        history: Sequence[str] = (),
        min_confidence: float = 0,
    ) -> Reply:
        """`history` is the turns before `text`, oldest first."""
        return self.suggest(text, 1, system, history=history, min_confidence=min_confidence)[0]

    def suggest(
        self,
        text: str,
        top: int,
        system: str | None = None,
        *,
        history: Sequence[str] = (),
        min_confidence: float = 0,
    ) -> list[Reply]:
        """Up to `top` different replies, best first."""
        answers = self.answer(
            [text], system, top, histories=[history], min_confidence=min_confidence
        )
        return next(answers)

    def answer(
        self,
        texts: Sequence[str],
        system: str | None = None,
        top: int = 1,
        *,
        histories: Sequence[Sequence[str]] | None = None,
        min_confidence: float = 0,
    ) -> Iterator[list[Reply]]:
        """`suggest` for each text, decoded in batches."""
        if isinstance(texts, str):
            raise TypeError("`answer` takes a list of texts. For one text, call `reply`.")
        histories = [()] * len(texts) if histories is None else histories
        if len(histories) != len(texts) or any(isinstance(each, str) for each in histories):
            raise TypeError("A history is a list of turns, and each text needs one.")
        if top < 1:
            raise UserError(f"top is {top}; ask for at least 1 reply.")
        system = self.choose(system, min_confidence)
        groups = (
            map(self._plus_candidates, texts, histories, repeat(top))
            if system == PLUS
            else self._papers_candidates(texts, SYSTEMS[system], top)
        )
        for text, candidates in zip(texts, groups, strict=True):
            replies = self._replies(text, candidates, system, top)
            sure = [each for each in replies if (each.confidence or 0) >= min_confidence]
            yield sure or [self._abstention(replies[0])]

    def choose(self, system: str | None, min_confidence: float = 0) -> str:
        """The system that would answer, or an error that says why none can."""
        system = self.default_system if system is None else system
        if lacking := [name for name in system_named(system).networks if name not in self._parts]:
            cure = "Train the baselines with `protoedit run --all`, and use the model from then."
            if system in ABLATIONS:
                cure = "An ablation answers only from its home, after `protoedit run --ablations`."
            elif system == PLUS:
                cure = "Train it with `protoedit run`, and use the model from then."
            raise UserError(f"This model has no {lacking[0]} network. {cure}")
        if not 0 <= min_confidence <= 1:
            raise UserError(f"The least confidence is {min_confidence}; give one from 0 to 1.")
        if min_confidence and system != PLUS:
            raise UserError(f"{system} gives no confidence, so it cannot abstain. Use {PLUS}.")
        return system

    def _plus_candidates(self, text: str, history: Sequence[str], top: int) -> list[Candidate]:
        earlier = filter(None, map(self._tokens, history[-MAX_HISTORY:]))
        return self.plus.propose([*earlier, self._tokens(text)], top)

    def _papers_candidates(
        self, texts: Sequence[str], system: System, top: int
    ) -> Iterator[list[Candidate]]:
        size = max(1, _BEAMS_AT_ONCE[self.device.type] // self.proposer.beams(system, top))
        # A baseline attends to the context, so there a batch of like lengths saves padding.
        window = size * (1 if system.retrieves else _BATCHES_SORTED)
        for start in range(0, len(texts), window):
            contexts = [*map(self._tokens, texts[start : start + window])]
            order = sorted(range(len(contexts)), key=lambda place: contexts[place].count(" "))
            groups: dict[int, list[Candidate]] = {}
            for first in range(0, len(order), size):
                places = order[first : first + size]
                proposed = self.proposer.propose([contexts[at] for at in places], system, top)
                groups.update(zip(places, proposed, strict=True))
            yield from (groups[place] for place in range(len(contexts)))

    def _replies(
        self, text: str, candidates: list[Candidate], system: str, top: int
    ) -> list[Reply]:
        different: dict[str, Candidate] = {}
        for candidate in candidates:
            different.setdefault(candidate.tokens, candidate)
        # As written too, since the spaces between tokens hide a phrase such as C++.
        written = (self._reply(text, each, system) for each in different.values())
        replies = [
            *islice((r for r in written if not self.prototypes.withheld.match(r.reply)), top)
        ]
        return replies or [self._fallback(system)]

    def _reply(self, message: str, candidate: Candidate, system: str) -> Reply:
        prototype, tokens = candidate.prototype, candidate.tokens
        if prototype and tokens == prototype.response_tokens:
            text = prototype.response
        elif prototype and system == PLUS:
            sources = [message[-MAX_CONTEXT_CHARACTERS:], prototype.response]
            own = learn_casing(sources, [self._tokens(message), prototype.response_tokens])
            text = write(tokens.split(), self.casing | own)
        else:
            text = write(tokens.split(), self.casing)
        names = "pair_id", "context", "response"
        shown = {name: getattr(prototype, name) for name in names} if prototype else None
        changes = candidate.inserted, candidate.deleted
        confidence = self.calibration(candidate.evidence) if system == PLUS else None
        return Reply(text, system, candidate.score, False, shown, *changes, confidence)

    def _fallback(self, system: str) -> Reply:
        text = self.decoding.fallback or self.prototypes.commonest_response
        return Reply(text, system, None, True, None, {}, {}, 0.0 if system == PLUS else None)

    def _abstention(self, best: Reply) -> Reply:
        """It has no words, so a caller who overlooks `abstained` sends nothing doubtful."""
        return replace(best, reply="", prototype=None, inserted={}, deleted={}, abstained=True)

    def _tokens(self, text: str) -> str:
        return " ".join(self._tokenize(text[-MAX_CONTEXT_CHARACTERS:])[-MAX_CONTEXT_TOKENS:])
