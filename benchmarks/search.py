"""Exact top 30 on one core, with whole responses as queries, beside bm25s and tantivy."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_array

from benchmarks.bench import ROUNDS, cleaned_pairs, named_files, peer_command, require, show
from ml.retrieval.index import Index
from ml.text.tokens import words

TOP, QUERIES, ALONE = 30, 5000, 1000
SIZES = (100_000, 1_000_000)
Round = Callable[[], list[float]]  # queries a second: in one batch, and one at a time


def write_task(index: Index, documents: list[str], queries: list[str], folder: Path) -> None:
    postings = index.postings
    forward = postings.document_scores, postings.document_terms, postings.document_offsets
    weights = csr_array(forward)[postings.documents].tocsc()
    weights.eliminate_zeros()
    places = {name: getattr(weights, name).astype(np.int32) for name in ("indices", "indptr")}
    np.savez(folder / "weights.npz", data=weights.data, **places)
    (folder / "terms.json").write_text(json.dumps(index.terms.ids))
    sets = [list(dict.fromkeys(words(query.split()))) for query in queries]
    task = [[words(document.split()) for document in documents], sets, TOP, ALONE]
    (folder / "task.json").write_text(json.dumps(task))


@contextmanager
def peer(name: str, folder: Path, threads: int = 1) -> Iterator[tuple[list[list[int]], Round]]:
    """Its results for the first queries, and a way to time it."""
    command, pipe = peer_command("search.py", name, folder, threads), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def timed() -> list[float]:
            print(file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield json.loads(process.stdout.readline()), timed


def with_words(sentences: list[str]) -> list[str]:
    return [sentence for sentence in sentences if words(sentence.split())][:QUERIES]


def our_round(index: Index, queries: list[str]) -> list[float]:
    started = time.perf_counter()
    index.search(queries, TOP)
    middle = time.perf_counter()
    for query in queries[:ALONE]:
        index.search([query], TOP)
    return [len(queries) / (middle - started), ALONE / (time.perf_counter() - middle)]


def compare(documents: list[str], folder: Path) -> None:
    index, queries = Index.build(documents), with_words(documents[: 2 * QUERIES])
    found = index.search(queries, TOP)  # numba loads or compiles here
    write_task(index, documents, queries, folder)
    for name in ("bm25s", "tantivy"):
        with peer(name, folder) as (rows, their_round):
            ours, theirs = np.array(
                [(our_round(index, queries), their_round()) for _ in range(ROUNDS)]
            ).transpose(1, 2, 0)
        for way, mine, other in zip(("", " one at a time"), ours, theirs, strict=True):
            show(f"queries a second{way}, {len(documents):,} pairs", name, mine, other)
        if name == "bm25s":
            same = np.isclose(found.scores, np.load(folder / "scores.npy"), rtol=1e-5).all(axis=1)
            require(
                same.all(), f"the same {TOP} scores for {same.sum():,} of {len(same):,} queries"
            )
        else:  # it cannot be given Whoosh's weights, and ties fall differently
            shared = np.mean([np.isin(b, a).mean() for a, b in zip(found.rows, rows, strict=False)])
            require(shared > 0.75, f"{shared:.0%} of its results are ours")


if __name__ == "__main__":
    responses = cleaned_pairs(named_files())["response_tokens"].to_pylist()
    with TemporaryDirectory() as scratch:
        for size in sorted({min(SIZES[0], len(responses)), len(responses)}):
            compare(responses[:size], Path(scratch))
    if len(responses) >= SIZES[1]:
        asked, indexes = (
            with_words(responses[: SIZES[0]]),
            [Index.build(responses[:n]) for n in SIZES],
        )
        few, many = np.array([[our_round(i, asked)[0] for i in indexes] for _ in range(ROUNDS)]).T
        growth = sorted(few / many)
        print(
            f"a query over {SIZES[1]:,} pairs costs {median(growth):.1f} times one over "
            f"{SIZES[0]:,} ({growth[0]:.1f} to {growth[-1]:.1f})"
        )
