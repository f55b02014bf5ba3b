"""`protoedit run quadruples` beside bm25s's search alone, each on every core."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.build.store import Store
from assets.home import Home
from benchmarks.bench import LONG_ROUNDS, PROTOEDIT, cost_of, named_files, show
from benchmarks.search import QUERIES, peer, with_words, write_task
from ml.data.corpus import Corpus
from ml.retrieval.index import Index


def compare(files: list[Path], folder: Path) -> None:
    """The peer's time is that of a sample of the queries, since all would take ten minutes."""
    home, whole, alone = Home.create(folder / "home", "small"), [], []
    cost_of(PROTOEDIT, "add", *files, "--home", home.path)
    for _ in range(LONG_ROUNDS):
        for removed, times in ((home.data, whole), (home.data / "quadruples", alone)):
            shutil.rmtree(removed, ignore_errors=True)
            times.append(cost_of(PROTOEDIT, "run", "quadruples", "--home", home.path).seconds)
    corpus = Corpus(Store(home).require("corpus").folder)
    documents, mined = corpus.tokens("response", "train").to_pylist(), corpus.rows("test").start
    write_task(Index.build(documents), documents, with_words(documents[: 2 * QUERIES]), folder)
    with peer("bm25s", folder, os.cpu_count()) as (_, their_round):
        theirs = [their_round()[0] for _ in range(LONG_ROUNDS)]
    for start, times in (("the crawl files", whole), ("the index", alone)):
        rates = [mined / seconds for seconds in times]
        show(f"pairs mined a second, starting from {start}", "bm25s", rates, theirs)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        compare(named_files(), Path(scratch))
