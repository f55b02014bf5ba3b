"""The values that a conversation offers for slots, once its corrections have been made."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ml.details.finder import INTRODUCES, Finder, chinese_names, plain
from ml.details.lexicon import words_of
from ml.details.patterns import ID, NAME, NUMBER, PERSON, PLACE, WORD, WORDS, Detail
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
    r"(?: (?:the|on|at|for|to|in|do|make|want|order|dr\.?))* ?#?$"
)
_CORRECTS = re.compile(
    r"(?i)\b(?:sorry|actually|oops|whoops|wait|i meant?|typo|mistake|mistyped|my bad|correction"
    r"|instead|try|(?:how|what) about|should (?:be|have been)|make (?:it|that)|scratch that"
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


@dataclass(frozen=True)
class Reader:
    """Of one turn."""

    finder: Finder
    values: frozenset[str]  # that slots had, such as "red wine"
    common: frozenset[str]

    def __call__(self, turn: str) -> list[tuple[Offer, bool]]:
        """Each with whether the turn denies it."""
        text, found = turn[-_LONGEST:], []
        for start, end, kind in sorted({*self._details(text)}):
            before, after = text[max(start - _NEAR, 0) : start], text[end : end + _NEAR]
            (*_, far, left), (right, *_) = ["^", "^", *words_of(before)], [*words_of(after), "$"]
            near = frozenset([*words_of(_EARLIER.sub("", before))[-4:], right])
            kind = PERSON if kind in (NAME, PLACE) and INTRODUCES.search(before) else kind
            corrects = bool(_CORRECTS.search(text[: end + _NEAR]))
            offer = Offer(text[start:end], kind, 0, (far, left, right), near, corrects)
            found.append((offer, bool(_DENIED.search(before))))
        return found

    def _details(self, text: str) -> list[Detail]:
        named = [Detail(*found.span(1), PERSON) for found in _NAMED.finditer(text)]
        signed = (found for found in _SIGNED.finditer(text) if self._is_signature(found[0]))
        named += [Detail(*found.span(), PERSON) for found in signed]
        details = [
            each._replace(kind=WORD) if self._may_be_mistyped(each.of(text), each.kind) else each
            for each in self.finder(text, [*chinese_names(text), *named])
        ]
        for value in self._values(text):
            touched = [
                each for each in details if each.start < value.end and value.start < each.end
            ]
            if all(_is_part(each, value) for each in touched):
                kind = touched[0].kind if touched else WORD
                details = sorted([*{*details} - {*touched}, value._replace(kind=kind)])
        corners = [
            Detail(first.start, second.end, PLACE)
            for first, second in pairwise(details)
            if text[first.end : second.start] == " and " and second.kind in WORDS
        ]
        return details + corners

    def _values(self, text: str) -> Iterator[Detail]:
        """The longest first. All of a short answer may be one."""
        spans = word_spans(text)
        for size in range(_SHORT, 0, -1):
            for (start, _), (_, end) in zip(spans, spans[size - 1 :], strict=False):
                is_plain_answer = size == len(spans) and not ("?" in text or self.finder(text))
                if plain(text[start:end]) in self.values or is_plain_answer:
                    yield Detail(start, end, WORD)

    def _is_signature(self, line: str) -> bool:
        first, *others = words_of(line)
        is_name = first not in self.common or first in self.finder.names
        return (
            bool(others)
            and is_name
            and not all(w in self.finder.ordinary for w in (first, *others))
        )

    def _may_be_mistyped(self, value: str, kind: str) -> bool:
        return kind == NAME and value.islower() and words_of(value)[0] not in self.finder.names


def _is_part(detail: Detail, value: Detail) -> bool:
    inside = value.start <= detail.start and detail.end <= value.end
    return inside and detail[:2] != value[:2] and detail.kind in WORDS


def offers_of(turns: Sequence[str], read: Sequence[list[tuple[Offer, bool]]]) -> list[Offer]:
    """Oldest first. A correction takes the place of what it corrects, and stands where that did."""
    offers: list[Offer] = []
    for place, own in enumerate(read):
        if (back := len(turns) - 1 - place) % 2:
            offers += [replace(offer, turn=back, corrects=False) for offer, _ in own]
            continue
        asked = words_of(turns[place - 1][-2 * _NEAR :]) if place and own else []
        denied = {plain(offer.value) for offer, is_denied in own if is_denied}
        wrong = [each for each in offers if plain(each.value) in denied]
        offers = [each for each in offers if each not in wrong]
        for offer in (each for each, _ in own if plain(each.value) not in denied):
            offer = replace(offer, turn=back, near=offer.near.union(asked))
            if old := _corrected(offer, wrong or (offers if offer.corrects else [])):
                offers = [each for each in offers if plain(each.value) != plain(old.value)]
                offer = replace(offer, cues=old.cues, near=offer.near | old.near)
            offers.append(replace(offer, corrects=bool(old)))
    return offers


def _corrected(new: Offer, earlier: Sequence[Offer]) -> Offer | None:
    """The customer's latest value of its kind, by preference one after the same word."""
    alike = [
        old
        for old in earlier
        if not old.turn % 2
        and old.kind == new.kind != WORD
        and plain(old.value) != plain(new.value)
        and (old.turn > new.turn or not (old.corrects or old.kind in WORDS))
        and {old.cues[1], new.cues[1]} != {"from", "to"}
    ]
    same = [old for old in alike if old.cues[1] == new.cues[1] != "^"]
    return (same or alike)[-1] if alike else None
