"""Phrases and whole texts to keep out of the data and the replies. They are held only as hashes."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from itertools import chain
from typing import Self

from ml.text import pattern

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_UNIT = rf"[{_UNSPACED}\p{{So}}]|[\p{{L}}\p{{N}}][[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]*+"


def units(text: str) -> list[str]:
    """What a phrase is matched by: words, emoji and Chinese characters, whatever lies between."""
    return pattern(_UNIT).findall(unicodedata.normalize("NFKC", text).casefold())


def _hash(salt: str, parts: Sequence[str], size: int = 16) -> str:
    return blake2b(" ".join(parts).encode(), digest_size=size, key=salt.encode()).hexdigest()


@lru_cache(maxsize=2**16)
def _hint(salt: str, unit: str) -> str:
    """Too short to name a word, but it rules out most places where a phrase could start."""
    return _hash(salt, [unit], 1)


@dataclass
class Phrases:
    salt: str = ""
    lengths: dict[str, list[int]] = field(default_factory=dict)  # by the first unit's hint
    phrases: set[str] = field(default_factory=set)  # match anywhere in a text
    wholes: set[str] = field(default_factory=set)  # match all of a text, or of a pair

    def __bool__(self) -> bool:
        return bool(self.phrases or self.wholes)

    def add_phrase(self, phrase: str) -> None:
        if parts := units(phrase):
            hint = _hint(self.salt, parts[0])
            self.lengths[hint] = sorted({*self.lengths.get(hint, ()), len(parts)})
            self.phrases.add(_hash(self.salt, parts))

    def add_whole(self, *sides: str) -> None:
        if any(parts := [*map(units, sides)]):
            self.wholes.add(self._whole(parts))

    def match(self, *sides: str) -> bool:
        """Of one text, or of a pair's two."""
        if not self:
            return False
        parts = [*map(units, sides)]
        wholes = [parts, *([side] for side in parts)] if self.wholes else []
        return any(self._whole(each) in self.wholes for each in wholes) or any(
            map(self.within, parts)
        )

    def within(self, parts: list[str]) -> bool:
        """Whether a phrase is among these units."""
        return any(
            _hash(self.salt, parts[start : start + length]) in self.phrases
            for start, unit in enumerate(parts)
            for length in self.lengths.get(_hint(self.salt, unit), ())
        )

    def _whole(self, sides: Iterable[list[str]]) -> str:
        return _hash(self.salt, [*chain.from_iterable([*side, "|"] for side in sides)])

    def to_json(self) -> str:
        return json.dumps(vars(self), default=sorted, sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = json.loads(text)
        return cls(stored["salt"], stored["lengths"], {*stored["phrases"]}, {*stored["wholes"]})

    def __or__(self, other: Self) -> Self:
        """Both must have one salt, unless `other` is empty."""
        hints = self.lengths.keys() | other.lengths.keys()
        lengths = {h: sorted({*self.lengths.get(h, ()), *other.lengths.get(h, ())}) for h in hints}
        return type(self)(
            self.salt, lengths, self.phrases | other.phrases, self.wholes | other.wholes
        )
