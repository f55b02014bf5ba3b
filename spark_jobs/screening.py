"""What cleaning does to each pair. Spark's workers run it, and so does `inspect`."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import pyarrow as pa

from ml.corpus import PAIR_COLUMNS
from ml.text import clean, tokenize, words
from spark_jobs.readers import PairFile

# `dropped` is null or a reason. A dropped pair keeps none of its text.
SCREENED = pa.schema(
    {"line": pa.int64(), **dict.fromkeys(("dialogue", "dropped", *PAIR_COLUMNS), pa.string())}
)
# A side can be huge in few words, as a wall of emoji or an encoded image is.
_TOKENS_A_WORD, _CHARACTERS_A_WORD = 3, 50
_SAMPLE = 10


class _Side(NamedTuple):
    text: str = ""
    tokens: str = ""
    dropped: str | None = None


@lru_cache(maxsize=4)  # in a dialogue, each response is the next context
def _screen_side(written: str | None, max_words: int) -> _Side:
    if written is None:
        return _Side(dropped="malformed")
    text = clean(written)
    if len(text) > max_words * _CHARACTERS_A_WORD:
        return _Side(dropped="too_long")
    tokens = tokenize(text)
    if len(tokens) > max_words and (
        len(tokens) > max_words * _TOKENS_A_WORD or len(words(tokens)) > max_words
    ):
        return _Side(dropped="too_long")
    return _Side(text, " ".join(tokens), None if tokens else "empty")


def _screen_pair(written: tuple[str | None, str | None], max_words: int) -> tuple[str | None, ...]:
    context, response = _screen_side(written[0], max_words), _screen_side(written[1], max_words)
    if reason := context.dropped or response.dropped:
        return reason, None, None, None, None, None
    pair_id = blake2b(f"{context.tokens}\t{response.tokens}".encode(), digest_size=8).hexdigest()
    return None, pair_id, context.text, response.text, context.tokens, response.tokens


def screen(batch: pa.RecordBatch, max_words: int) -> pa.RecordBatch:
    """A non-empty batch of raw pairs, each cleaned and tokenised or given a reason to drop it."""
    written = zip(batch["context"].to_pylist(), batch["response"].to_pylist(), strict=True)
    columns = zip(*(_screen_pair(pair, max_words) for pair in written), strict=True)
    return pa.record_batch([batch["line"], batch["dialogue"], *columns], schema=SCREENED)


def tally(batches: Iterable[pa.RecordBatch]) -> dict[str, Any]:
    """How many screened pairs were read, kept and dropped, and the first kept ones."""
    reasons: Counter[str | None] = Counter()
    sample: list[dict[str, str]] = []
    for batch in batches:
        reasons.update(
            {n["values"]: n["counts"] for n in batch["dropped"].value_counts().to_pylist()}
        )
        if len(sample) < _SAMPLE:
            kept = batch.filter(batch["dropped"].is_null()).select(["context", "response"])
            sample += kept[: _SAMPLE - len(sample)].to_pylist()
    pairs, kept_pairs = reasons.total(), reasons.pop(None, 0)
    return {"pairs": pairs, "kept": kept_pairs, "dropped": dict(reasons), "sample": sample}


def inspect(file: PairFile, max_words: int) -> dict[str, Any]:
    counts = tally(screen(batch, max_words) for batch in file.batches())
    return {"format": file.format, **counts}
