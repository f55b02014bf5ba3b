"""What no reply may hold, whichever system gives it: a mask, or what is blocked or forgotten."""

import re
from dataclasses import dataclass

from ml.retrieval.prototypes import Prototype
from ml.text.phrases import Phrases
from ml.text.tokens import ANY_MASK

_MASK = re.compile(ANY_MASK, re.IGNORECASE)


@dataclass(frozen=True)
class Guard:
    withheld: Phrases

    def allows(self, reply: str, prototype: Prototype | None = None) -> bool:
        """The caller sees the prototype too."""
        shown = prototype and self.withheld.match(prototype.context, prototype.response)
        return not (shown or _MASK.search(reply) or self.withheld.match(reply))

    def allows_word(self, word: str) -> bool:
        """Whether any reply could hold it."""
        return not (_MASK.search(word) or self.withheld.within(word))
