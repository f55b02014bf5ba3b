"""How a response opens: with a word or two and a comma, or with a short statement."""

import re

_WORD = r"(?:[^ .!?。]\S* )"
_OPENINGS = re.compile(rf"{_WORD}{{1,2}}?,(?= |$)"), re.compile(rf"{_WORD}{{1,8}}[.!。](?= |$)")


def openings_of(tokens: str) -> list[str]:
    return [found[0] for kind in _OPENINGS if (found := kind.match(tokens))]


def opens_briefly(tokens: str) -> bool:
    """As with "me too !", which needs no other opening before it."""
    return any(opening.count(" ") <= 3 for opening in openings_of(tokens))
