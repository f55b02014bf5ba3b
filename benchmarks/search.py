"""Exact top 30 on one core, with whole responses as queries, beside bm25s's numba backend."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.bench import ROUNDS, cleaned_pairs, run_peer, show
from ml.retrieval.index import Index
from ml.text import words

TOP, QUERIES = 30, 5000


def compare(documents: list[str], scratch: Path) -> None:
    queries = documents[:QUERIES]
    (scratch / "documents.json").write_text(json.dumps([words(d.split()) for d in documents]))
    index = Index.build(documents)
    index.search(queries[:10], TOP)  # numba loads or compiles here
    ours, theirs = [], []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        found = index.search(queries, TOP).rows
        ours.append(len(queries) / (time.perf_counter() - started))
        peer = run_peer("bm25s_search.py", scratch / "documents.json", len(queries), TOP)
        theirs.append(peer["rate"])
    show(f"queries a second, {len(documents):,} pairs", "bm25s", ours, theirs)
    # Not all are shared: the two weigh rare words differently, and break ties differently.
    shared = [np.isin(mine, other).mean() for mine, other in zip(found, peer["rows"], strict=True)]
    print(f"  {np.mean(shared):.0%} of the results are shared")


if __name__ == "__main__":
    responses = cleaned_pairs()["response_tokens"].to_pylist()
    with TemporaryDirectory() as folder:
        for size in sorted({min(100_000, len(responses)), len(responses)}):
            compare(responses[:size], Path(folder))
