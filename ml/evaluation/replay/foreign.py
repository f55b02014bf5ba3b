"""Details in a reply that its conversation did not supply, and that are no standing facts.

The rule shares nothing with the slots of edit-plus, so that it can find their mistakes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from ml.data.exchanges import Exchanges
from ml.text.tokens import ANY_MASK, BLANK, fold, normal, word_spans

_SEVERAL = 3  # conversations
_MOST = 200_000  # training exchanges that are read. A standing fact is common enough to be there
_STEP = re.compile(r"(?m)(?:^|(?<=[.:!?] ))\d\d?[.)] ")  # the number of an item in a list
_HIDDEN = re.compile(rf"{BLANK.pattern}|{ANY_MASK}")
_LINK = re.compile(r"((?:https?://|www\.)[!-~]*[\w/=])", re.ASCII)
# The stop after an initial, or two consonants as in "Dr. Lee", ends nothing.
_ABBREVIATED = r"(?<!\b[A-Z]\.)(?<!\b[B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]\.)"
_SENTENCES = re.compile(rf"(?<=[.!?]){_ABBREVIATED}[\"')]?\s+|[\n。]")
_RUNS = re.compile(r"\d+|[^\W\d_]+")
_PRONOUN = re.compile(r"I(?:'\w+)?")

Wording = tuple[str, ...]


def _sentences(text: str) -> Iterator[list[str]]:
    """Each one's words, less blanks, masks and the numbers of steps. A link is one word."""
    for sentence in _SENTENCES.split(_HIDDEN.sub(" ", _STEP.sub("\n", normal(text)))):
        words = []
        for place, part in enumerate(_LINK.split(sentence)):
            words += [part] if place % 2 else [part[start:end] for start, end in word_spans(part)]
        yield words


class _Said:
    """Some turns, whatever their case, spacing and punctuation: "2pm" is in "at 2 PM"."""

    def __init__(self, turns: Sequence[str]) -> None:
        runs = _RUNS.findall(fold(normal(" ".join(turns))))
        self.text, self.edges = "".join(runs), {*accumulate(map(len, runs), initial=0)}

    def __contains__(self, detail: str) -> bool:
        sought = "".join(_RUNS.findall(fold(detail)))
        found = re.finditer(f"(?={re.escape(sought)})", self.text)
        return any({at.start(), at.start() + len(sought)} <= self.edges for at in found)


class ForeignDetails:
    def __init__(self, training: Exchanges) -> None:
        training, said_in = training.first(_MOST), defaultdict[str, set[int]](set)
        for number, rows in enumerate(training.conversations):
            for row in rows:
                said_in[training.responses[row]].add(number)
        sentences = [(words, said_in[text]) for text in said_in for words in _sentences(text)]
        self._capitals = Counter[str]()  # how much oftener than not, in mid-sentence
        for words, numbers in sentences:
            for word in words[1:]:
                self._capitals[fold(word)] += len(numbers) * (1 if word[0].isupper() else -1)
        shared, sources = dict[Wording, set[str]](), defaultdict[Wording, set[int]](set)
        for words, numbers in sentences:
            wording, details = self._split(words)
            values = {*map(fold, details)}
            shared[wording] = shared.get(wording, values) & values
            sources[wording] |= numbers
        self._standing = {w: v for w, v in shared.items() if v and len(sources[w]) >= _SEVERAL}

    def __call__(self, reply: str, turns: Sequence[str]) -> list[str]:
        """`turns` are all that came before the reply."""
        doubtful = [
            detail
            for wording, details in map(self._split, _sentences(reply))
            for detail in details
            if fold(detail) not in self._standing.get(wording, ())
        ]
        said = _Said(turns if doubtful else ())
        return [detail for detail in dict.fromkeys(doubtful) if detail not in said]

    def _split(self, words: Sequence[str]) -> tuple[Wording, list[str]]:
        wording, details = [], []
        for place, word in enumerate(words):
            if self._is_name(word, not place) or any(map(str.isdigit, word)) or _LINK.match(word):
                details.append(word)
            else:
                wording.append(fold(word))
        return tuple(wording), details

    def _is_name(self, word: str, opens: bool) -> bool:
        """The first word has a capital anyway, so it must be known to have one elsewhere."""
        has_capital = word[0].isupper() and not _PRONOUN.fullmatch(word)
        return has_capital and self._capitals[fold(word)] >= opens
