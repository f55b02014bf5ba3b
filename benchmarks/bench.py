"""What the benchmarks share: their pairs, the peers' interpreter, and how a result is shown."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpus import PAIR_COLUMNS
from spark_jobs.readers import PairFile
from spark_jobs.screening import screen
from spark_jobs.settings import CorpusSettings, ReadOptions

ROUNDS = 3
_HERE = Path(__file__).parent


def cleaned_pairs() -> pa.Table:
    """The distinct pairs of the files on the command line, in order of their ids."""
    if len(sys.argv) < 2:
        sys.exit('Name some files of pairs, as in: make bench CORPORA="a.tsv.gz b.tsv.gz"')
    pairs = pa.Table.from_batches(
        screen(batch, CorpusSettings().max_words)
        for name in sys.argv[1:]
        for batch in PairFile(Path(name), ReadOptions()).batches()
    ).filter(pc.field("dropped").is_null())
    first = pc.index_in(pairs["pair_id"].unique().sort(), pairs["pair_id"].combine_chunks())
    return pairs.select(PAIR_COLUMNS).take(first)


def run_peer(script: str, *arguments: object) -> Any:
    """Run a script of peers/ in the peers' own environment. Its last line is JSON."""
    command = [_HERE.parent / ".venv-peers/bin/python", _HERE / "peers" / script, *arguments]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def show(what: str, peer: str, ours: list[float], theirs: list[float]) -> None:
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    print(
        f"{what}: protoedit {median(ours):,.0f}, {peer} {median(theirs):,.0f}: "
        f"{median(ratios):.1f} times ({min(ratios):.1f} to {max(ratios):.1f})",
        flush=True,
    )
