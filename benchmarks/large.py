"""A reply of edit-plus from many pairs, by FAISS's index and by the exact search.

usage: python -m benchmarks.large HOME [PAIRS…]

The model is **synthetic**: the home's own, copied until it is that large. In a copy, each text that
was said only once has its vector pulled towards another's. 20 million pairs need 15 GB of disk.
"""

import math
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow as pa

from assets.build.store import Store
from assets.home import Home
from benchmarks.clients import exchanges_of, questions_of
from ml.manifest import Manifest
from ml.plus.skeletons import PAIRS, SKELETONS, Skeletons, write_table
from ml.plus.vectors import Vectors, save_vectors
from ml.pretrained.encoder import to_bytes
from ml.responder import Responder
from ml.settings import DecodingSettings
from ml.systems import PLUS, SYSTEMS

TIMED, COMPARED, PULL, AT_ONCE = 500, 100, 0.7, 50_000


def copied(numbers: np.ndarray, is_shared: np.ndarray, copies: int) -> np.ndarray:
    """A number goes up by `len(is_shared)` with each copy, unless the copies share it."""
    return (numbers + np.arange(copies)[:, None] * len(is_shared) * ~is_shared[numbers]).ravel()


def renumbered(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From 0, in the order of their first use; and the old number of each."""
    coded = pa.array(numbers).dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary.to_numpy()


def enlarge(parts: dict[str, Path], folder: Path, pairs: int) -> None:
    skeletons, vectors = Skeletons(parts["skeletons"]), Vectors(parts["vector_index"])
    copies, own = math.ceil(pairs / len(skeletons.pairs)), folder / "skeletons"
    of_rows, old = renumbered(copied(skeletons.of_rows, skeletons.counts > 1, copies))
    copy, old = np.divmod(old, len(skeletons))
    shutil.copytree(parts["skeletons"], own)
    table = pa.concat_tables([skeletons.pairs] * copies).drop_columns("skeleton")
    write_table(own / PAIRS, table.append_column("skeleton", pa.array(of_rows)))
    columns = {
        "key": skeletons.keys[old] ^ copy,
        "count": np.bincount(of_rows).astype(np.int32),
        "row": skeletons.table["row"].to_numpy()[old] + copy * len(skeletons.pairs),
    }
    write_table(own / SKELETONS, pa.table(columns | {"slots": skeletons.table["slots"].take(old)}))

    texts = len(vectors.bytes)
    asked = copied(vectors.of_contexts, np.bincount(vectors.of_contexts, None, texts) > 1, copies)
    places, old = renumbered(np.append(asked, vectors.of_skeletons[old] + copy * texts))
    many, rng = np.empty((len(old), vectors.width), np.int8), np.random.default_rng(0)
    for start in range(0, len(old), AT_ONCE):
        copy, some = np.divmod(old[start : start + AT_ONCE, None], texts)
        pull = vectors.take(rng.integers(texts, size=len(some))) * np.float32(PULL) * (copy > 0)
        pulled = vectors.take(some[:, 0]) + pull
        many[start : start + AT_ONCE] = to_bytes(pulled / np.linalg.norm(pulled, axis=1)[:, None])
    (own := folder / "vector_index").mkdir()
    started = time.perf_counter()
    with patch("ml.plus.vectors.EXACT_UP_TO", 0):
        save_vectors(own, many, *np.split(places, [len(asked)]))
    seconds = time.perf_counter() - started
    print(f"{len(of_rows):,} pairs, {len(many):,} texts, indexed in {seconds:.0f} s", flush=True)


def answer(responder: Responder, questions: list[dict]) -> tuple[list[str], np.ndarray]:
    """The replies, and each one's milliseconds."""
    replies, times = [], [time.perf_counter()]
    for asked in questions:
        replies.append(responder.reply(asked["context"], history=asked["history"]).reply)
        times.append(time.perf_counter())
    return replies, 1000 * np.diff(times)


def measure(parts: dict[str, Path], questions: list[dict]) -> None:
    started = time.perf_counter()
    responder = Responder(parts, Manifest(DecodingSettings()), systems=[PLUS])
    responder.reply("Hello")
    print(f"  the first reply after {time.perf_counter() - started:.1f} s")
    replies, times = answer(responder, questions)
    memory = psutil.Process().memory_info()
    print(
        f"  median {np.median(times):.0f} ms, 95th percentile {np.percentile(times, 95):.0f} ms, "
        f"in {memory.rss / 1e9:.1f} GB, of which {memory.shared / 1e9:.1f} are mapped files"
    )
    vectors, found, searches = responder.past.choose.vectors, [], []
    end = int(vectors.of_contexts.max()) + 1
    for query in responder.encoder.each([asked["context"] for asked in questions[:COMPARED]]):
        products, started = vectors.products(query)[:end], time.perf_counter()
        places = vectors.index(query, end)
        searches.append(1000 * (time.perf_counter() - started))
        found.append(min(10, (products[places] >= np.partition(products, -10)[-10]).sum()) / 10)
    print(f"  FAISS alone: {np.median(searches):.0f} ms, {np.mean(found):.1%} of the top ten")
    vectors.index = None
    exact, times = answer(responder, questions[:COMPARED])
    same = np.mean([ours == theirs for ours, theirs in zip(replies, exact, strict=False)])
    print(f"  exact: median {np.median(times):.0f} ms; {same:.0%} of replies are the same")


def main(home: str, *sizes: str) -> None:
    store, every = Store(Home.open(Path(home))), questions_of(exchanges_of(home, "test"))
    parts = {name: store.require(name).folder for name in SYSTEMS[PLUS].parts}
    questions = [every[at] for at in np.random.default_rng(0).permutation(len(every))[:TIMED]]
    for pairs in map(int, sizes or (1, 2_000_000, 20_000_000)):
        with (
            TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
        ):
            fresh.submit(enlarge, parts, Path(scratch), pairs).result()
            made = {each.name: each for each in Path(scratch).iterdir()}
            fresh.submit(measure, parts | made, questions).result()


if __name__ == "__main__":
    main(*sys.argv[1:])
