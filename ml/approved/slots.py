"""The `{slots}` that an answer's author wrote, filled as those of a past reply are."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ml.details.finder import Finder
from ml.details.lexicon import COMMON, KNOWN_TO_ALL
from ml.details.patterns import ADDRESS, AMOUNT, DATE, ID, LINK, PERSON, PLACE, TIME
from ml.plus.filling import GREETED, Filler
from ml.plus.offers import Reader
from ml.plus.skeletons import Skeleton, Slot, replaced
from ml.text.language import dictionary

_SLOT = re.compile(r"(?<![{$])\{([^\W\d]\w*)\}")  # and not another template's, or a shell's
# By the last word of a slot's name. Any other slot is filled only by a fact.
_KINDS = {
    **dict.fromkeys(("number", "id", "no", "reference", "ref", "code"), ID),
    **dict.fromkeys(("place", "city", "town"), PLACE),
    **{kind: kind for kind in (ADDRESS, AMOUNT, DATE, LINK, TIME, "email", "phone")},
}
_AS_WRITTEN = "Xx"  # stands where a past reply has its own value: a first name, with a capital


def fill(
    answer: str, turns: Sequence[str], facts: Mapping[str, str], language: str
) -> tuple[str, tuple[str, ...]]:
    """The text, and the names of its blanks."""
    written = [_slot(found) for found in _SLOT.finditer(answer)]
    if not written:
        return answer, ()
    slots, shift = list[Slot](), 0
    for slot in written:
        start = slot.start + shift
        slots.append(slot._replace(start=start, end=start + len(_AS_WRITTEN)))
        shift += len(_AS_WRITTEN) - (slot.end - slot.start)
    filler, text = _filler(language), replaced(answer, written, [_AS_WRITTEN] * len(slots))
    values = filler.fill(Skeleton(text, slots), filler.offers(turns), facts)
    said = (values.get(slot.name, answer[slot.start : slot.end]) for slot in written)
    names = (answer[slot.start + 1 : slot.end - 1] for slot in written if slot.name not in values)
    return replaced(answer, written, said), tuple(dict.fromkeys(names))


def _slot(found: re.Match[str]) -> Slot:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", found[1]).lower()
    words = name.split("_")
    kind = "phone" if "phone" in words else _KINDS.get(words[-1], "")
    return Slot(*found.span(), PERSON if name in GREETED else kind, name, 1)


@lru_cache(1)
def _filler(language: str) -> Filler:
    zipf = dictionary(language, KNOWN_TO_ALL)
    common = frozenset(word for word in zipf if zipf[word] >= COMMON + 0.5)
    return Filler(Reader(Finder({}, zipf), frozenset(), common))
