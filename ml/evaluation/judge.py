"""Every automatic measure of a set of replies. The report and `protoedit score` both use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ml.evaluation.metrics import METRICS, Replies
from ml.evaluation.relevance import Relevance
from ml.evaluation.statistics import Ratio
from ml.evaluation.vectors import WordVectors
from ml.text.tokens import tokenize


@dataclass(frozen=True)
class Judge:
    references: Sequence[str]
    dialogues: np.ndarray  # a label for each reference
    vectors: WordVectors
    training_responses: pa.ChunkedArray | None = None  # as tokens, for originality
    contexts: Sequence[str] = ()
    relevance: Relevance | None = None

    def measure(self, texts: Sequence[str], table: pa.Table | None = None) -> dict[str, Ratio]:
        replies = Replies(self, texts, table)
        return {key: found for key, each in METRICS.items() if (found := each.function(replies))}

    @cached_property
    def counts(self) -> dict[str, int]:
        skipped = sum(not len(self.vectors.of(tokens)) for tokens in self.reference_tokens)
        return {"contexts": len(self.references), "skipped_references": skipped}

    @cached_property
    def reference_tokens(self) -> list[list[str]]:
        return [*map(tokenize, self.references)]
