"""Weights plus prototypes: the object that answers messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from ml.manifest import Manifest
from ml.model_folder import read_model_folder
from ml.parts import PARTS
from ml.retrieval.prototypes import Prototypes
from ml.runtime import UserError
from ml.settings import RetrievalSettings
from ml.systems import SYSTEMS, default_system, system_named, systems_with
from ml.systems.answerer import Answerer, Candidate, Conversation, Model
from ml.systems.guard import Guard
from ml.text.phrases import Phrases
from ml.text.tokens import TOKENIZERS

MAX_CONTEXT_CHARACTERS = 10_000  # of a longer turn, the end is read
_CURES = {
    None: "Train it with `protoedit run`, and use the model from then.",
    "--all": "Train the baselines with `protoedit run --all`, and use the model from then.",
    "--ablations": "An ablation answers only from its home, after `protoedit run --ablations`.",
}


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
        folders: Mapping[str, Path],
        manifest: Manifest,
        device: str = "auto",
        seed: int | None = None,
        withheld: Phrases | None = None,
        retrieval: RetrievalSettings | None = None,
    ) -> None:
        """It answers with every system whose parts are among the `folders`."""
        import torch  # which Dagster's steps that only clean or mine need not wait for

        from ml.runtime.devices import choose_device

        where, search = choose_device(device), retrieval or RetrievalSettings()
        prototypes = Prototypes(folders["prototypes"], search, withheld, manifest.indexed)
        parts = {n: resolve_name(PARTS[n].load)(folders[n]) for n in folders if PARTS[n].load}
        for part in parts.values():
            if isinstance(part, torch.nn.Module):
                part.to(where)
        guard, tokenize = Guard(prototypes.withheld), TOKENIZERS[manifest.tokenizer]
        self.model = Model(
            folders, parts, prototypes, guard, manifest.decoding, tokenize, where, seed
        )
        self.systems, self.default_system = systems_with(folders), default_system(folders)
        self.answerers: dict[str, Answerer] = {
            name: resolve_name(SYSTEMS[name].answerer)(self.model, **SYSTEMS[name].options)
            for name in self.systems
        }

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
        return cls(*read_model_folder(Path(folder)), device, seed, withheld)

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
        cut = slice(-MAX_CONTEXT_CHARACTERS, None)
        conversations = [
            Conversation(text[cut], [turn[cut] for turn in history])
            for text, history in zip(texts, histories, strict=True)
        ]
        for candidates in self.answerers[system].propose(conversations, top):
            allowed = (c for c in candidates if self.model.guard.allows(c.text, c.prototype))
            replies = [_reply(each, system) for each in islice(allowed, top)]
            replies = replies or [self._fallback(system)]
            sure = [each for each in replies if (each.confidence or 0) >= min_confidence]
            yield sure or [_abstention(replies[0])]

    def choose(self, system: str | None, min_confidence: float = 0) -> str:
        """The system that would answer, or an error that says why none can."""
        system = self.default_system if system is None else system
        for part in system_named(system).parts:
            if part not in self.model.folders:
                what = f"{part} network" if PARTS[part].trained else part
                raise UserError(f"This model has no {what}. {_CURES[PARTS[part].on_request]}")
        if not 0 <= min_confidence <= 1:
            raise UserError(f"The least confidence is {min_confidence}; give one from 0 to 1.")
        if min_confidence and not SYSTEMS[system].confident:
            others = " or ".join(name for name, each in SYSTEMS.items() if each.confident)
            raise UserError(f"{system} gives no confidence, so it cannot abstain. Use {others}.")
        return system

    def _fallback(self, system: str) -> Reply:
        usual = self.model.prototypes.commonest_response
        text = self.model.decoding.fallback or (usual if self.model.guard.allows(usual) else "")
        confidence = 0.0 if SYSTEMS[system].confident else None
        return Reply(text, system, None, True, None, {}, {}, confidence)


def _reply(made: Candidate, system: str) -> Reply:
    names = "pair_id", "context", "response"
    shown = {name: getattr(made.prototype, name) for name in names} if made.prototype else None
    changes = made.inserted, made.deleted
    return Reply(made.text, system, made.score, False, shown, *changes, made.confidence)


def _abstention(best: Reply) -> Reply:
    """It has no words, so a caller who overlooks `abstained` sends nothing doubtful."""
    return replace(best, reply="", prototype=None, inserted={}, deleted={}, abstained=True)
