"""Weights plus prototypes: the object that answers messages."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from ml.approved.desk import Desk, HandOver
from ml.approved.stored import Stored
from ml.data.approved import Approved
from ml.lm.writer import is_installed, require_installed
from ml.manifest import Manifest
from ml.model_folder import read_model_folder, stored_withheld
from ml.parts import PARTS
from ml.pretrained.encoder import Encoder
from ml.retrieval.prototypes import Prototypes, stored_pairs
from ml.runtime import UserError
from ml.settings import LmSettings, RetrievalSettings
from ml.systems import PLUS, SYSTEMS, system_named, systems_with
from ml.systems.answerer import Answerer, Candidate, Conversation, Model, Source
from ml.systems.guard import Guard
from ml.text.phrases import Phrases
from ml.text.tokens import TOKENIZERS

if TYPE_CHECKING:
    from ml.plus.system import EditPlus

MAX_CONTEXT_CHARACTERS = 10_000  # of a longer turn, the end is read
Facts = Mapping[str, object]  # by the names of blanks
Wanted = Collection[str | None] | None  # systems. None among them is the default; alone, it is all
Reason = Literal["hand-over", "off-topic", "unsure"]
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
    confidence: float | None = None  # the chance that it is good. The paper's systems have none
    abstained: bool = False
    blanks: list[str] = field(default_factory=list)  # the names of those left in it
    source: Source | None = None
    reason: Reason | None = None  # why it abstained
    example: str | None = None  # of a hand-over: the one that the message is like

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
        lm: LmSettings | None = None,
        systems: Wanted = None,
    ) -> None:
        """It answers with every system whose parts are among the `folders`.

        Unless one of the paper's is among the `systems`, none of them is opened, and nor is torch.
        """
        wanted = SYSTEMS if systems is None else [each or manifest.system for each in systems]
        self._papers = any(not system_named(name).confident for name in wanted) and _has_torch()
        guard = Guard(stored_withheld(folders, manifest) | (withheld or Phrases()))
        tokenize, lm = TOKENIZERS[manifest.tokenizer], lm or LmSettings(manifest.lm_model)
        parts = dict[str, Any]()
        self.model = Model(folders, parts, guard, manifest.decoding, tokenize, device, seed, lm)
        for name in filter(self._opens, folders):
            if PARTS[name].load:
                parts[name] = part = resolve_name(PARTS[name].load)(folders[name])
                if hasattr(part, "parameters"):
                    part.to(self.model.device)
        if self._papers and (pairs := folders.get("prototypes")):
            search = retrieval or RetrievalSettings()
            parts["prototypes"] = Prototypes(pairs, search, withheld, manifest.indexed)
        offered = filter(self._offers, systems_with(folders))
        self.answerers = {name: _answerer(name, self.model) for name in offered}
        if "encoder" in folders and PLUS not in self.answerers:
            self.answerers[PLUS] = _NoPast()
        self._stored: Stored = parts.get("approved", Stored(Approved(), {}))
        self.approved = self._stored.lists  # its own, whichever it follows
        self._desk = self._desk_of(parts["encoder"]) if "encoder" in parts else None
        self.default_system = manifest.system if self._offers(manifest.system) else PLUS
        self.systems = [*self.answerers]
        self._left_out, self._making = manifest.left_out, threading.Lock()
        if manifest.parts and PLUS not in self.answerers:  # a folder from before format 6
            self._old_pairs = stored_pairs(folders["prototypes"])
            self.systems = [*filter(self._offers, systems_with([*folders, *SYSTEMS[PLUS].parts]))]
        if is_installed():
            self.systems += [name for name, each in SYSTEMS.items() if each.edits in self.systems]

    @classmethod
    def load(
        cls,
        folder: str | Path,
        device: str = "auto",
        seed: int | None = None,
        withheld: Phrases | None = None,
        lm: LmSettings | None = None,
        systems: Wanted = None,
    ) -> Self:
        """Open a model folder. A `seed` makes `cvae`, the one system that samples, repeatable.

        What is `withheld` is kept out of the replies, beside what the folder itself withholds.
        `lm` takes the place of the language model that it names. It opens sooner if it is told the
        `systems` that will be asked for.
        """
        return cls(*read_model_folder(Path(folder)), device, seed, withheld, lm=lm, systems=systems)

    def follow(self, approved: Approved) -> None:
        """Answer by these lists from now on, in place of its own. It may be answering meanwhile."""
        desk = self._desk
        self._stored = Stored(approved, desk.known if desk else self._stored.known)
        self._desk = desk and self._desk_of(desk.encoder)

    @property
    def encoder(self) -> Encoder:
        """That of edit-plus."""
        self.choose(PLUS)
        return cast(Desk, self._desk).encoder

    @property
    def past(self) -> EditPlus | None:
        """What edit-plus has of past conversations. None if it has approved answers alone."""
        return getattr(self.answerers[self.choose(PLUS)], "plus", None)

    def reply(
        self,
        text: str,
        system: str | None = None,
        *,
        history: Sequence[str] = (),
        facts: Facts | None = None,
        min_confidence: float = 0,
    ) -> Reply:
        """`history` is the turns before `text`, oldest first. `facts` fill blanks, by name."""
        return self.suggest(
            text, 1, system, history=history, facts=facts, min_confidence=min_confidence
        )[0]

    def suggest(
        self,
        text: str,
        top: int,
        system: str | None = None,
        *,
        history: Sequence[str] = (),
        facts: Facts | None = None,
        min_confidence: float = 0,
    ) -> list[Reply]:
        """Up to `top` different replies, best first."""
        answers = self.answer(
            [text], system, top, histories=[history], facts=facts, min_confidence=min_confidence
        )
        return next(answers)

    def answer(
        self,
        texts: Sequence[str],
        system: str | None = None,
        top: int = 1,
        *,
        histories: Sequence[Sequence[str]] | None = None,
        facts: Facts | Sequence[Facts] | None = None,
        min_confidence: float = 0,
    ) -> Iterator[list[Reply]]:
        """`suggest` for each text, in batches. `facts` are for all, or a list of each one's."""
        if isinstance(texts, str):
            raise TypeError("`answer` takes a list of texts. For one text, call `reply`.")
        histories = [()] * len(texts) if histories is None else histories
        if len(histories) != len(texts) or any(isinstance(each, str) for each in histories):
            raise TypeError("A history is a list of turns, and each text needs one.")
        known = facts if isinstance(facts, Sequence) else [facts or {}] * len(texts)
        if len(known) != len(texts) or not all(isinstance(each, Mapping) for each in known):
            raise TypeError("Facts are a dictionary, or a list with one for each text.")
        if top < 1:
            raise UserError(f"top is {top}; ask for at least 1 reply.")
        system = self.choose(system, min_confidence)
        cut = slice(-MAX_CONTEXT_CHARACTERS, None)
        conversations = [
            Conversation(text[cut], [turn[cut] for turn in history], _as_text(own))
            for text, history, own in zip(texts, histories, known, strict=True)
        ]
        answerer, desk = self.answerers[system], SYSTEMS[system].confident and self._desk
        past = self.answerers[SYSTEMS[system].edits or system]
        for asked, own in zip(conversations, answerer.propose(conversations, top), strict=True):
            if isinstance(found := (desk and desk(asked, past)) or own, HandOver):
                yield [replace(_abstention(system, "hand-over"), example=found.example)]
            else:
                yield self._replies(iter(found), system, top, min_confidence)

    def choose(self, system: str | None, min_confidence: float = 0) -> str:
        """The system that would answer, or an error that says why none can."""
        system = self.default_system if system is None else system
        if not self._offers(system):
            raise UserError(
                f"{system} is one of the paper's systems, which were not opened. They need the "
                "whole install, and a server needs --all-systems."
            )
        if base := SYSTEMS[system].edits:
            require_installed()
            self.choose(base)
        if system in self.systems and system not in self.answerers:
            with self._making:
                self.answerers[system] = self.answerers.get(system) or self._made(system)
        for part in SYSTEMS[system].parts:
            if system not in self.systems and part not in self.model.folders:
                what = f"{part} network" if PARTS[part].trained else part
                if why := self._left_out.get(part):
                    raise UserError(f"This model had too little data for {system}. {why}")
                raise UserError(f"This model has no {what}. {_CURES[PARTS[part].on_request]}")
        if not 0 <= min_confidence <= 1:
            raise UserError(f"The least confidence is {min_confidence}; give one from 0 to 1.")
        if min_confidence and not SYSTEMS[system].confident:
            others = " or ".join(name for name, each in SYSTEMS.items() if each.confident)
            raise UserError(f"{system} gives no confidence, so it cannot abstain. Use {others}.")
        return system

    def _offers(self, system: str) -> bool:
        return system_named(system).confident or self._papers

    def _opens(self, part: str) -> bool:
        return self._papers or "corpus" not in PARTS[part].inputs

    def _made(self, system: str) -> Answerer:
        """One that takes long to make, and so waits until it is asked for."""
        if base := SYSTEMS[system].edits:
            past = self.answerers[base]
            return past if isinstance(past, _NoPast) else _answerer(system, self.model, past)
        from ml.plus.upgrade import upgraded

        old = self.model.folders["prototypes"]
        encoder = Encoder((folders := upgraded(old.parent, self._old_pairs))["encoder"])
        self._desk = self._desk_of(encoder)
        return _answerer(system, replace(self.model, folders=folders, parts={"encoder": encoder}))

    def _desk_of(self, encoder: Encoder) -> Desk:
        lists, known = self._stored
        return Desk(lists.without(self.model.guard.withheld), encoder, known)

    def _replies(
        self, found: Iterator[Candidate], system: str, top: int, min_confidence: float
    ) -> list[Reply]:
        first = [*islice(found, 1)]
        allowed = filter(self.model.guard.passes, chain(first, found))
        replies = [_reply(each, system) for each in islice(allowed, top)]
        if sure := [each for each in replies if (each.confidence or 0) >= min_confidence]:
            return sure
        if replies:
            unsure, best = _abstention(system, "unsure"), replies[0]
            return [replace(unsure, score=best.score, confidence=best.confidence)]
        text = self.model.decoding.fallback
        if not SYSTEMS[system].confident:
            usual = self.model.parts["prototypes"].commonest_response
            text = text or (usual if self.model.guard.allows(usual) else "")
            return [Reply(text, system, None, True, None, {}, {})]
        if text and not min_confidence:
            return [Reply(text, system, None, True, None, {}, {}, 0.0)]
        return [_abstention(system, "unsure" if first else "off-topic")]


class _NoPast:
    """For a model that has approved answers alone."""

    def propose(self, conversations: Sequence[Conversation], top: int) -> list[Iterable[Candidate]]:
        return [()] * len(conversations)


def _answerer(system: str, model: Model, *base: Answerer) -> Answerer:
    return resolve_name(SYSTEMS[system].answerer)(model, *base, **SYSTEMS[system].options)


def _has_torch() -> bool:
    """The serving install has none."""
    return bool(find_spec("torch"))


def _as_text(facts: Facts) -> dict[str, str]:
    return {str(name): str(value) for name, value in facts.items() if value is not None}


def _reply(made: Candidate, system: str) -> Reply:
    shown, changes = made.prototype and made.prototype._asdict(), (made.inserted, made.deleted)
    reply = Reply(made.text, made.system or system, made.score, False, shown or None, *changes)
    source = made.source or ("past" if shown else "generated")
    return replace(reply, confidence=made.confidence, blanks=[*made.blanks], source=source)


def _abstention(system: str, reason: Reason) -> Reply:
    """It has no words, so a caller who overlooks `abstained` sends nothing doubtful."""
    return Reply("", system, None, False, None, {}, {}, 0.0, True, reason=reason)
