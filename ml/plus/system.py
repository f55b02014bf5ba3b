"""The steps of edit-plus, for one message. docs/edit-plus.md says what each adds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ml.data.corpus import SIDES
from ml.data.encoded import Lexicon
from ml.data.vocabulary import Vocabulary
from ml.models.joiner import Joiner
from ml.models.layers import encode_together
from ml.models.selector import Selector
from ml.plus.consensus import Consensus, Offers
from ml.plus.editing import Edit, Editing
from ml.plus.names import Names
from ml.plus.plan import Plan
from ml.plus.vectors import Vectors
from ml.retrieval.prototypes import Prototype, Prototypes
from ml.systems.drafts import Draft, ranked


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
        vocabulary, casing = Lexicon.load(parts["vocabulary"])
        names = Names(
            vocabulary, {token for token, usual in casing.items() if usual != usual.lower()}
        )
        return cls(
            Selector.load(parts["selector"]).to(device),
            Editing(Joiner.load(parts["joiner"]).to(device), names),
            vocabulary,
            prototypes,
            Vectors(parts["vector_index"]),
        )

    @torch.inference_mode()
    def propose(self, turns: Sequence[str], top: int) -> list[Draft]:
        """For the last of the tokenised `turns`, best first. None if no pair shares a word."""
        context, plan = turns[-1], self.plan
        query = self._query(turns)
        if not (neighbours := self._neighbours(context, query)):
            return []
        sides = ([each[f"{side}_tokens"] for each in neighbours] for side in SIDES)
        consensus = Consensus(self.selector, plan, query, Offers(*self.encode([context], *sides)))
        scored = sorted(zip(consensus.neighbours, neighbours, strict=True), key=lambda at: -at[0])
        different: dict[str, Prototype] = {}
        for score, pair in scored:
            different.setdefault(pair["response_tokens"], Prototype(**pair, score=score))

        prototypes = [*different.values()][: max(top, plan.edited)]
        offers = [Edit(each, each.response_tokens, 0) for each in prototypes]
        offers += self.editing.edits(context, offers[: plan.edited], [*different], plan)
        columns = (
            [each.prototype.context_tokens for each in offers],
            [each.tokens for each in offers],
        )
        scores = consensus.score(Offers(*self.encode([context], *columns)))
        return ranked([_draft(*each, consensus) for each in zip(offers, scores, strict=True)])

    def encode(self, *columns: list[str]) -> list[Tensor]:
        return encode_together(self.vocabulary, columns, self.selector.topics.device)

    def _query(self, turns: Sequence[str]) -> Tensor:
        vectors = self.selector.encode(self.encode([*turns])[0], "context")
        weights = self.plan.memory ** torch.arange(len(turns), device=vectors.device).flip(0)
        return normalize(weights @ vectors, dim=0)

    def _neighbours(self, context: str, query: Tensor) -> list[dict[str, str]]:
        """A pair that both searches find counts twice."""
        (matching,) = self.prototypes.search([context], max(self.plan.matching, 1)).rows
        if not len(matching := matching[matching >= 0]):
            return []
        near = self.vectors.nearest(query, self.plan.near)
        rows = np.concatenate([matching[: self.plan.matching], near])
        pairs = self.prototypes.take(rows)
        return [pairs[row] for row in rows.tolist() if row in pairs]


def _draft(offer: Edit, score: float, consensus: Consensus) -> Draft:
    new, old = Counter(offer.tokens.split()), Counter(offer.prototype.response_tokens.split())
    changes, score = (_shares(new - old), _shares(old - new)), score + offer.merit
    return Draft(offer.tokens, score, offer.prototype, *changes, (score, consensus.strength))


def _shares(tokens: Counter[str]) -> dict[str, float]:
    return {token: count / tokens.total() for token, count in tokens.most_common()}
