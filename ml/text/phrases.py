"""Phrases and whole texts to keep out of the data and the replies. They are held only as hashes.

A hash cannot be made again from its text, so each stays with the *reading* that it was made under:
the way in which a text is cut into units. A stored reading must never change.
"""

import json
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b, sha256
from itertools import chain
from typing import Self

from ml.text.tokens import HAN, LONG_VOWEL, UNSPACED, fold, normal, pattern

_FORMAT = 2
_ONE_BY_ONE = rf"{HAN}{UNSPACED}{LONG_VOWEL}\p{{Hangul}}"  # Korean glues its suffixes on
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_ONE_BY_ONE}]]"
_WORD = rf"(?=[\p{{L}}\p{{N}}]){_LETTER}++(?:(?<=n)'t(?!{_LETTER}))?"  # "don't" holds no Don
_SIGN = r"[$#+*%&@^=]"
_SIGNS = rf"(?<=\p{{L}}){_SIGN}++|(?<!{_SIGN}){_SIGN}++(?=\p{{L}})|(?<![\w.])\.(?=\p{{L}})"
_NO_TONOS = str.maketrans("άέήίόύώ", "αεηιουω")  # which Greek capitals drop
_FIRST_ONE_BY_ONE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"


def _folded(text: str) -> str:
    return fold(normal(text)).translate(_NO_TONOS)


def units(text: str) -> list[str]:
    """Words, emoji, and the characters of scripts with no spaces, whatever lies between."""
    return pattern(rf"[[{_ONE_BY_ONE}]&&\w]|\p{{So}}|{_WORD}").findall(_folded(text))


def _strict_units(text: str) -> list[str]:
    """With the signs that touch a letter, as in C++, and only the starts of Korean words."""
    others = rf"[[{HAN}{UNSPACED}]&&\w]|\p{{So}}|{_WORD}|{_SIGNS}"
    found = pattern(rf"(?<!\p{{Hangul}})\p{{Hangul}}{{1,2}}|{others}").findall(_folded(text))
    return [part for unit in found for part in ([unit] if unit[0].isalnum() else unit)]


def _first_units(text: str) -> list[str]:
    """The only reading of format 1."""
    word = rf"[\p{{L}}\p{{N}}][[\p{{L}}\p{{N}}\p{{M}}]--[{_FIRST_ONE_BY_ONE}]]*+"
    folded = unicodedata.normalize("NFKC", text).casefold()
    return pattern(rf"[{_FIRST_ONE_BY_ONE}\p{{So}}]|{word}").findall(folded)


_READINGS: dict[str, Callable[[str], list[str]]] = {
    "first": _first_units,
    "words": units,
    "strict": _strict_units,
}


def _reading_for(phrase: str) -> str:
    """Without its signs, `a$$` is "a". And one or two Korean syllables occur inside many words."""
    strict = pattern(rf"{_SIGNS}|^\W*+\p{{Hangul}}{{1,2}}\W*+$").search(_folded(phrase))
    return "strict" if strict else "words"


def _hash(salt: str, parts: Sequence[str], size: int = 16) -> str:
    return blake2b(" ".join(parts).encode(), digest_size=size, key=salt.encode()).hexdigest()


@lru_cache(maxsize=2**16)
def _hint(salt: str, unit: str) -> str:
    """Too short to name a word, but it rules out most places where a phrase could start."""
    return _hash(salt, [unit], 1)


@dataclass
class _Hashes:
    reading: str
    salt: str
    lengths: dict[str, set[int]] = field(default_factory=dict)  # by the first unit's hint
    phrases: set[str] = field(default_factory=set)  # match anywhere in a text
    wholes: set[str] = field(default_factory=set)  # match all of a text, or of a pair

    def match(self, sides: Sequence[str]) -> bool:
        parts = [*map(_READINGS[self.reading], sides)]
        wholes = [parts, *([side] for side in parts)] if self.wholes else []
        return any(self.whole(each) in self.wholes for each in wholes) or any(
            map(self.within, parts)
        )

    def within(self, parts: list[str]) -> bool:
        return any(
            _hash(self.salt, parts[start : start + length]) in self.phrases
            for start, unit in enumerate(parts)
            for length in self.lengths.get(_hint(self.salt, unit), ())
        )

    def whole(self, sides: Iterable[list[str]]) -> str:
        return _hash(self.salt, [*chain.from_iterable([*side, "|"] for side in sides)])


@dataclass
class Phrases:
    salt: str = ""  # of what is added
    _tables: dict[tuple[str, str], _Hashes] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self._tables)

    def add_phrase(self, phrase: str) -> None:
        if parts := _READINGS[reading := _reading_for(phrase)](phrase):
            lengths = {_hint(self.salt, parts[0]): {len(parts)}}
            self._add(_Hashes(reading, self.salt, lengths, {_hash(self.salt, parts)}))

    def add_whole(self, *sides: str) -> None:
        if any(parts := [*map(units, sides)]):
            new = _Hashes("words", self.salt)
            new.wholes.add(new.whole(parts))
            self._add(new)

    def match(self, *sides: str) -> bool:
        """Of one text, or of a pair's two."""
        return any(table.match(sides) for table in self._tables.values())

    def within(self, text: str) -> bool:
        """Whether it holds a phrase. Whole texts play no part."""
        tables = (table for table in self._tables.values() if table.phrases)
        return any(table.within(_READINGS[table.reading](text)) for table in tables)

    def __or__(self, other: Self) -> Self:
        both = type(self)(self.salt)
        for table in (*self._tables.values(), *other._tables.values()):
            both._add(table)
        return both

    def __le__(self, other: Self) -> bool:
        return (other | self)._tables == other._tables

    def _add(self, new: _Hashes) -> None:
        if new.phrases or new.wholes:
            table = self._tables.setdefault((new.reading, new.salt), _Hashes(new.reading, new.salt))
            for hint, lengths in new.lengths.items():
                table.lengths.setdefault(hint, set()).update(lengths)
            table.phrases.update(new.phrases)
            table.wholes.update(new.wholes)

    @property
    def version(self) -> str:
        return sha256(self.to_json().encode()).hexdigest()[:16]

    def to_json(self) -> str:
        tables = [vars(self._tables[key]) for key in sorted(self._tables)]
        stored = {"format": _FORMAT, "salt": self.salt, "tables": tables}
        return json.dumps(stored, default=sorted, sort_keys=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = json.loads(text)
        first = stored.get("format", 1) == 1
        found = cls(stored["salt"])
        for table in [stored | {"reading": "first"}] if first else stored["tables"]:
            found._add(_Hashes(**table))
        return found
