"""Every command and asset, timed on one corpus.

usage: python -m benchmarks.width FILE… [--pairs N] [--awkward]

Networks take a fixed number of steps, and few contexts are answered, so that what is out of
proportion shows. `run` prints each asset's time.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bench import PROTOEDIT, cost_of
from spark_jobs.readers import open_files
from spark_jobs.settings import ReadOptions

SETTINGS = "training.steps=50", "evaluation.contexts=50", "evaluation.encoder=none", "lm.turns=2"
STOCK = ["Yes.", "No.", "Thank you.", "I see.", "Is there anything else I can help you with?"]


def cut(files: list[Path], pairs: int | None, awkward: bool, path: Path) -> Path:
    """The first `pairs`. In an `awkward` corpus, half of the responses are the same five."""
    batches = (batch for file in open_files(files, ReadOptions()) for batch in file.batches())
    table = pa.Table.from_batches(batches)[:pairs]
    responses = np.array(table["response"].to_pylist(), object)
    if awkward:
        responses[::2] = np.random.default_rng(0).choice(STOCK, len(responses[::2])).tolist()
    columns = [table["dialogue"], table["context"], responses.tolist()]
    pq.write_table(pa.table(columns, ["dialogue_id", "context", "response"]), path)
    return path


def measure(files: list[Path], folder: Path) -> None:
    home = "--home", folder / "home"

    def timed(name: str, *arguments: object) -> None:
        seconds, gigabytes = cost_of(PROTOEDIT, *name.split(), *arguments, *home)
        print(f"{name}: {seconds:.1f} s, {gigabytes:.1f} GB", flush=True)

    timed("init")
    timed("inspect", *files)
    timed("add", *files)
    timed("run --all", *(f"--set={each}" for each in SETTINGS))
    for name in ("run", "status", "report", "models list"):
        timed(name)
    for asset in ("corpus", "quadruples", "replies", "model"):
        timed(f"export {asset}", folder / asset)
    pairs = pq.read_table(folder / "corpus")[:1000]
    for side in ("context", "response"):
        (folder / side).write_text("\n".join(pairs[side].to_pylist()), "utf-8")
    message = pairs["context"][0].as_py()
    timed("reply", f" {message}")
    timed("reply --system edit-n-rerank", f" {message}")
    timed("search --plain", f" {message}")
    timed("score", "--replies", folder / "context", "--references", folder / "response")
    timed("rate export", folder / "sheets")
    shutil.rmtree(folder / "home/data/search_index")  # or `forget` would take its time again
    timed("forget", pairs["pair_id"][0].as_py())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--pairs", type=int)
    parser.add_argument("--awkward", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        files = given.files
        if given.pairs or given.awkward:
            files = [cut(files, given.pairs, given.awkward, Path(scratch, "pairs.parquet"))]
        measure(files, Path(scratch))
