"""Every automatic measure of a set of replies. The report and `protoedit score` both use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ml.evaluation import metrics
from ml.evaluation.relevance import Relevance
from ml.evaluation.statistics import Ratio
from ml.evaluation.vectors import WordVectors
from ml.text import tokenize


@dataclass(frozen=True)
class Judge:
    references: Sequence[str]
    dialogues: np.ndarray  # a label for each reference
    vectors: WordVectors
    training_responses: pa.ChunkedArray | None = None  # as tokens, for originality
    contexts: Sequence[str] = ()
    relevance: Relevance | None = None

    def measure(self, replies: Sequence[str]) -> dict[str, Ratio]:
        tokens, ratios = [*map(tokenize, replies)], {}
        if self.relevance:
            ratios["relevance"] = Ratio.mean(
                self.relevance(replies, self.references, self.contexts)
            )
        ratios |= metrics.similarity(tokens, self._reference_tokens, self.vectors)
        ratios |= {f"distinct_{n}": metrics.distinct(tokens, n, self.dialogues) for n in (1, 2)}
        if self.training_responses is not None:
            ratios["originality"] = metrics.originality(tokens, self.training_responses)
        ratios["length"] = Ratio.mean(np.array([*map(len, tokens)], float))
        ratios["repetition"] = metrics.repetition(tokens)
        return ratios

    @cached_property
    def counts(self) -> dict[str, int]:
        skipped = sum(not len(self.vectors.of(tokens)) for tokens in self._reference_tokens)
        return {"contexts": len(self.references), "skipped_references": skipped}

    @cached_property
    def _reference_tokens(self) -> list[metrics.Tokens]:
        return [*map(tokenize, self.references)]
