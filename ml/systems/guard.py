"""What no reply may hold, whichever system gives it: a mask, or what is blocked or forgotten."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ml.text.phrases import Phrases
from ml.text.tokens import ANY_MASK

if TYPE_CHECKING:
    from ml.systems.answerer import Candidate

_MASK = re.compile(ANY_MASK, re.IGNORECASE)


@dataclass(frozen=True)
class Guard:
    withheld: Phrases

    def allows(self, reply: str, *shown: str) -> bool:
        """`shown` are its prototype's two sides, which the caller sees too."""
        return not (
            self.withheld.match(*shown) or _MASK.search(reply) or self.withheld.match(reply)
        )

    def passes(self, candidate: Candidate) -> bool:
        """What looks like a mask in an approved answer is its author's own text."""
        if candidate.source == "approved":
            return not self.withheld.match(candidate.text)
        return self.allows(candidate.text, *(candidate.prototype or ())[1:])

    def allows_word(self, word: str) -> bool:
        """Whether any reply could hold it."""
        return not (_MASK.search(word) or self.withheld.within(word))
