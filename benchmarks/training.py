"""`s2sa` beside OpenNMT-py: time to a perplexity with `small`, and speed at the paper's size."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.bench import LONG_ROUNDS, ROUNDS, cleaned_pairs, named_files, require, show
from benchmarks.race import BATCH, Race
from ml.models.seq2seq import Seq2Seq
from ml.runtime.devices import has_bfloat16, keeping_freed_memory
from ml.settings import PRESETS, ModelSettings, TrainingSettings
from ml.training.loop import validation_batches
from ml.training.steps import Steps, measure

CPU = torch.device("cpu")
PRECISIONS = ["bfloat16", "float32"] if has_bfloat16(CPU) else ["float32"]
LOOK_EVERY = 200  # steps
WARM_UP, STEPS = 5, 25  # at the paper's size


@contextmanager
def stepping(race: Race, network: Seq2Seq, precision: str) -> Iterator[Iterator[float]]:
    """The training loop's own batches and steps, without end. Each yields the seconds it took."""
    with patch("ml.training.steps.has_bfloat16", return_value=precision == "bfloat16"):
        steps = Steps(network, CPU)
    steps.rate.fill_(TrainingSettings().rate)

    def run() -> Iterator[float]:
        rng, started = np.random.default_rng(torch.initial_seed()), time.perf_counter()
        for batch in (each for _ in count() for each in race.examples.batches(BATCH, rng)):
            steps.take(batch)
            yield time.perf_counter() - started
            started = time.perf_counter()

    with keeping_freed_memory():
        yield run()


def perplexity(race: Race, network: Seq2Seq) -> float:
    found = measure(network, validation_batches(network, race.validation))
    network.train()
    return math.exp(found["validation_loss"])


def seconds_to_reach(race: Race, goal: float, limit: float, precision: str, seed: int) -> float:
    network, seconds = race.network(seed), 0.0
    with stepping(race, network, precision) as steps:
        for step in count(LOOK_EVERY, LOOK_EVERY):
            seconds += sum(next(steps) for _ in range(LOOK_EVERY))
            if seconds > limit:
                return math.inf
            if (reached := perplexity(race, network)) <= goal:
                print(f"  {precision}: {reached:.1f} after {step:,} steps and {seconds:.0f} s")
                return seconds
    raise AssertionError


def compare_learning(race: Race) -> None:
    """Both clocks run during training steps alone. The peer's epoch is too long to repeat."""
    peer = race.train_peer(len(race.examples) // BATCH, validates=True)
    goal, seconds = peer["perplexity"], peer["times"][-1] - peer["times"][0]
    print(f"OpenNMT-py's epoch takes {seconds:.0f} s, and ends at perplexity {goal:.1f}")
    rows = np.array(race.validation.split)
    tokens = int(race.encoded.responses.lengths(rows).sum()) + len(rows)
    require(tokens == peer["tokens"], f"tokens scored: {tokens:,} and {peer['tokens']:,}")
    for precision in PRECISIONS:
        seeds = range(ROUNDS if precision == PRECISIONS[0] else 1)
        shares = [seconds_to_reach(race, goal, seconds, precision, n) / seconds for n in seeds]
        print(
            f"protoedit in {precision} gets there in {median(shares):.2f} of the time "
            f"({min(shares):.2f} to {max(shares):.2f})",
            flush=True,
        )


def compare_speed(race: Race) -> None:
    ours, theirs = {precision: list[float]() for precision in PRECISIONS}, []
    for seed in range(LONG_ROUNDS):
        for precision, rates in ours.items():
            with stepping(race, race.network(seed), precision) as steps:
                times = [next(steps) for _ in range(WARM_UP + STEPS)]
            rates.append(STEPS * BATCH / sum(times[WARM_UP:]))
        peer = race.train_peer(WARM_UP + STEPS)
        seconds = peer["times"][-1] - peer["times"][WARM_UP - 1]
        theirs.append(sum(peer["examples"][WARM_UP:]) / seconds)
    for precision, rates in ours.items():
        show(f"examples a second at the paper's size, {precision}", "OpenNMT-py", rates, theirs)


if __name__ == "__main__":
    pairs, small = cleaned_pairs(named_files()[:1]), ModelSettings()
    with TemporaryDirectory() as folder:
        paper = replace(small, **PRESETS["paper"]["model"])
        compare_speed(Race.prepare(pairs, paper, Path(folder, "paper")))
        compare_learning(Race.prepare(pairs, small, Path(folder, "small")))
