"""The paper's six automatic metrics, on tokenised sentences."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.errors import UserError
from ml.evaluation.vectors import WordVectors

Tokens = list[str]


def _cosine(left: np.ndarray, right: np.ndarray) -> float:
    norms = np.sqrt((left @ left) * (right @ right))
    return float(left @ right / norms) if norms else 0.0


def average(reply: np.ndarray, reference: np.ndarray) -> float:
    return _cosine(reply.sum(0), reference.sum(0))


def extrema(reply: np.ndarray, reference: np.ndarray) -> float:
    def farthest_from_zero(vectors: np.ndarray) -> np.ndarray:
        high, low = vectors.max(0), vectors.min(0)
        return np.where(high >= -low, high, low)

    return _cosine(farthest_from_zero(reply), farthest_from_zero(reference))


def greedy(reply: np.ndarray, reference: np.ndarray) -> float:
    norms = np.outer(np.linalg.norm(reply, axis=1), np.linalg.norm(reference, axis=1))
    cosines = reply @ reference.T / norms
    return float(cosines.max(0).mean() + cosines.max(1).mean()) / 2


EMBEDDING_METRICS = {"average": average, "extrema": extrema, "greedy": greedy}


def distinct(replies: Sequence[Tokens], n: int) -> float:
    """Distinct n-grams of all replies together, over their tokens."""
    grams = {tuple(reply[at : at + n]) for reply in replies for at in range(len(reply) - n + 1)}
    return len(grams) / max(1, sum(map(len, replies)))


def originality(replies: Sequence[Tokens], training_responses: pa.ChunkedArray) -> float:
    """The share of replies that equal no training response."""
    sentences = [" ".join(reply) for reply in replies]
    repeated = training_responses.filter(pc.is_in(training_responses, pa.array(sentences)))
    seen = set(repeated.unique().to_pylist())
    return sum(sentence not in seen for sentence in sentences) / len(sentences)


def score(
    replies: Sequence[Tokens], references: Sequence[Tokens], vectors: WordVectors
) -> dict[str, float]:
    """A reply with no usable word scores 0. A reference with none is skipped, and counted."""
    scores = []
    for reply_tokens, reference_tokens in zip(replies, references, strict=True):
        reply, reference = vectors.of(reply_tokens), vectors.of(reference_tokens)
        if len(reference):
            metrics = EMBEDDING_METRICS.values()
            scores.append([metric(reply, reference) if len(reply) else 0.0 for metric in metrics])
    if not scores:
        raise UserError(
            "No true response has a word with a vector, so nothing can be scored. "
            "Give vectors for this corpus's language, or leave evaluation.vectors empty."
        )
    return {
        **dict(zip(EMBEDDING_METRICS, np.mean(scores, axis=0).tolist(), strict=True)),
        "distinct_1": distinct(replies, 1),
        "distinct_2": distinct(replies, 2),
        "skipped_references": len(references) - len(scores),
    }
