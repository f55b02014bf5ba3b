"""Slots that no shape or capital gives away, as in "sorry that your kettle is late".

This is the paper's mining, a sentence at a time. Near-identical sentences differ in a few words.
If those words are the customer's own, in most of them, that place is a slot.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ml.details.finder import plain
from ml.details.lexicon import sentences
from ml.details.patterns import WORD, Detail
from ml.text.tokens import word_spans

GAP = "{}"
_FILLERS, _AROUND, _LONGEST = 3, 3, 4  # different values; words around them; words in one
_ECHOED = 0.7
Words = tuple[str, ...]


class Sentence(NamedTuple):
    words: Words  # a detail is one `GAP`
    spans: list[tuple[int, int]]


def gapped(text: str, details: Sequence[Detail]) -> list[Sentence]:
    taken = {at for each in details for at in range(each.start, each.end)}
    units = [(s, e, plain(text[s:e])) for s, e in word_spans(text) if s not in taken]
    units = sorted(units + [(each.start, each.end, GAP) for each in details])
    ends, found, at = [end for _, end in sentences(text)], list[Sentence](), 0
    for end in ends:
        first = at
        while at < len(units) and units[at][0] < end:
            at += 1
        if own := units[first:at]:
            found.append(Sentence(tuple(unit[2] for unit in own), [unit[:2] for unit in own]))
    return found


def mine_slots(
    replies: Sequence[Sequence[Sentence]], echoes: Sequence[Container[str]]
) -> list[list[Detail]]:
    """For each reply. `echoes` are its rarer words that the customer had said."""
    fillers = defaultdict[tuple[Words, Words], set[Words]](set)
    for reply, echoed in zip(replies, echoes, strict=True):
        for words, _ in reply if echoed else ():
            for start, end in _runs(words, echoed):
                if len(words) - (end - start) - words.count(GAP) >= _AROUND:
                    fillers[words[:start], words[end:]].add(words[start:end])
    frames = defaultdict[Words, set[Words]](set)
    for (before, after), values in fillers.items():
        if len(values) >= _FILLERS:
            frames[before].add(after)

    fits = defaultdict[tuple[Words, Words], list[tuple[int, Detail, bool]]](list)
    for row, (reply, echoed) in enumerate(zip(replies, echoes, strict=True)):
        for words, spans in reply:
            for start in (at for at in range(len(words)) if words[:at] in frames):
                for end in range(start + 1, min(start + _LONGEST, len(words)) + 1):
                    if words[end:] in frames[words[:start]] and GAP not in words[start:end]:
                        is_echo = all(word in echoed for word in words[start:end])
                        slot = Detail(spans[start][0], spans[end - 1][1], WORD)
                        fits[words[:start], words[end:]].append((row, slot, is_echo))
    slots = [list[Detail]() for _ in replies]
    for found in fits.values():
        if sum(is_echo for *_, is_echo in found) >= _ECHOED * len(found):
            for row, slot, _ in found:
                if all(slot.end <= other.start or other.end <= slot.start for other in slots[row]):
                    slots[row].append(slot)
    return slots


def _runs(words: Words, echoed: Container[str]) -> Iterator[tuple[int, int]]:
    start = 0
    for is_echo, run in groupby(words, echoed.__contains__):
        end = start + len([*run])
        if is_echo and end - start <= _LONGEST:
            yield start, end
        start = end
