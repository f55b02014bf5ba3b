"""The paper's six automatic metrics, with length and repetition, on tokenised sentences."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.evaluation.statistics import Ratio
from ml.evaluation.vectors import WordVectors
from ml.runtime import UserError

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


def _grams(tokens: Tokens, n: int) -> list[tuple[str, ...]]:
    return list(zip(*(tokens[start:] for start in range(n)), strict=False))


def distinct(replies: Sequence[Tokens], n: int, dialogues: np.ndarray) -> Ratio:
    """Distinct n-grams of all replies together, over their tokens.

    A second copy of a dialogue adds no n-gram, so plain resampling would shrink the count. What a
    dialogue adds is instead the n-grams that no other has.
    """
    owners: dict[tuple[str, ...], int] = {}  # the first reply with each, or -1 once it is shared
    labels = dialogues.tolist()
    for place, reply in enumerate(replies):
        for gram in _grams(reply, n):
            if labels[owners.setdefault(gram, place)] != labels[place]:
                owners[gram] = -1
    alone = np.bincount(np.fromiter(owners.values(), int) + 1, minlength=len(replies) + 1)[1:]
    lengths = np.array([*map(len, replies)])
    return Ratio(len(owners) / max(1, int(lengths.sum())), alone, lengths)


def repetition(replies: Sequence[Tokens]) -> Ratio:
    """The share of bigrams that repeat an earlier one of the same reply."""
    bigrams = [_grams(reply, 2) for reply in replies]
    every, different = np.array([(len(each), len(set(each))) for each in bigrams]).T
    return Ratio.pooled(every - different, every)


def originality(replies: Sequence[Tokens], training_responses: pa.ChunkedArray) -> Ratio:
    """The share of replies that equal no training response."""
    sentences = [" ".join(reply) for reply in replies]
    repeated = training_responses.filter(pc.is_in(training_responses, pa.array(sentences)))
    seen = set(repeated.unique().to_pylist())
    return Ratio.mean(np.array([sentence not in seen for sentence in sentences], float))


def similarity(
    replies: Sequence[Tokens], references: Sequence[Tokens], vectors: WordVectors
) -> dict[str, Ratio]:
    """A reply with no usable word scores 0. A reference with none is skipped."""
    scores = np.full((len(replies), len(EMBEDDING_METRICS)), np.nan)
    for row, reply_tokens, reference_tokens in zip(scores, replies, references, strict=True):
        reply, reference = vectors.of(reply_tokens), vectors.of(reference_tokens)
        if len(reference):
            metrics = EMBEDDING_METRICS.values()
            row[:] = [metric(reply, reference) for metric in metrics] if len(reply) else 0
    if np.isnan(scores).all():
        raise UserError(
            "No true response has a word with a vector, so nothing can be scored. "
            "Give vectors for this language, or none, so that they are trained."
        )
    return dict(zip(EMBEDDING_METRICS, map(Ratio.mean, scores.T), strict=True))
