"""The training loop of every network."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import nn

from ml.devices import choose_device, has_bfloat16, keeping_freed_memory
from ml.models.weights import copy_weights
from ml.progress import Progress, log
from ml.settings import TrainingSettings
from ml.training.examples import Batch, Examples

Record = Callable[[dict[str, float], int], object]  # takes points of the curves, and their step
_RECORD_EVERY = 100  # steps
_MAX_GRADIENT_NORM = 5.0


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


def on_device(batches: Iterable[Batch], network: nn.Module) -> Iterator[Batch]:
    device = next(network.parameters()).device
    return (type(batch)(*(tensor.to(device) for tensor in batch)) for batch in batches)


def validation_batches(network: nn.Module, examples: Examples, size: int = 128) -> Iterator[Batch]:
    """The same batches every time, so that losses can be compared."""
    return on_device(examples.batches(size, np.random.default_rng(0)), network)


@torch.no_grad()
def mean_loss(network: nn.Module, batches: Iterable[Batch]) -> float:
    network.eval()
    total, units = torch.tensor([[*map(float, network(batch))] for batch in batches]).sum(0)
    return float(total / units)


@keeping_freed_memory()
def train(
    network: nn.Module,
    examples: Examples,
    validation: Examples,
    settings: TrainingSettings,
    record: Record,
) -> Outcome:
    """Train in place, and leave the weights with the best validation loss.

    `network(batch)` gives a summed loss, and how many units it is summed over.
    """
    name, device = type(network).__name__.lower(), choose_device(settings.device)
    mixed = has_bfloat16(device)
    where = f"{device.type}, {'bfloat16' if mixed else 'float32'}"
    log.info(f"{name}: {len(examples):,} examples an epoch, on {where}")
    network.to(device)
    optimizer = torch.optim.Adam(network.parameters(), settings.rate, fused=True)
    schedule, rng = Schedule(settings.rate), np.random.default_rng(settings.seed)

    def validate() -> float:
        loss = mean_loss(network, validation_batches(network, validation))
        record({"validation_loss": loss, "rate": schedule.rate}, steps)
        return loss

    def spent() -> str:
        if settings.steps and steps >= settings.steps:
            return "the step limit"
        if settings.minutes and time.monotonic() - started >= settings.minutes * 60:
            return "the time budget"
        return ""

    steps, seen, seconds, started = 0, 0, 0.0, time.monotonic()
    first_loss = best_loss = validate()
    best, recent = copy_weights(network), torch.zeros((), device=device)
    for epoch in count(1):
        network.train()
        optimizer.param_groups[0]["lr"] = schedule.rate
        progress = Progress(f"{name}, epoch {epoch}", len(examples))
        for batch in on_device(examples.batches(settings.batch, rng), network):
            with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
                total, units = network(batch)
            # Not over `units`: batches are bucketed, so that would slight long sentences' words.
            (total / len(batch.context)).backward()
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            steps, seen = steps + 1, seen + len(batch.context)
            progress.advance(len(batch.context))
            recent += total.detach() / units
            if steps % _RECORD_EVERY == 0:
                record({"training_loss": float(recent) / _RECORD_EVERY}, steps)
                recent.zero_()
            if spent():
                break
        seconds += time.monotonic() - progress.started

        loss = validate()
        log.info(f"{name}, epoch {epoch}: validation loss {loss:.3f}")
        if loss < best_loss:
            best_loss, best = loss, copy_weights(network)
        schedule.observe(loss)
        stopped_by = "the stopping rule" if schedule.finished else spent()
        if stopped_by or epoch == settings.epochs:
            break

    network.load_state_dict(best)
    stopped_by = stopped_by or "the epoch limit"
    log.info(f"{name}: stopped by {stopped_by} after {steps:,} steps")
    return Outcome(first_loss, best_loss, epoch, steps, seen / seconds, stopped_by, where)
