"""Slots that no shape or capital gives away, as in "sorry that your kettle is late".

This is the paper's mining, a sentence at a time. Near-identical sentences differ in a few words.
Where those words are the customer's own, they are values, there and in any other reply.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ml.details.finder import plain
from ml.details.lexicon import sentences
from ml.details.patterns import WORD, Detail
from ml.text.tokens import word_spans

GAP = "{}"
_FILLERS, _AROUND, _LONGEST = 3, 3, 4  # different values; words around them; words in one
_IN_FRAMES = 0.3
Words = tuple[str, ...]


class Sentence(NamedTuple):
    words: Words  # a detail is one `GAP`
    spans: list[tuple[int, int]]


def _word(written: str) -> str:
    """Or "an Economy flight" would seem never to vary."""
    return "a" if (word := plain(written)) == "an" else word


def gapped(text: str, details: Sequence[Detail]) -> list[Sentence]:
    taken = {at for each in details for at in range(each.start, each.end)}
    units = [(s, e, _word(text[s:e])) for s, e in word_spans(text) if s not in taken]
    units = sorted(units + [(each.start, each.end, GAP) for each in details])
    ends, found, at = [end for _, end in sentences(text)], list[Sentence](), 0
    for end in ends:
        first = at
        while at < len(units) and units[at][0] < end:
            at += 1
        if own := units[first:at]:
            found.append(Sentence(tuple(unit[2] for unit in own), [unit[:2] for unit in own]))
    return found


def mine_values(
    replies: Sequence[Sequence[Sentence]], echoes: Sequence[Container[str]]
) -> set[Words]:
    """`echoes` are each reply's rarer words that the customer had said."""
    frames = defaultdict[tuple[Words, Words], Counter[Words]](Counter)
    for reply, echoed in zip(replies, echoes, strict=True):
        for words, _ in reply if echoed else ():
            for start, end in _runs(words, echoed):
                if len(words) - (end - start) - words.count(GAP) >= _AROUND:
                    frames[words[:start], words[end:]][words[start:end]] += 1
    values = Counter[Words]()
    for fillers in frames.values():
        # Words that most of them have are the sentence's own, and the others are variants.
        if len(fillers) >= _FILLERS and max(fillers.values()) <= fillers.total() / 2:
            values += fillers
    # And so are words that replies mostly use elsewhere.
    said = Counter(
        words[start:end]
        for reply in replies
        for words, _ in reply
        for start, end in _places(words, values)
    )
    return {value for value, count in values.items() if count >= _IN_FRAMES * said[value]}


def values_in(reply: Sequence[Sentence], values: Container[Words]) -> Iterator[Detail]:
    for words, spans in reply:
        for start, end in _places(words, values):
            yield Detail(spans[start][0], spans[end - 1][1], WORD)


def _places(words: Words, values: Container[Words]) -> Iterator[tuple[int, int]]:
    """The longest first."""
    start = 0
    while values and start < len(words):
        ends = range(min(start + _LONGEST, len(words)), start, -1)
        if end := next((end for end in ends if words[start:end] in values), 0):
            yield start, end
        start = end or start + 1


def _runs(words: Words, echoed: Container[str]) -> Iterator[tuple[int, int]]:
    start = 0
    for is_echo, run in groupby(words, echoed.__contains__):
        end = start + len([*run])
        if is_echo and end - start <= _LONGEST:
            yield start, end
        start = end
