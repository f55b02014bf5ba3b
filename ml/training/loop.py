"""The training loop of every network."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch

from ml.devices import choose_device, keeping_freed_memory
from ml.models.network import Network
from ml.progress import Progress, log
from ml.settings import TrainingSettings
from ml.training.examples import Batch, Examples
from ml.training.steps import GraphedSteps, Steps, measure, moved

Record = Callable[[dict[str, float], int], object]  # takes points of the curves, and their step
_RECORD_EVERY = 100  # steps
_ANNEALING_EPOCHS = 3  # stands for the length of a run that has no epoch limit


@dataclass
class Schedule:
    """The paper's rule: halve the rate when validation loss rises; stop at two rises in a row."""

    rate: float
    previous: float = math.inf
    rises: int = 0

    def observe(self, loss: float) -> None:
        self.rises = 0 if loss < self.previous else self.rises + 1
        self.previous = loss
        if self.rises:
            self.rate /= 2

    @property
    def finished(self) -> bool:
        return self.rises >= 2


@dataclass(frozen=True)
class Outcome:
    first_loss: float  # on validation data, before training
    best_loss: float  # of the weights that were kept
    epochs: int  # begun
    steps: int
    examples_per_second: float
    stopped_by: str
    device: str


def validation_batches(network: Network, examples: Examples, size: int = 128) -> Iterator[Batch]:
    """The same batches every time, so that losses can be compared."""
    device = next(network.parameters()).device
    return (moved(batch, device) for batch in examples.batches(size, np.random.default_rng(0)))


@keeping_freed_memory()
def train(
    name: str,
    network: Network,
    examples: Examples,
    validation: Examples,
    settings: TrainingSettings,
    record: Record,
) -> Outcome:
    """Train in place, and leave the weights with the best validation loss."""
    device = choose_device(settings.device)
    stepper = (GraphedSteps if device.type == "cuda" else Steps)(network, device)
    where = f"{device.type}, {'bfloat16' if stepper.mixed else 'float32'}"
    log.info(f"{name}: {len(examples):,} examples an epoch, on {where}")
    schedule, rng = Schedule(settings.rate), np.random.default_rng(settings.seed)

    def validate() -> float:
        points = measure(network, validation_batches(network, validation))
        record(points | {"rate": schedule.rate}, steps)
        return points["validation_loss"]

    def used() -> dict[str, float]:
        """The share of each limit."""
        minutes = (time.monotonic() - started) / 60
        return {
            "the step limit": steps / (settings.steps or math.inf),
            "the time budget": minutes / (settings.minutes or math.inf),
        }

    def spent() -> str:
        return next((limit for limit, share in used().items() if share >= 1), "")

    steps, seen, seconds, started = 0, 0, 0.0, time.monotonic()
    planned = len(examples) * (settings.epochs or _ANNEALING_EPOCHS)
    first_loss = best_loss = validate()
    best = network.copy_weights()
    for epoch in count(1):
        network.train()
        stepper.rate.fill_(schedule.rate)
        progress = Progress(f"{name}, epoch {epoch}", len(examples))
        for batch in examples.batches(settings.batch, rng):
            network.anneal(min(1, max(seen / planned, *used().values())))
            stepper.take(batch)
            steps, seen = steps + 1, seen + len(batch.context)
            progress.advance(len(batch.context))
            if steps % _RECORD_EVERY == 0:
                record(stepper.tally.take("training"), steps)
            if spent():
                break
        if device.type == "cuda":
            torch.cuda.synchronize()  # the GPU is some steps behind
        seconds += time.monotonic() - progress.started

        loss = validate()
        log.info(f"{name}, epoch {epoch}: validation loss {loss:.3f}")
        if loss < best_loss:
            best_loss, best = loss, network.copy_weights()
        schedule.observe(loss)
        stopped_by = "the stopping rule" if schedule.finished else spent()
        if stopped_by or epoch == settings.epochs:
            break

    network.load_state_dict(best)
    stopped_by = stopped_by or "the epoch limit"
    log.info(f"{name}: stopped by {stopped_by} after {steps:,} steps")
    return Outcome(first_loss, best_loss, epoch, steps, seen / seconds, stopped_by, where)
