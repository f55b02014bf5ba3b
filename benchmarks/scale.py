"""Time and memory on synthetic corpora, up to the paper's size, with the `paper` preset.

usage: python -m benchmarks.scale FILE… [--pairs N…]

The files give the word frequencies. 20 million pairs need 25 GB in the temporary folder.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from assets.build.store import Store
from assets.home import Home
from benchmarks.bench import PROTOEDIT, cleaned_pairs, cost_of
from benchmarks.synthetic import Synthesizer
from ml.data.corpus import Corpus
from ml.retrieval.index import Index
from ml.retrieval.mining import mine

QUERIES, STEPS = 100_000, 10
QUADRUPLES_A_PAIR = 42_690_275 / 19_623_374  # the paper's


def mine_sample(path: str) -> None:
    """On one core, against the whole index."""
    store, settings = Store(Home(Path(path))), Home(Path(path)).settings()
    corpus, index = (
        Corpus(store.require("corpus").folder),
        Index.load(store.require("response_index").folder),
    )
    queries = corpus.first(QUERIES, ["response_tokens"]).column(0).combine_chunks()
    index.search(queries[:10], settings.mining.top)
    started = time.perf_counter()
    mined = mine(np.arange(len(queries)), queries, index, index.search, settings.mining)
    rate = len(queries) / (time.perf_counter() - started)
    print(
        f"{rate:,.0f} pairs a second, {len(mined) / len(queries):.1f} quadruples each",
        file=sys.stderr,
    )
    # Training's cost does not depend on which prototypes it gets, so the whole table is drawn.
    rng, count = np.random.default_rng(0), round(QUADRUPLES_A_PAIR * len(index))
    drawn = {
        name: rng.integers(len(index), size=count, dtype=np.int32)
        for name in ("row", "prototype_row")
    }
    pq.write_table(pa.table(drawn), Path(path, "drawn.parquet"))


def start_training(path: str) -> None:
    from ml.data.encoded import EncodedCorpus
    from ml.models.editor import Editor
    from ml.settings import TrainingSettings
    from ml.training.examples import EditorExamples
    from ml.training.loop import train

    home, quadruples = Home(Path(path)), pq.read_table(Path(path, "drawn.parquet"))
    encoded = EncodedCorpus.load(Store(home).require("vocabulary").folder)
    splits = range(len(encoded.contexts)), range(100)
    examples, few = (EditorExamples.of(encoded, quadruples, rows) for rows in splits)
    print(f"{len(quadruples):,} quadruples", file=sys.stderr)
    editor = Editor(len(encoded.vocabulary), home.settings().model)
    train("editor", editor, examples, few, TrainingSettings(steps=STEPS), lambda *_: None)


def measure(synthesizer: Synthesizer, pairs: int, folder: Path) -> None:
    home = Home.create(folder / "home", "paper")
    synthesizer.write(file := home.crawl / "synthetic.tsv", pairs)
    print(f"{pairs:,} synthetic pairs, {file.stat().st_size / 1e6:,.0f} MB", flush=True)

    def call(function: str) -> list[object]:
        return [
            sys.executable,
            "-c",
            f"import sys, benchmarks.scale as s; s.{function}(sys.argv[1])",
            home.path,
        ]

    run = PROTOEDIT, "run", "--home", home.path
    for name, command in {
        "inspect": [PROTOEDIT, "inspect", file],
        "cleaning": [*run, "cleaned_pairs"],
        "corpus, both indexes and vocabulary": [
            *run,
            "response_index",
            "context_index",
            "vocabulary",
        ],
        f"mining {QUERIES:,}": call("mine_sample"),
        f"the first {STEPS} steps of training": call("start_training"),
    }.items():
        seconds, gigabytes = cost_of(*command)
        print(f"  {name}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--pairs", nargs="+", type=int, default=[100_000, 2_000_000, 20_000_000])
    given = parser.parse_args()
    source = Synthesizer(cleaned_pairs(given.files)["response_tokens"])
    for size in given.pairs:
        with TemporaryDirectory() as scratch:
            measure(source, size, Path(scratch))
