"""Where a training run has come to, saved so that it can go on as if never stopped."""

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from ml.runtime import atomic
from ml.training.steps import Steps

_SECONDS = 30  # between saves within an epoch
_SHARE = 0.02  # of the run's time, at most, goes on those saves


@dataclass
class Position:
    rng: Any  # numpy's state at the start of this epoch
    rate: float
    losses: list[float] = field(default_factory=list)  # on validation, from before the first epoch
    batches: int = 0  # done in this epoch
    steps: int = 0
    seen: int = 0
    seconds: float = 0  # spent on steps
    stopped_by: str = ""

    @property
    def epoch(self) -> int:
        return len(self.losses)

    @property
    def rises(self) -> int:
        """How many validation losses in a row, up to the last, have failed to fall."""
        losses, count = [math.inf, *self.losses[1:]], 0
        while count + 1 < len(losses) and not losses[-count - 1] < losses[-count - 2]:
            count += 1
        return count


class Checkpoint:
    def __init__(self, path: Path | None) -> None:
        """With no path, nothing is saved."""
        self.path, self.due = path, time.monotonic() + _SECONDS

    def save(self, position: Position, steps: Steps, best: dict[str, Tensor]) -> None:
        started = time.monotonic()
        if self.path:
            moments = {n: steps.optimizer.state[p] for n, p in steps.network.named_parameters()}
            run = {"rng": torch.get_rng_state(), "tally": steps.tally.sums}
            groups = {"weights": steps.network.copy_weights(), "best": best, "run": run, **moments}
            tensors = {f"{g}/{name}": t.cpu() for g in groups for name, t in groups[g].items()}
            with atomic(self.path) as draft:
                draft.write_bytes(save(tensors, {"position": json.dumps(asdict(position))}))
        self.due = started + max(_SECONDS, (time.monotonic() - started) / _SHARE)

    def restore(self, steps: Steps) -> tuple[Position, dict[str, Tensor]] | None:
        """Puts `steps` back as they were saved. Returns the position and the best weights."""
        if not (self.path and self.path.exists()):
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        with safe_open(self.path, "pt") as file:
            position = Position(**json.loads(file.metadata()["position"]))
            for key in file.keys():  # noqa: SIM118 (it is no dictionary)
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        steps.network.load_state_dict(groups["weights"])
        for name, parameter in steps.network.named_parameters():
            moments = groups.get(name, {}).items()
            steps.optimizer.state[parameter] = {key: each.to(steps.device) for key, each in moments}
        steps.tally.sums.copy_(groups["run"]["tally"])
        torch.set_rng_state(groups["run"]["rng"])
        return position, groups["best"]
