"""Edits of a prototype. Each puts in words that people wrote, and leaves the rest as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ml.models.joiner import Joiner
from ml.models.layers import encode_together
from ml.plus.names import Names
from ml.plus.openings import openings_of, opens_briefly
from ml.plus.plan import Plan
from ml.retrieval.prototypes import Prototype


class Edit(NamedTuple):
    prototype: Prototype
    tokens: str
    merit: float  # added to its score


@dataclass(frozen=True)
class Editing:
    joiner: Joiner
    names: Names

    def edits(
        self, context: str, unedited: Sequence[Edit], responses: Sequence[str], plan: Plan
    ) -> Iterator[Edit]:
        """`responses` are the neighbours', best first."""
        bodies = [*unedited]
        for prototype, tokens, merit in unedited if plan.renaming else ():
            if (renamed := self.names.renamed(context, prototype)) != tokens:
                bodies.append(Edit(prototype, renamed, merit + plan.renaming))
                yield bodies[-1]
        offered = dict.fromkeys(each for response in responses for each in openings_of(response))
        safe = (each for each in offered if self.names.adds_none(each, context))
        openings = [*islice(safe, plan.openings)]
        if openings and (bare := [body for body in bodies if not opens_briefly(body.tokens)]):
            yield from self._opened(bare, openings, plan)

    def _opened(self, bodies: list[Edit], openings: list[str], plan: Plan) -> Iterator[Edit]:
        columns = openings, [body.tokens for body in bodies]
        ids = encode_together(self.names.vocabulary, columns, self.joiner.bar.device)
        for opening, verdicts in zip(openings, self.joiner.passes(*ids).tolist(), strict=True):
            for (prototype, tokens, merit), passed in zip(bodies, verdicts, strict=True):
                if passed or not plan.checked:
                    yield Edit(prototype, f"{opening} {tokens}", merit - plan.toll)
