"""The rule on details, for what a language model wrote: all that it may not say becomes a slot."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ml.details.finder import chinese_names
from ml.details.lexicon import words_of
from ml.details.naming import slot_names
from ml.details.patterns import LINK, Detail
from ml.plus.skeletons import Skeleton, Skeletons, Slot, replaced
from ml.pretrained import recognizer
from ml.pretrained.network import Network
from ml.text.language import language_of
from ml.text.tokens import ANY_MASK, BLANK

_SAMPLE = 500  # exchanges
_MASK = re.compile(ANY_MASK, re.IGNORECASE)
_BREAK = re.compile(r"[.:;!?]\s|[。：；！？\n]")
_EXACT = (LINK, "email")  # kinds in which every mark counts


class Screen:
    def __init__(self, skeletons: Skeletons) -> None:
        self.skeletons, self.settings = skeletons, skeletons.words["settings"]

    def __call__(self, text: str, given: Sequence[str], shown: Sequence[Skeleton]) -> Skeleton:
        """`given` are the turns and the caller's facts, and `shown` the prototypes."""
        theirs = {slot.name: (slot, each.text) for each in shown[::-1] for slot in each.slots}
        spans = [Detail(*found.span(), "") for found in BLANK.finditer(text)]
        bare = replaced(text, spans, ("," * (each.end - each.start) for each in spans))
        made_up = [*self._made_up(bare, given, [each.bare for each in shown])]
        names = slot_names(bare, made_up, [""] * len(made_up), self.skeletons.very_common)
        named = {each: each.of(text)[1:-1] for each in spans}
        for each, name in zip(made_up, names, strict=True):
            # With no kind, and a name of its own, only the caller's fact can fill it.
            named[each._replace(kind="")] = f"other_{name}" if f"{{{name}}}" in text else name
        slots, values, shift = list[Slot](), list[str](), 0
        for span in sorted(named):
            # A prototype's slot is filled as it is there: by its kind, and in its value's style.
            own, start = Slot(*span, named[span], 0), span.start + shift
            slot, source = theirs.get(own.name, (own, text)) if span in spans else (own, text)
            values.append(value := source[slot.start : slot.end])
            slots.append(slot._replace(start=start, end=start + len(value)))
            shift += len(value) - (span.end - span.start)
        return Skeleton(replaced(text, sorted(named), values), slots)

    def _made_up(self, text: str, given: Sequence[str], shown: Sequence[str]) -> Iterator[Detail]:
        """A standing fact must keep its neighbours, or "in 5 days" could become "in 5 weeks"."""
        if self.settings["details"] == "keep":
            return
        found = recognizer.recognize(self._names, [text])[0] if self._names else chinese_names(text)
        for each in self.skeletons.finder(text, found):
            value, words = each.of(text), words_of(each.of(text))
            if each.kind in _EXACT:
                whole = re.compile(rf"(?<![\w./-]){re.escape(value)}(?![.?]?[\w/=&-])")
                is_known = any(map(whole.search, (*given, *shown)))
            else:
                phrases = _in_place(words, text[: each.start], text[each.end :])
                is_known = _holds(given, words) or all(_holds(shown, p) for p in phrases or [words])
            if _MASK.search(value) or not is_known:
                yield each

    @cached_property
    def _names(self) -> Network | None:
        language = language_of(self.skeletons.exchanges.sample(_SAMPLE))
        name = recognizer.chosen(self.settings["recognizer"], language)
        return None if name == "none" else recognizer.opened(name)


def _in_place(words: Sequence[str], ahead: str, behind: str) -> list[list[str]]:
    """They, with each neighbour. One beyond a colon or a stop counts only if no other does."""
    for left, right in (_BREAK.split(ahead)[-1], _BREAK.split(behind)[0]), (ahead, behind):
        before, after = words_of(left)[-1:], words_of(right)[:1]
        if before or after:
            break
    return [[*before, *words]] * bool(before) + [[*words, *after]] * bool(after)


def _holds(texts: Sequence[str], words: Sequence[str]) -> bool:
    return any(f" {' '.join(words)} " in f" {' '.join(words_of(text))} " for text in texts)
