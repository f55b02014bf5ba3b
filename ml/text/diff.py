"""How a reply differs from its prototype's response."""

from collections import Counter
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from ml.text.tokens import BLANK, HAN, UNSPACED, pattern, tokenize

Change = Literal["kept", "deleted", "inserted"]
_PIECE = rf"(?:\{{\w+\}}|[[\w'’]--[{HAN}{UNSPACED}]]++|\X) ?"


class Span(NamedTuple):
    change: Change
    tokens: list[str]


class Piece(NamedTuple):
    change: Change
    text: str


def _tokens(text: str) -> list[str]:
    """A blank is one."""
    parts = enumerate(BLANK.split(text))
    return [token for place, part in parts for token in ([part] if place % 2 else tokenize(part))]


def word_diff(prototype: str, reply: str) -> list[Span]:
    return _spans(_tokens(prototype), _tokens(reply))


def pieces(prototype: str, reply: str) -> list[Piece]:
    """The same as it was written, to be shown. Less what is inserted, they make the prototype."""
    words = (pattern(_PIECE).findall(text) for text in (prototype, reply))
    return [Piece(change, "".join(parts)) for change, parts in _spans(*words)]


def _spans(old: list[str], new: list[str]) -> list[Span]:
    if old == new:
        return [Span("kept", old)] * bool(old)
    spans = []
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, old, new, autojunk=False
    ).get_opcodes():
        if change == "equal":
            spans.append(Span("kept", old[start:end]))
        else:
            spans += [Span("deleted", old[start:end]), Span("inserted", new[new_start:new_end])]
    return [span for span in spans if span.tokens]


def changes(prototype: str, reply: str) -> tuple[dict[str, float], dict[str, float]]:
    """The tokens that were inserted, and those deleted, each with its share, largest first."""
    spans = word_diff(prototype, reply) if prototype != reply else []
    inserted, deleted = (
        Counter(token for span in spans if span.change == change for token in span.tokens)
        for change in ("inserted", "deleted")
    )
    return _shares(inserted), _shares(deleted)


def _shares(tokens: Counter[str]) -> dict[str, float]:
    return {token: count / tokens.total() for token, count in tokens.most_common()}
