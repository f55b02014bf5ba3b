"""The steps of edit-plus, for one message. docs/edit-plus.md says what each adds."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ml.candidate import Candidate, ranked
from ml.models.joiner import Joiner
from ml.models.layers import encode_together
from ml.models.selector import Selector
from ml.plus.consensus import Consensus
from ml.plus.editing import Editing
from ml.plus.names import Names
from ml.plus.plan import Plan
from ml.plus.vectors import Vectors
from ml.retrieval.prototypes import Prototype, Prototypes
from ml.text import MASKS
from ml.training.encoded import CASING, VOCABULARY
from ml.vocabulary import Vocabulary


@dataclass
class EditPlus:
    selector: Selector
    editing: Editing
    vocabulary: Vocabulary
    prototypes: Prototypes
    vectors: Vectors
    plan: Plan = field(default_factory=Plan)

    @classmethod
    def load(cls, parts: Mapping[str, Path], prototypes: Prototypes, device: torch.device) -> Self:
        vocabulary = Vocabulary.load(parts["vocabulary"] / VOCABULARY)
        names = Names(vocabulary, json.loads((parts["vocabulary"] / CASING).read_bytes()))
        return cls(
            Selector.load(parts["selector"]).to(device),
            Editing(Joiner.load(parts["joiner"]).to(device), names),
            vocabulary,
            prototypes,
            Vectors(parts["vector_index"]),
        )

    @torch.inference_mode()
    def propose(self, turns: Sequence[str], top: int) -> list[Candidate]:
        """For the last of the tokenised `turns`, best first. None if no pair shares a word."""
        context, plan = turns[-1], self.plan
        (matching,) = self.prototypes.search([context], max(plan.matching, 1)).rows
        if matching[0] < 0:
            return []
        (said,) = self.encode(list(turns))
        query = self._query(said)
        rows = np.concatenate([self.vectors.nearest(query, plan.near), matching[: plan.matching]])
        rows = rows[rows >= 0]
        found = self.prototypes.take(rows, ["response_tokens"])
        responses = [found[row]["response_tokens"] for row in rows.tolist()]
        consensus = Consensus(self.selector, plan, said[-1:], query, *self.encode(responses))

        scores, best = consensus.neighbours.tolist(), dict[str, int]()
        for place in sorted(range(len(rows)), key=lambda place: -scores[place]):
            best.setdefault(responses[place], place)
        places = [*best.values()][: max(top, plan.edited)]
        pairs = self.prototypes.take(rows[places])
        prototypes = [Prototype(**pairs[rows[at]], score=scores[at]) for at in places]
        offers = [(each.response_tokens, each.score, each) for each in prototypes]
        if plan.edited:
            offers += self._edits(context, prototypes[: plan.edited], [*best], consensus)
        return ranked([self._candidate(*offer, consensus) for offer in offers])

    def encode(self, *columns: list[str]) -> list[Tensor]:
        return encode_together(self.vocabulary, columns, self.selector.topics.device)

    def _query(self, turns: Tensor) -> Tensor:
        weights = self.plan.memory ** torch.arange(len(turns), device=turns.device).flip(0)
        return normalize(weights @ self.selector.encode(turns, "context"), dim=0)

    def _edits(
        self, context: str, prototypes: list[Prototype], responses: list[str], consensus: Consensus
    ) -> list[tuple[str, float, Prototype]]:
        offered = self.editing.edits(context, prototypes, responses, self.plan)
        edits = [edit for edit in offered if self._may_say(edit.tokens)]
        if not edits:
            return []
        scores = consensus.score(*self.encode([edit.tokens for edit in edits])).tolist()
        return [
            (tokens, score + merit, prototype)
            for (prototype, tokens, merit), score in zip(edits, scores, strict=True)
        ]

    def _may_say(self, tokens: str) -> bool:
        """A name from the message, or two spans side by side, can make what no prototype holds."""
        return not ({*tokens.split()} & {*MASKS} or self.prototypes.withheld.match(tokens))

    def _candidate(
        self, tokens: str, score: float, prototype: Prototype, consensus: Consensus
    ) -> Candidate:
        new, old = Counter(tokens.split()), Counter(prototype.response_tokens.split())
        changed = _shares(new - old), _shares(old - new)
        return Candidate(tokens, score, prototype, *changed, (score, consensus.strength))


def _shares(tokens: Counter[str]) -> dict[str, float]:
    return {token: count / tokens.total() for token, count in tokens.most_common()}
