"""The values that a conversation offers for slots, once its corrections have been made."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ml.details.finder import INTRODUCES, TITLES, Finder, chinese_names, plain
from ml.details.lexicon import words_of
from ml.details.patterns import ID, NUMBER, PERSON, PLACE, WORD, WORDS, Detail
from ml.text.tokens import word_spans

_NEAR, _LONGEST = 40, 2000  # characters: around a value; of a turn that is read
_SHORT = 3  # words: so short an answer may be a value, whatever they are
_NAMED = re.compile(
    r"(?i)(?:\bmy name(?: is|['’]s)|\bname:|\bcall me(?= [^\W\d]+[.,!]?$)|我叫|我的名字[是叫])\s*"
    r"(?!(?:not|on|spel\w+|wrong|in|mis\w+|still|the)\b)([^\W\d_][^\W\d_]*(?:[-'][^\W\d_]{2,})?)"
)
_EARLIER = re.compile(r"(?s).*[.!?。？](?<!\bno\.)(?=\s+[^\W\d])")  # sentences
_SIGNED = re.compile(r"^(?:[A-Z][a-z]+ ){0,2}[A-Z][a-z]+$", re.MULTILINE)  # a line that is a name
_DENIED = re.compile(
    r"(?i)(?:\bnot|n['’]t|\binstead of|\brather than|不是)"
    r"(?: (?:the|on|at|for|to|in|order|dr\.?))* ?#?$"
)
_CORRECTS = re.compile(
    r"(?i)\b(?:sorry|actually|oops|whoops|wait|i meant?|typo|mistake|mistyped|my bad|correction"
    r"|instead|should (?:be|have been)|make (?:it|that)|scratch that"
    r"|changed? (?:it|that|my mind)|^no\b|wrong (?:one|number|order|date|day|name)"
    r"|(?:right|correct) (?:one|number))|不对|应该是|改成|错了"
)


@dataclass(frozen=True)
class Offer:
    value: str
    kind: str
    turn: int  # counted back from the message, so the customer's are even
    cues: tuple[str, ...]  # the two words before it, and the one after
    near: frozenset[str]  # more words before it, and those of the question that it answers
    corrects: bool = False

    @property
    def family(self) -> str:
        return family_of(self.kind)


def family_of(kind: str) -> str:
    """Kinds that a text alone cannot always tell apart."""
    return WORD if kind in WORDS else NUMBER if kind == ID else kind


class Reader:
    """Of one turn. `values` are those that slots had, such as "red wine"."""

    def __init__(self, finder: Finder, values: frozenset[str], common: frozenset[str]) -> None:
        self.finder, self.values, self.common = finder, values, common

    def __call__(self, turn: str) -> list[tuple[Offer, bool]]:
        """Each with whether the turn denies it."""
        text, found = turn[-_LONGEST:], []
        for each in sorted({*self._details(text)}):
            before, after = text[max(each.start - _NEAR, 0) : each.start], text[each.end :][:_NEAR]
            left, right = ["^", "^", *words_of(before)], [*words_of(after), "$"]
            kind = (
                PERSON
                if each.kind in WORDS and INTRODUCES.search(before) and each.kind != WORD
                else each.kind
            )
            cues = left[-2], left[-1], right[0]
            corrects = bool(_CORRECTS.search(text[: each.end + _NEAR]))
            offer = Offer(
                each.of(text),
                kind,
                0,
                cues,
                frozenset([*words_of(_EARLIER.sub("", before))[-4:], right[0]]),
                corrects,
            )
            found.append((offer, bool(_DENIED.search(before))))
        return found

    def _details(self, text: str) -> Iterator[Detail]:
        named = [Detail(*found.span(1), PERSON) for found in _NAMED.finditer(text)]
        named += [
            Detail(*found.span(), PERSON)
            for found in _SIGNED.finditer(text)
            if self._is_rare(found[0])
        ]
        details = self.finder(text, [*chinese_names(text), *named])
        unsure = self._is_unsure
        yield from (
            each._replace(kind=WORD) if unsure(each.of(text), each.kind) else each
            for each in details
        )
        for first, second in pairwise(details):
            if text[first.end : second.start] == " and " and second.kind in WORDS:
                yield Detail(first.start, second.end, PLACE)
        spans, taken = word_spans(text), {at for d in details for at in range(d.start, d.end)}
        for size in range(_SHORT, 0, -1):
            for (start, _), (_, end) in zip(spans, spans[size - 1 :], strict=False):
                is_value = plain(text[start:end]) in self.values or size == len(spans)
                if (
                    is_value
                    and start not in taken
                    and end - 1 not in taken
                    and plain(text[start:end]) not in TITLES
                ):
                    taken.update(range(start, end))
                    yield Detail(start, end, WORD)

    def _is_rare(self, line: str) -> bool:
        words = words_of(line)
        unknown = any(word not in self.finder.ordinary for word in words)
        return (
            len(words) > 1
            and unknown
            and (words[0] not in self.common or words[0] in self.finder.names)
        )

    def _is_unsure(self, value: str, kind: str) -> bool:
        """An unknown word in small letters may only be mistyped."""
        return kind == "name" and value.islower() and words_of(value)[0] not in self.finder.names


def offers_of(turns: Sequence[str], read: Sequence[list[tuple[Offer, bool]]]) -> list[Offer]:
    """Oldest first. A correction takes the place of what it corrects, and stands where that did."""
    offers: list[Offer] = []
    for place, own in enumerate(read):
        back = len(turns) - 1 - place
        asked = words_of(turns[place - 1][-2 * _NEAR :]) if place and own and not back % 2 else []
        denied = {plain(offer.value) for offer, is_denied in own if is_denied and not back % 2}
        wrong = [each for each in offers if plain(each.value) in denied]
        offers = [each for each in offers if each not in wrong]
        for offer in (each for each, _ in own if plain(each.value) not in denied):
            offer = replace(offer, turn=back, near=offer.near.union(asked))
            rivals = wrong or (offers if offer.corrects and not back % 2 else [])
            if old := _corrected(offer, rivals):
                offers = [each for each in offers if plain(each.value) != plain(old.value)]
                near, kind = offer.near | old.near, old.kind if offer.kind in WORDS else offer.kind
                offer = replace(offer, kind=kind, cues=old.cues, near=near, corrects=True)
            else:
                offer = replace(offer, corrects=False)
            offers.append(offer)
    return offers


def _corrected(new: Offer, earlier: Sequence[Offer]) -> Offer | None:
    """The customer's latest value of its kind, by preference one after the same word."""
    alike = [
        old
        for old in earlier
        if not old.turn % 2
        and old.kind == new.kind != WORD
        and plain(old.value) != plain(new.value)
        and (old.turn > new.turn or not old.corrects)
        and (old.turn > new.turn or old.kind not in WORDS)
    ]
    same = [old for old in alike if old.cues[1] == new.cues[1] != "^"]
    return (same or alike)[-1] if alike else None
