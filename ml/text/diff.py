"""How a reply differs from its prototype's response."""

from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from ml.text.tokens import tokenize


class Span(NamedTuple):
    change: Literal["kept", "deleted", "inserted"]
    tokens: list[str]


def word_diff(prototype: str, reply: str) -> list[Span]:
    old, new = tokenize(prototype), tokenize(reply)
    spans = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            spans.append(Span("kept", old[start:end]))
        else:
            spans += [Span("deleted", old[start:end]), Span("inserted", new[new_start:new_end])]
    return [span for span in spans if span.tokens]
