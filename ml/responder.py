"""Weights plus prototypes: the object that answers messages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ml.beam import beam_search
from ml.devices import choose_device
from ml.errors import UserError
from ml.model_folder import read_model_folder
from ml.models.editor import Editor
from ml.models.matcher import Matcher
from ml.models.weights import load_network
from ml.retrieval.prototypes import Prototype, Prototypes
from ml.settings import DecodingSettings, RetrievalSettings
from ml.systems import DEFAULT_SYSTEM, System, system_named
from ml.text import tokenize
from ml.training.encoded import CASING, VOCABULARY
from ml.vocabulary import Vocabulary
from ml.writing import write

MAX_CONTEXT_TOKENS = 200  # of a longer message, the end is answered
_MAX_CONTEXT_CHARACTERS = 10_000
_BEAMS_AT_ONCE = 640


@dataclass(frozen=True)
class Reply:
    reply: str
    system: str
    score: float | None  # from the system's last step: BM25, the editor or the matcher
    fallback: bool
    prototype: dict[str, str] | None  # pair_id, context and response
    inserted: dict[str, float]  # word → attention weight, heaviest first
    deleted: dict[str, float]

    def __str__(self) -> str:
        return self.reply

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class _Candidate:
    prototype: Prototype
    tokens: str
    score: float
    inserted: dict[str, float] = field(default_factory=dict)
    deleted: dict[str, float] = field(default_factory=dict)


class Responder:
    def __init__(
        self,
        parts: Mapping[str, Path],
        decoding: DecodingSettings,
        retrieval: RetrievalSettings,
        device: str = "auto",
    ) -> None:
        """`parts` are those of a model folder; a system needs only the networks that it uses."""
        self.decoding, self.device = decoding, choose_device(device)
        self.prototypes = Prototypes(parts["prototypes"], retrieval)
        if "vocabulary" in parts:
            self.vocabulary = Vocabulary.load(parts["vocabulary"] / VOCABULARY)
            self.casing = json.loads((parts["vocabulary"] / CASING).read_bytes())
        if "editor" in parts:
            self.editor = load_network(Editor, parts["editor"]).to(self.device)
        if "matcher" in parts:
            self.matcher = load_network(Matcher, parts["matcher"]).to(self.device)

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """Open a model folder, as `protoedit export model` writes it."""
        return cls(*read_model_folder(Path(folder)), RetrievalSettings(), device)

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
        recipe, decoding = system_named(system), self.decoding
        beams = decoding.beam
        if recipe.reranks == "edits":
            beams = decoding.prototypes * decoding.rerank_beam
        size = max(1, _BEAMS_AT_ONCE // beams)
        for start in range(0, len(texts), size):
            contexts = [
                " ".join(tokenize(text[-_MAX_CONTEXT_CHARACTERS:])[-MAX_CONTEXT_TOKENS:])
                for text in texts[start : start + size]
            ]
            for candidates in self._candidates(contexts, recipe, top):
                different: dict[str, _Candidate] = {}
                for candidate in candidates:
                    different.setdefault(candidate.tokens, candidate)
                replies = [self._reply(each, system) for each in islice(different.values(), top)]
                yield replies or [self._fallback(system)]

    @torch.inference_mode()
    def _candidates(self, contexts: list[str], system: System, top: int) -> list[list[_Candidate]]:
        groups = [
            [
                _Candidate(prototype, prototype.response_tokens, prototype.score)
                for prototype in found
            ]
            for found in self.prototypes.find(contexts, self.decoding.prototypes)
        ]
        if not any(groups):
            return groups
        if system.reranks == "prototypes":
            groups = self._rerank(contexts, groups)
        if system.reranks == "edits":
            return self._rerank(
                contexts, self._edit(contexts, groups, self.decoding.rerank_beam, 1)
            )
        if system.edits:
            return self._edit(contexts, [group[:1] for group in groups], self.decoding.beam, top)
        return groups

    def _edit(
        self, contexts: list[str], groups: list[list[_Candidate]], width: int, keep: int
    ) -> list[list[_Candidate]]:
        """Each candidate, replaced by the `keep` best edits of its prototype."""
        owners = [owner for owner, group in enumerate(groups) for _ in group]
        prototypes = [candidate.prototype for candidate in chain(*groups)]
        context, prototype_context, prototype_response = self._encode(
            contexts,
            [prototype.context_tokens for prototype in prototypes],
            [prototype.response_tokens for prototype in prototypes],
        )
        edit = self.editor.edit(context[owners], prototype_context, prototype_response)
        limits = self.decoding.max_tokens, self.decoding.length_penalty
        beams = beam_search(self.editor.decoder, edit.source, width, *limits)
        edited: list[list[_Candidate]] = [[] for _ in groups]
        for owner, prototype, beam, inserted, deleted in zip(
            owners, prototypes, beams, edit.inserted.tolist(), edit.deleted.tolist(), strict=True
        ):
            weights = (
                _weights(contexts[owner], inserted),
                _weights(prototype.context_tokens, deleted),
            )
            for score, ids in beam[:keep]:
                tokens = " ".join(self.vocabulary.tokens[id_] for id_ in ids)
                edited[owner].append(_Candidate(prototype, tokens, score, *weights))
        return edited

    def _rerank(
        self, contexts: list[str], groups: list[list[_Candidate]]
    ) -> list[list[_Candidate]]:
        """Each group, in the matcher's order and with its scores."""
        owners = [owner for owner, group in enumerate(groups) for _ in group]
        # Equal candidates are encoded once, so they tie exactly and the better prototype wins.
        different = list(dict.fromkeys(candidate.tokens for candidate in chain(*groups)))
        places = [different.index(candidate.tokens) for candidate in chain(*groups)]
        asked, offered = map(self.matcher.encode, self._encode(contexts, different))
        logits = self.matcher.logits(asked, offered[None])[owners, places]
        scores = iter(logits.cpu().double().sigmoid().tolist())
        rescored = [[replace(each, score=next(scores)) for each in group] for group in groups]
        return [sorted(group, key=lambda candidate: -candidate.score) for group in rescored]

    def _encode(self, *columns: list[str]) -> list[Tensor]:
        """Padded ids for each column. An unknown token has the same id in all of them."""
        encoded = self.vocabulary.encode(list(chain(*columns)))
        ends = np.cumsum([len(column) for column in columns])
        return [
            torch.from_numpy(encoded.padded(rows)).to(self.device)
            for rows in np.split(np.arange(len(encoded)), ends[:-1])
        ]

    def _reply(self, candidate: _Candidate, system: str) -> Reply:
        prototype = candidate.prototype
        unchanged = candidate.tokens == prototype.response_tokens
        text = prototype.response if unchanged else write(candidate.tokens.split(), self.casing)
        shown = {name: getattr(prototype, name) for name in ("pair_id", "context", "response")}
        return Reply(
            text, system, candidate.score, False, shown, candidate.inserted, candidate.deleted
        )

    def _fallback(self, system: str) -> Reply:
        text = self.decoding.fallback or self.prototypes.commonest_response
        return Reply(text, system, None, True, None, {}, {})


def _weights(tokens: str, weights: list[float]) -> dict[str, float]:
    weighed = [pair for pair in zip(tokens.split(), weights, strict=False) if pair[1] > 0]
    return dict(sorted(weighed, key=lambda pair: -pair[1]))
