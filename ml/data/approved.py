"""A team's own lists: the answers that it has approved, and the messages that go to a person."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple, Self

from ml.text.phrases import Phrases
from ml.text.tokens import clean, fold, normal


def as_asked(question: str) -> str:
    """Two questions are one, word for word, if this is the same."""
    return fold(normal(clean(question))).strip(" ?!.。¿¡") or question


class Entry(NamedTuple):
    question: str
    answer: str
    corrects: bool = False  # it was approved by itself, so its paraphrases follow it

    @property
    def pair_id(self) -> str:
        return blake2b(f"{self.question}\0{self.answer}".encode(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Approved:
    entries: tuple[Entry, ...] = ()  # one for each question
    hand_over: tuple[str, ...] = ()  # examples

    def __bool__(self) -> bool:
        return bool(self.entries or self.hand_over)

    @property
    def texts(self) -> list[str]:
        sides = (side for each in self.entries for side in (each.question, each.answer))
        return [*dict.fromkeys([*sides, *self.hand_over])]

    def without(self, withheld: Phrases) -> Self:
        kept = (each for each in self.entries if not withheld.match(each.question, each.answer))
        return replace(self, entries=tuple(kept))
