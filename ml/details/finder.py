"""All of a text's details: by their shape, by a capital letter, and by what is known of a word."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ml.details.patterns import ID, NAME, NUMBER, PERSON, PLACE, WORD, Detail, by_shape
from ml.text.tokens import HAN, fold, pattern, word_spans

TITLES = frozenset(("mr", "mrs", "ms", "miss", "mx", "dr", "prof", "herr", "frau", "sr", "sra"))
INTRODUCES = re.compile(r"(?i)(?:\bi['’]?m|\bi am|\b(?:this|it|name) is|\bit['’]?s|我是|我叫) ?$")
_NEVER = TITLES | {
    "i",
    "i'm",
    "i'll",
    "i've",
    "i'd",
    "s",
    "ok",
    "hi",
    "hello",
    "hey",
    "dear",
    "thanks",
}
_ENDS_SENTENCE = re.compile(r"[.!?:\n。！？•]|^ ?[-*] $")
_JOINS = re.compile(r"(?: ?[-&] ?| |['’]s | (?:of|de|del|la|van|von|the|on|of the) |\. (?=\w\b))?")
_QUOTED = re.compile(r"(?<!\w)['\"‘“]([^'\"‘’“”\n]{3,40})['\"’”](?!\w)")
_CHINESE = {"nr": PERSON, "nrt": PERSON, "nrfg": PERSON, "ns": PLACE, "nt": NAME, "nz": NAME}


def plain(word: str) -> str:
    return word.lower() if word.isascii() else fold(word).replace("’", "'")


def opens_sentence(text: str, end_before: int, start: int) -> bool:
    return not end_before or bool(_ENDS_SENTENCE.search(text[end_before:start]))


def chinese_names(text: str) -> list[Detail]:
    """By jieba's tagger, which has a hidden Markov model for the names that it has not met."""
    found = []
    for run in pattern(f"{HAN}++").finditer(text) if not text.isascii() else ():
        import rjieba

        start = run.start()
        for word, tag in rjieba.tag(run[0]):
            if tag in _CHINESE:
                found.append(Detail(start, start + len(word), _CHINESE[tag]))
            start += len(word)
    return found


@dataclass(frozen=True)
class Finder:
    names: Mapping[str, str]  # words that are names in any letter case → their kinds
    ordinary: Collection[str]  # any other word is taken for a name
    never_names: Collection[str] = field(default_factory=frozenset)  # even with a capital
    very_common: Collection[str] | None = None  # if given, any other word may be a speaker's name

    def __call__(self, text: str, recognized: Sequence[Detail] = ()) -> list[Detail]:
        """In order. `recognized` are the names that a model found in it."""
        shaped, found = by_shape(text), list[Detail]()
        for word in self._words(text, shaped, recognized):
            last = found[-1] if found else None
            if last and _continues(text, last, word):
                kinds = {last.kind, word.kind}
                kind = next((each for each in (PLACE, PERSON) if kinds <= {each, NAME}), NAME)
                found[-1] = Detail(last.start, word.end, NAME if kinds == {NAME} else kind)
            else:
                found.append(word)
        return _quoted_whole(text, sorted(shaped + found))

    def _words(
        self, text: str, shaped: Sequence[Detail], recognized: Sequence[Detail]
    ) -> Iterator[Detail]:
        taken = {at for each in shaped for at in range(each.start, each.end)}
        said = {at: each.kind for each in recognized for at in range(each.start, each.end)}
        end_before, before, shouts = 0, "", text.isupper()
        for start, end in word_spans(text):
            word = plain(text[start:end])
            if taken.isdisjoint(range(start, end)) and word not in _NEVER:
                has_capital = text[start].isupper() and not shouts
                kind = said.get(start) or self.names.get(word)
                if before in TITLES and (kind or has_capital or word not in self.ordinary):
                    kind = PERSON
                elif not kind and word not in self.ordinary:
                    kind = NAME
                elif not kind and has_capital and not opens_sentence(text, end_before, start):
                    kind = WORD if word in self.never_names else NAME
                elif not kind and self._is_introduced(text, start, end):
                    kind = PERSON
                if kind:
                    yield Detail(start, end, kind)
            end_before, before = end, word

    def _is_introduced(self, text: str, start: int, end: int) -> bool:
        if self.very_common is None or plain(text[start:end]) in self.very_common:
            return False
        stands_alone = re.match(r"\s*(?:[.,!\n]|$)", text[end : end + 3])
        return bool(stands_alone and INTRODUCES.search(text, max(start - 12, 0), start))


def _quoted_whole(text: str, details: list[Detail]) -> list[Detail]:
    """Several details in one short quotation are one."""
    for quote in _QUOTED.finditer(text) if len(details) > 1 else ():
        start, end = quote.span(1)
        if len(inside := [each for each in details if start <= each.start < each.end <= end]) > 1:
            kinds = {each.kind for each in inside}
            kind = ID if kinds & {ID, NUMBER} else PLACE if PLACE in kinds else NAME
            details = sorted(
                [*{*details} - {*inside}, Detail(inside[0].start, inside[-1].end, kind)]
            )
    return details


def _continues(text: str, last: Detail, word: Detail) -> bool:
    gap = text[last.end : word.start]
    if any(map(str.isalpha, gap)) and (
        PERSON in (last.kind, word.kind) or text[word.start].islower()
    ):
        return False
    return bool(_JOINS.fullmatch(gap))
