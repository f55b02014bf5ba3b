"""What cleaning would make of some files, and whether that is fit to train on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.corpus import SIDES
from ml.runtime.workers import in_parallel
from spark_jobs.cleaning.rules import TALLIED, Rules, screen, tally
from spark_jobs.readers import PairFile, require_pairs

_EXACT = 2_000_000  # distinct values: more are estimated, so that memory stays level
_TOKENS_KEPT = 500_000
_LEAST_PAIRS, _LEAST_KEPT, _LEAST_COVERAGE, _MOST_REPEATED = 10_000, 0.5, 0.9, 0.5


class _Part(NamedTuple):
    screened: pa.RecordBatch
    hashes: tuple[np.ndarray, np.ndarray]  # of pairs, and of responses
    lengths: list[Counter[int]]  # for each side
    tokens: Counter[str]


class _Distinct:
    """Counts 64-bit hashes. It keeps the smallest, whose spacing tells how many there are."""

    def __init__(self) -> None:
        self.smallest, self.waiting = np.empty(0, np.uint64), list[np.ndarray]()

    def add(self, hashes: np.ndarray) -> None:
        self.waiting.append(hashes)
        if len(self.waiting) == 50:
            self.count()

    def count(self) -> int:
        hashes, self.waiting = np.sort(np.concatenate([self.smallest, *self.waiting])), []
        self.smallest = hashes[np.diff(hashes, prepend=~hashes[:1]) != 0][:_EXACT].copy()
        if len(self.smallest) < _EXACT:
            return len(self.smallest)
        return round((_EXACT - 1) * 2**64 / int(self.smallest[-1]))


def _counts(values: pa.Array) -> Counter[Any]:
    return Counter(
        dict(zip(*(part.to_pylist() for part in values.value_counts().flatten()), strict=True))
    )


def _examine(rules: Rules, raw: pa.RecordBatch) -> _Part:
    screened = screen(raw, rules)
    kept = screened.filter(screened["dropped"].is_null())
    sides = [pc.split_pattern(kept[f"{side}_tokens"], " ") for side in SIDES]
    ids = np.frombuffer(bytes.fromhex("".join(kept["pair_id"].to_pylist())), np.uint64)
    responses = (
        blake2b(each.encode(), digest_size=8) for each in kept["response_tokens"].to_pylist()
    )
    return _Part(
        screened.select(TALLIED),
        (ids, np.frombuffer(b"".join(each.digest() for each in responses), np.uint64)),
        [_counts(side.value_lengths()) for side in sides],
        _counts(pa.concat_arrays([side.flatten() for side in sides])),
    )


def inspect(files: Sequence[PairFile], rules: Rules, words: int) -> dict[str, Any]:
    """`words` is the size of the networks' vocabulary."""
    distinct, lengths = (_Distinct(), _Distinct()), (Counter[int](), Counter[int]())
    tokens = Counter[str]()

    def screened() -> Iterator[pa.RecordBatch]:
        nonlocal tokens
        raw = (batch for file in files for batch in file.batches())
        for part in in_parallel(partial(_examine, rules), raw):
            for place in range(2):
                distinct[place].add(part.hashes[place])
                lengths[place].update(part.lengths[place])
            tokens.update(part.tokens)
            if len(tokens) > words + 2 * _TOKENS_KEPT:
                tokens = Counter(dict(tokens.most_common(words + _TOKENS_KEPT)))
            yield part.screened

    found = {
        "format": ", ".join(dict.fromkeys(file.format for file in files)),
        **tally(screened(), files),
    }
    require_pairs(files)
    kept = found["kept"]
    said = sum(size * count for side in lengths for size, count in side.items())
    pairs, responses = (min(each.count(), kept) for each in distinct)
    found |= {
        "malformed_lines": {str(f.path): f.malformed_lines for f in files if f.malformed_lines},
        "duplicates": kept - pairs,
        "distinct_responses": responses,
        "lengths": dict(zip(SIDES, map(_spread, lengths), strict=True)),
        "coverage": sum(count for _, count in tokens.most_common(words)) / max(said, 1),
    }
    return found | {"warnings": list(_warnings(found, words))}


def _spread(lengths: Counter[int]) -> dict[str, float]:
    if not lengths:
        return {}
    sizes, counts = np.array(sorted(lengths.items())).T
    median, ninetieth = sizes[counts.cumsum().searchsorted(np.array([0.5, 0.9]) * counts.sum())]
    mean = round(float(np.average(sizes, weights=counts)), 1)
    return {"mean": mean, "median": int(median), "90th": int(ninetieth), "longest": int(sizes[-1])}


def _warnings(found: dict[str, Any], words: int) -> Iterator[str]:
    kept, distinct = found["kept"], found["kept"] - found["duplicates"]
    if kept < _LEAST_KEPT * found["pairs"]:
        reasons, spared = Counter(found["dropped"]), found["exchanges"] - kept
        if found["exchanges"] >= _LEAST_KEPT * found["pairs"]:
            yield (
                f"The paper's systems drop {spared:,} pairs that are over corpus.max_words, or "
                "only a link. edit-plus keeps them whole."
            )
        else:
            reasons["too_long"] -= spared
            yield f"Most pairs are dropped, chiefly as {reasons.most_common(1)[0][0]}."
    if distinct < _LEAST_PAIRS:
        yield (
            f"{distinct:,} distinct short pairs are too few to train the paper's editor. "
            "Retrieval still works."
        )
    if found["distinct_responses"] < _MOST_REPEATED * kept:
        yield "Most responses repeat another, so replies will be formulaic."
    if kept and found["coverage"] < _LEAST_COVERAGE:
        yield f"Many tokens are outside the {words:,} commonest. Raise model.words."
