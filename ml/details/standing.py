"""Standing facts: details such as opening hours, which are nobody's own, and so stay in a reply.

A detail is one if it never varies where it stands, and is said to many different customers, who did
not bring it up themselves.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from ml.details.patterns import ID, LINK, PERSON, PLACE, WORD, WORDS
from ml.text.tokens import ANY_MASK

MANY = 5  # customers
_MOST = 0.8
_MASK = re.compile(ANY_MASK, re.IGNORECASE)
_TOKEN = re.compile(r"\d{3}|[?#].*=|/(?=[a-z]*\d)[a-z0-9]{5}", re.IGNORECASE)


class Mention(NamedTuple):
    """Of a detail, in a reply."""

    value: str
    kind: str
    conversation: int
    is_echo: bool  # whether the customer had said it
    places: tuple[Hashable, ...]  # where it stands: in which reply, sentence and phrase


class Customers:
    """Who had each conversation, as far as its speaker and the names in it tell."""

    def __init__(self, marks: Sequence[Collection[str]], unheard: Collection[int] = ()) -> None:
        """The `unheard` conversations count for nobody: anyone may have sent that feedback."""
        self.unheard = frozenset(unheard)
        self.marks, self.marked = marks, sum(map(bool, marks))
        self.counts = Counter(mark for own in marks for mark in own)

    def are_many(self, conversations: Collection[int], value: str, must_show: bool) -> bool:
        """Conversations with no mark count as different customers, unless that `must_show`."""
        if len(conversations := {*conversations} - self.unheard) < MANY:
            return False
        but = {*value.split()}
        marked = [own for each in conversations if (own := {*self.marks[each]} - but)]
        counts = Counter(mark for own in marked for mark in own)
        for mark, count in counts.items():
            # One that nearly all other conversations have too, as a lone agent's, says nothing.
            elsewhere = self.counts[mark] - count, self.marked - len(marked)
            if count >= max(3, _MOST * len(marked)):
                if elsewhere[0] < max(1, _MOST * elsewhere[1]):
                    return False
                marked = [own - {mark} for own in marked if own != {mark}]
        known = {min(own, key=lambda mark: (self.counts[mark], mark)) for own in marked}
        unknown = 0 if must_show else len(conversations) - len(marked)
        return len(known) + unknown >= MANY


def are_slots(mentions: Sequence[Mention], customers: Customers) -> list[bool]:
    by_place = defaultdict[Hashable, list[Mention]](list)
    for mention in mentions:
        for place in mention.places:
            by_place[place].append(mention)
    varying = {place for place, own in by_place.items() if len({m.value for m in own}) > 1}
    standing = {p for p, own in by_place.items() if p not in varying and _stands(own, customers)}

    by_value = defaultdict[str, list[Mention]](list)
    for mention in mentions:
        if mention.kind in (LINK, *WORDS):
            by_value[mention.value].append(mention)
    theirs = {v for v, own in by_value.items() if 2 * sum(m.is_echo for m in own) > len(own)}
    # A help page or a product's name turns up in sentences that are never repeated.
    everywhere = {
        value
        for value, own in by_value.items()
        if all(m.kind == LINK or (m.kind != PERSON and m.places[1] not in varying) for m in own)
        and own[0].kind != PLACE
        and _stands(own, customers)
    }

    def is_slot(mention: Mention) -> bool:
        if _MASK.search(mention.value):
            return True
        # Grammar alone keeps a 1 from varying in "there is 1 seat".
        places = mention.places[: 1 if mention.value in ("0", "1") else None]
        stands = mention.value not in theirs and not standing.isdisjoint(places)
        if stands or mention.value in everywhere:
            return False
        return mention.kind != WORD or mention.is_echo or mention.places[1] in varying

    return [*map(is_slot, mentions)]


def _stands(mentions: Sequence[Mention], customers: Customers) -> bool:
    first, told = mentions[0], [each for each in mentions if not each.is_echo]
    is_personal = first.kind in (PERSON, ID) or (first.kind == LINK and _TOKEN.search(first.value))
    return 2 * len(told) > len(mentions) and customers.are_many(
        {each.conversation for each in told}, first.value, bool(is_personal)
    )
