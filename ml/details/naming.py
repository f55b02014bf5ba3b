"""A readable name for each slot, from its kind and the words around it."""

import re
from collections import Counter
from collections.abc import Container, Sequence

from ml.details.finder import TITLES
from ml.details.lexicon import words_of
from ml.details.patterns import (
    AMOUNT,
    DATE,
    ID,
    LINK,
    NAME,
    NUMBER,
    PERSON,
    PLACE,
    TIME,
    WORD,
    Detail,
)

AGENT = "agent_name"
_LINKING = frozenset(("is", "was", "are", "be", "will", "s", "of", "as", "为", "是", "的"))
_LABELS = frozenset(("number", "no", "id", "code", "reference", "ref", "link", "name"))
_VERBS = frozenset(("try", "enter", "quote", "find", "found", "cancelled", "booked", "sent"))
_INTRODUCES = re.compile(
    r"(?i)(?:this is|my name is|i['’]m|i am|speaking (?:to|with)|我是|客服"
    r"|(?:regards|best|cheers|sincerely|wishes),?|(?:^|\s)[-–—~^]|\n) ?$"
)
_SPEAKS = re.compile(r"(?i) (?:here|speaking)\b")
_BREAK = re.compile(r".*(?:[.!?\n。！？，,]\s|[。！？，])", re.DOTALL)
_NEAR = 40  # characters


def is_agents_name(text: str, detail: Detail) -> bool:
    before = text[max(detail.start - _NEAR, 0) : detail.start]
    signs = not before.endswith("\n") or "\n" not in text[detail.end :].strip()[1:]
    return bool((_INTRODUCES.search(before) and signs) or _SPEAKS.match(text, detail.end))


def slot_names(
    text: str, slots: Sequence[Detail], sorts: Sequence[str], very_common: Container[str]
) -> list[str]:
    """Slots share a name only if they had one value. `sorts` are names such as "hotel", or ""."""
    names, taken, start = dict[str, str](), Counter[str](), 0
    ends = [*(slot.start for slot in slots[1:]), len(text)][: len(slots)]
    for slot, sort, end in zip(slots, sorts, ends, strict=True):
        if slot.of(text) not in names:
            name = _name(text, slot, text[start : slot.start], text[slot.end : end], very_common)
            name = sort if sort and name in ("item", PLACE) else name
            taken[name] += 1
            names[slot.of(text)] = name if taken[name] == 1 else f"{name}_{taken[name]}"
        start = slot.end
    return [names[slot.of(text)] for slot in slots]


def _name(text: str, slot: Detail, before: str, after: str, very_common: Container[str]) -> str:
    """`before` and `after` hold no other slot, so no name gives a detail away."""
    said = words_of(before[-_NEAR:])[len(before) > _NEAR :]
    if slot.kind == PERSON and said[-1:] and said[-1] in TITLES:
        return "surname"
    if slot.kind == PERSON and is_agents_name(text, slot):
        return AGENT
    near, linked = said[len(said) - len(words_of(_BREAK.sub("", before[-_NEAR:]))) :], False
    near = said[-1:] if not near and slot.kind == ID and _LABELS & {*said[-1:]} else near
    while near and near[-1] in _LINKING:
        near, linked = near[:-1], True
    label = near.pop() if near and near[-1] in _LABELS else ""
    subject = near[-1] if near and near[-1] not in very_common and near[-1].isalpha() else ""
    subject = "" if subject in _VERBS else subject
    unit = next(iter(words_of(after[:_NEAR])), "") if re.match(r"[ -]?\w", after) else ""
    if label:
        return "_".join(filter(None, [subject, "number" if label == "no" else label]))
    if slot.kind == NUMBER and unit.isalpha() and unit not in very_common:
        return f"number_of_{unit}" if unit.isascii() else f"{unit}_number"
    if slot.kind in (ID, NUMBER):
        return f"{subject}_number" if subject else "number"
    if slot.kind == PERSON:
        return f"{subject}_name" if subject and linked else "name"
    if subject and linked and slot.kind in (NAME, WORD, AMOUNT, DATE, TIME, LINK):
        return subject
    if slot.kind in (NAME, WORD, PLACE, DATE, TIME) and near[-1:] in (["from"], ["to"]):
        return f"{near[-1]}_{'place' if slot.kind in (NAME, WORD) else slot.kind}"
    return {NAME: "item", WORD: "item"}.get(slot.kind, slot.kind)
