"""For the systems that work in our tokens: from a message to those, and from those to a reply."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ml.retrieval.prototypes import Prototype
from ml.systems import answerer
from ml.systems.answerer import Candidate, Model
from ml.text.spelling import write

MAX_TOKENS = 200  # of a longer message, the end is answered


@dataclass(frozen=True)
class Draft:
    tokens: str
    score: float
    prototype: Prototype | None = None
    inserted: dict[str, float] = field(default_factory=dict)
    deleted: dict[str, float] = field(default_factory=dict)

    def finished(self, model: Model) -> Candidate:
        if self.prototype and self.tokens == self.prototype.response_tokens:
            text = self.prototype.response
        else:
            text = write(self.tokens.split(), model.parts["vocabulary"].casing)
        found = self.prototype
        shown = answerer.Prototype(found.pair_id, found.context, found.response) if found else None
        return Candidate(text, self.score, shown, self.inserted, self.deleted)


def tokens_of(model: Model, text: str) -> str:
    return " ".join(model.tokenize(text)[-MAX_TOKENS:])


def ranked(drafts: list[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda draft: -draft.score)


def distinct(drafts: Iterable[Draft]) -> Iterable[Draft]:
    first: dict[str, Draft] = {}
    return (draft for draft in drafts if first.setdefault(draft.tokens, draft) is draft)
