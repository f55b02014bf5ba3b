"""The training loop of every network."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ml.models.network import Trainable
from ml.parts import Record
from ml.runtime import Progress, log
from ml.runtime.devices import choose_device, keeping_freed_memory
from ml.settings import TrainingSettings
from ml.training.checkpoint import Checkpoint, Position
from ml.training.examples import Batch, Examples
from ml.training.steps import GraphedSteps, Steps, measure, moved

_RECORD_EVERY = 100  # steps
_PACE = (0.5, 1.0), (2.0, 0.05)  # from these shares of the run, to these multiples of the rate
_ANNEALING_EPOCHS = 3  # stands for the length of a run that has no epoch limit


@dataclass(frozen=True)
class Outcome:
    first_loss: float  # on validation data, before training
    best_loss: float  # of the weights that were kept
    losses: list[float]  # after each epoch
    epochs: int  # begun
    steps: int
    examples_per_second: float
    stopped_by: str
    device: str


def validation_batches(network: Trainable, examples: Examples, size: int = 128) -> Iterator[Batch]:
    """The same batches every time, so that losses can be compared."""
    device = next(network.parameters()).device
    return (moved(batch, device) for batch in examples.batches(size, np.random.default_rng(0)))


@keeping_freed_memory()
def train(
    name: str,
    network: Trainable,
    examples: Examples,
    validation: Examples,
    settings: TrainingSettings,
    record: Record,
    checkpoint_file: Path | None = None,
    after_epoch: Callable[[int], object] = lambda epoch: None,
) -> Outcome:
    """Train in place, from the checkpoint if there is one, and leave the best weights."""
    device, checkpoint = choose_device(settings.device), Checkpoint(checkpoint_file)
    steps = (GraphedSteps if device.type == "cuda" and network.paper else Steps)(network, device)
    where = f"{device.type}, {'bfloat16' if steps.mixed else 'float32'}"
    log.info(f"{name}: {len(examples):,} examples an epoch, on {where}")
    rng = np.random.default_rng(settings.seed)
    planned = len(examples) * (settings.epochs or _ANNEALING_EPOCHS)

    def validate() -> None:
        points = measure(network, validation_batches(network, validation))
        record(points | {"rate": at.rate}, at.steps)
        at.losses.append(points["validation_loss"])

    def run_epoch() -> None:
        network.train()
        steps.rate.fill_(at.rate)
        progress, before = Progress(f"{name}, epoch {at.epoch}", len(examples)), at.seconds
        progress.skip(at.batches * settings.batch)
        for batch in islice(examples.batches(settings.batch, rng), at.batches, None):
            passed = min(1, max(at.seen / planned, *_used(at, settings).values()))
            network.anneal(passed)
            if not network.paper:
                steps.rate.fill_(at.rate * np.interp(passed, *_PACE))
            steps.take(batch)
            at.batches, at.steps = at.batches + 1, at.steps + 1
            at.seen += len(batch.context)
            at.seconds = before + time.monotonic() - progress.started
            progress.advance(len(batch.context))
            if at.steps % _RECORD_EVERY == 0:
                record(steps.tally.take("training"), at.steps)
            if max(_used(at, settings).values()) >= 1:
                break
            if time.monotonic() >= checkpoint.due:
                checkpoint.save(at, steps, best)
        if device.type == "cuda":
            torch.cuda.synchronize()  # the GPU is some steps behind
            at.seconds = before + time.monotonic() - progress.started

    start = Position(rng.bit_generator.state, settings.rate)
    at, best = checkpoint.restore(steps) or (start, network.copy_weights())
    if at.losses:
        log.info(f"{name}: resuming at step {at.steps:,}")
    else:
        validate()
    rng.bit_generator.state = at.rng
    while not at.stopped_by:
        epoch, best_loss = at.epoch, min(at.losses)
        run_epoch()
        validate()
        log.info(f"{name}, epoch {epoch}: validation loss {at.losses[-1]:.3f}")
        if at.losses[-1] < best_loss:
            best = network.copy_weights()
        # The paper's rule: halve the rate when the loss rises, and stop at two rises in a row.
        at.rate /= 2 if at.rises else 1
        reached = {
            "the stopping rule": at.rises >= 2,
            **{limit: share >= 1 for limit, share in _used(at, settings).items()},
            "the epoch limit": epoch == settings.epochs,
        }
        at.stopped_by = next((limit for limit in reached if reached[limit]), "")
        at.rng, at.batches = rng.bit_generator.state, 0
        after_epoch(epoch)
        checkpoint.save(at, steps, best)

    network.eval().load_state_dict(best)
    log.info(f"{name}: stopped by {at.stopped_by} after {at.steps:,} steps")
    first, *losses = at.losses
    speed = at.seen / at.seconds
    return Outcome(
        first, min(at.losses), losses, len(losses), at.steps, speed, at.stopped_by, where
    )


def _used(at: Position, settings: TrainingSettings) -> dict[str, float]:
    """The share of each limit."""
    return {
        "the step limit": at.steps / (settings.steps or math.inf),
        "the time budget": at.seconds / 60 / (settings.minutes or math.inf),
    }
