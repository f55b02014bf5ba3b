"""Replies that understand nothing. A metric on which one beats a system is not to be trusted."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ml.evaluation.vectors import WordVectors
from ml.text.tokens import tokenize

GENERIC = "control-generic"
_CONSIDERED = 20_000


def most_generic(responses: Sequence[str], vectors: WordVectors) -> str:
    """The response with the best Average against all the others, in whatever language."""
    sums = np.array([vectors.of(tokenize(response)).sum(0) for response in responses])
    units = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
    return responses[int((units @ units.mean(0)).argmax())]


def control_replies(
    contexts: Sequence[str], training_responses: pa.ChunkedArray, vectors: WordVectors
) -> dict[str, list[str]]:
    drawn = np.random.default_rng(0).integers(len(training_responses), size=len(contexts))
    generic = most_generic(training_responses[:_CONSIDERED].to_pylist(), vectors)
    return {
        "control-random": training_responses.take(drawn).to_pylist(),
        GENERIC: [generic] * len(contexts),
        "control-echo": list(contexts),
    }
