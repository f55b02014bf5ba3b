"""A prototype's names, swapped for the message's. They need not be in the vocabulary."""

from collections.abc import Container
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ml.data.vocabulary import Vocabulary
from ml.retrieval.prototypes import Prototype
from ml.text.tokens import is_word

_COMMON = 100  # words, such as "I", which are no names whatever their case


class _Name(NamedTuple):
    text: str
    far: str  # the two tokens before it
    near: str
    after: str

    def stands_like(self, other: "_Name") -> bool:
        alike = self.near == other.near and _has_digit(self.text) == _has_digit(other.text)
        return alike and (self.far == other.far or self.after == other.after)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


@dataclass(frozen=True)
class Names:
    """A name is a run of words that are unknown, or usually have a capital, or hold a digit."""

    vocabulary: Vocabulary
    capitalised: Container[str]

    def renamed(self, context: str, prototype: Prototype) -> str:
        """Its response, with the message's names for those that it took from its own context.

        Two names correspond if they stand among the same words.
        """
        new, said = self._within(context), prototype.response_tokens.split()
        before = {*said, *prototype.context_tokens.split()}
        new = [name for name in new if before.isdisjoint(name.text.split())]
        swaps: dict[str, str] = {}
        for old in self._within(prototype.context_tokens):
            if {*context.split()}.isdisjoint(old.text.split()):
                for name in filter(old.stands_like, new):
                    swaps.setdefault(old.text, name.text)
        runs = (" ".join(run) for _, run in groupby(said, self._is_name))
        return " ".join(swaps.get(run, run) for run in runs)

    def adds_none(self, opening: str, context: str) -> bool:
        """Else the opening could contradict its prototype, as with another price."""
        return {*filter(self._is_name, opening.split())} <= {*context.split()}

    def _within(self, sentence: str) -> list[_Name]:
        tokens, names, start = ["", "", *sentence.split(), "."], [], 2
        for is_name, run in groupby(tokens[2:-1], self._is_name):
            end = start + len([*run])
            if is_name:
                after = tokens[end] if is_word(tokens[end]) else ""
                far, near = tokens[start - 2 : start]
                names.append(_Name(" ".join(tokens[start:end]), far, near, after))
            start = end
        return names

    def _is_name(self, token: str) -> bool:
        if token not in self.vocabulary.ids or _has_digit(token):
            return is_word(token)
        common = min(_COMMON, len(self.vocabulary) // 2)  # ids are in order of frequency
        return token in self.capitalised and self.vocabulary.ids[token] >= common
