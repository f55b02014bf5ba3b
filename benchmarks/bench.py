"""What the benchmarks share: their pairs, the peers' interpreter, and how a result is shown."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import pyarrow.compute as pc

from ml.data.corpus import PAIR_COLUMNS
from spark_jobs.cleaning.rules import Rules, screen
from spark_jobs.readers import PairFile
from spark_jobs.settings import ReadOptions

ROUNDS, LONG_ROUNDS = 3, 2  # the second, where a round takes minutes
PROTOEDIT = Path(sys.executable).with_name("protoedit")
_HERE = Path(__file__).parent


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak resident size, summed over every process, Java included


def named_files() -> list[Path]:
    if len(sys.argv) < 2:
        sys.exit('Name some files of pairs, as in: make bench CORPORA="a.tsv.gz b.tsv.gz"')
    return [Path(name) for name in sys.argv[1:]]


def cleaned_pairs(files: Sequence[Path]) -> pa.Table:
    """Their distinct pairs, in order of their ids."""
    pairs = pa.Table.from_batches(
        screen(batch, Rules())
        for file in files
        for batch in PairFile(file, ReadOptions()).batches()
    ).filter(pc.field("dropped").is_null())
    first = pc.index_in(pairs["pair_id"].unique().sort(), pairs["pair_id"].combine_chunks())
    return pairs.select(PAIR_COLUMNS).take(first)


def peer_command(script: str, *arguments: object) -> list[str]:
    """Runs a script of peers/ in the peers' own environment."""
    python = _HERE.parent / ".venv-peers/bin/python"
    return [*map(str, (python, _HERE / "peers" / script, *arguments))]


def run_peer(script: str, *arguments: object) -> Any:
    """What the script's last line says, in JSON."""
    environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}  # of its own checkpoint
    command = peer_command(script, *arguments)
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def cost_of(*command: object) -> Cost:
    """Of a command. Its results are thrown away, and its progress is shown."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                process.wait(0.2)
            except psutil.NoSuchProcess, psutil.TimeoutExpired:
                continue
    if process.returncode:
        sys.exit(f"{command} failed")
    return Cost(time.perf_counter() - started, peak / 1e9)


def require(agreed: bool, what: str) -> None:
    """A ratio means nothing unless both sides did the same work."""
    print(f"  {what}", flush=True)
    if not agreed:
        sys.exit("The answers do not agree.")


def show(what: str, peer: str, ours: Sequence[float], theirs: Sequence[float]) -> None:
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    print(
        f"{what}: protoedit {median(ours):,.0f}, {peer} {median(theirs):,.0f}: "
        f"{median(ratios):.1f} times ({min(ratios):.1f} to {max(ratios):.1f})",
        flush=True,
    )
