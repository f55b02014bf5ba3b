"""The table of metrics. Scoring, the statistics, the report and MLflow all go by it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from ml.evaluation import formulas
from ml.evaluation.statistics import Ratio
from ml.text.tokens import tokenize

if TYPE_CHECKING:
    from ml.evaluation.judge import Judge


class Replies:
    """One for each of the judge's references. A system's come with their `table`."""

    def __init__(self, judge: Judge, texts: Sequence[str], table: pa.Table | None) -> None:
        self.judge, self.texts, self.table = judge, texts, table
        self.tokens = [*map(tokenize, texts)]

    @cached_property
    def similarity(self) -> dict[str, Ratio]:
        return formulas.similarity(self.tokens, self.judge.reference_tokens, self.judge.vectors)


@dataclass(frozen=True)
class Metric:
    label: str
    meaning: str
    # It gives None where it does not apply. With no function, the value is a fact of a build.
    function: Callable[[Replies], Ratio | None] = lambda replies: None
    direction: Literal[1, -1, 0] = 0  # whether more is better or worse. With 0, none is tested
    needs_reference: bool = False  # so the true responses have no score of their own
    digits: int = 3
    scale: int = 1  # by which it is multiplied in a table


def _relevance(replies: Replies) -> Ratio | None:
    if not (judge := replies.judge).relevance:
        return None
    return Ratio.mean(judge.relevance(replies.texts, judge.references, judge.contexts))


def _embedding(name: str, meaning: str) -> Metric:
    return Metric(name.title(), meaning, lambda r: r.similarity[name], 1, needs_reference=True)


def _distinct(n: int, grams: str) -> Metric:
    meaning = f"The distinct {grams} of all replies together, over their tokens."
    return Metric(
        f"Distinct-{n}", meaning, lambda r: formulas.distinct(r.tokens, n, r.judge.dialogues), 1
    )


def _originality(replies: Replies) -> Ratio | None:
    training = replies.judge.training_responses
    return None if training is None else formulas.originality(replies.tokens, training)


def _unedited(replies: Replies) -> Ratio | None:
    prototypes = replies.table["prototype"].to_pylist() if replies.table else []
    same = [
        tokens == tokenize(prototype["response"]) if prototype else np.nan
        for tokens, prototype in zip(replies.tokens, prototypes, strict=False)
    ]
    return Ratio.mean(np.array(same, float)) if any(prototypes) else None


def _fallback_rate(replies: Replies) -> Ratio | None:
    return Ratio.mean(replies.table["fallback"].to_numpy().astype(float)) if replies.table else None


METRICS = {
    "relevance": Metric(
        "Relevance",
        "What a reply shares with the true response, beyond what the context gives away.",
        _relevance,
        1,
        needs_reference=True,
    ),
    "average": _embedding("average", "The cosine of its summed word vectors with the true one's."),
    "extrema": _embedding("extrema", "The same, of each dimension's value farthest from zero."),
    "greedy": _embedding("greedy", "Each word's best cosine in the other sentence, averaged."),
    "distinct_1": _distinct(1, "tokens"),
    "distinct_2": _distinct(2, "bigrams"),
    "originality": Metric(
        "Originality", "The share of replies that equal no training response.", _originality, 1
    ),
    "perplexity": Metric("Perplexity", "Of the network that writes, on validation data.", digits=1),
    "recall_at_1": Metric("Matcher R@1", "How often its reranker picks the true response of ten."),
    "length": Metric(
        "Length",
        "The tokens in a reply.",
        lambda replies: Ratio.mean(np.array([*map(len, replies.tokens)], float)),
        digits=1,
    ),
    "repetition": Metric(
        "Repetition",
        "The share of bigrams that their reply has already used.",
        lambda replies: formulas.repetition(replies.tokens),
    ),
    "unedited": Metric("Unedited", "The share of replies that equal their prototype.", _unedited),
    "fallback_rate": Metric("Fallbacks", "The share of contexts with no reply.", _fallback_rate),
    "seconds_per_reply": Metric("ms a reply", "Timed in batches.", digits=1, scale=1000),
}
COMPARED = [key for key, metric in METRICS.items() if metric.direction]
