"""The seam between a system and all that uses one: raw text in, finished text out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from ml.settings import DecodingSettings, LmSettings
from ml.systems.guard import Guard
from ml.text.tokens import Tokenizer

if TYPE_CHECKING:
    import torch

Source = Literal["approved", "past", "generated"]


class Conversation(NamedTuple):
    message: str
    history: Sequence[str] = ()  # the turns before it, oldest first
    facts: Mapping[str, str] = {}  # values that the caller knows, by the names of slots


class Prototype(NamedTuple):
    """As the caller sees it."""

    pair_id: str
    context: str
    response: str


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float
    prototype: Prototype | None = None
    inserted: dict[str, float] = field(default_factory=dict)
    deleted: dict[str, float] = field(default_factory=dict)
    confidence: float | None = None
    blanks: tuple[str, ...] = ()
    familiarity: float = 0  # the likeness of the message to the nearest that the system knows
    source: Source | None = None  # unless it is as having a prototype, or none, implies
    system: str = ""  # that made it, in place of one that failed


class Answerer(Protocol):
    def propose(
        self, conversations: Sequence[Conversation], top: int
    ) -> Iterable[Iterable[Candidate]]:
        """For each, different candidates, best first. The caller takes the first `top` that pass
        the guard, so later ones are best made only when they are asked for."""


@dataclass(frozen=True)
class Model:
    """What an answerer is made from. Its folders may be gone once it has been made."""

    folders: Mapping[str, Path]
    parts: Mapping[str, Any]  # as their rows load them; and the `Prototypes`, if it has them
    guard: Guard  # it has the last word. A search may ask it early, so as to waste no effort
    decoding: DecodingSettings
    tokenize: Tokenizer  # the one that its networks were trained with
    device_name: str
    seed: int | None
    lm: LmSettings = field(default_factory=LmSettings)

    @cached_property
    def device(self) -> torch.device:
        """Only the systems that ask for it need torch."""
        from ml.runtime.devices import choose_device

        return choose_device(self.device_name)
