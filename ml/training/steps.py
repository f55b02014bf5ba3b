"""One step of training: as torch runs it, or on CUDA as a recorded graph."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from ml.models.network import Loss, Trainable
from ml.runtime.devices import has_bfloat16
from ml.training.examples import Batch

_MAX_GRADIENT_NORM = 5.0


class Tally:
    """Losses summed on their device, so that adding one waits for nothing."""

    def __init__(self, device: torch.device) -> None:
        self.sums = torch.zeros(4, device=device)

    def add(self, loss: Loss) -> None:
        kl = torch.zeros_like(loss.total) if loss.kl is None else loss.kl
        parts = loss.total, loss.units, kl, torch.ones_like(kl)
        self.sums += torch.stack([part.detach().float() for part in parts]).sum(1)

    def take(self, split: str) -> dict[str, float]:
        """The mean loss a unit and the mean KL an example, if any, since the last call."""
        total, units, kl, examples = self.sums.tolist()
        self.sums.zero_()
        return {f"{split}_loss": total / units} | ({f"{split}_kl": kl / examples} if kl else {})


class Steps:
    def __init__(self, network: Trainable, device: torch.device) -> None:
        self.network, self.device, self.mixed = network.to(device), device, has_bfloat16(device)
        self.rate = torch.zeros((), device=device)  # a tensor, so that a graph sees it change
        self.optimizer = torch.optim.Adam(
            network.parameters(), self.rate, fused=True, capturable=device.type == "cuda"
        )
        self.tally = Tally(device)

    def take(self, batch: Batch) -> None:
        self._learn(moved(batch, self.device))

    def _learn(self, batch: Batch) -> None:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
            loss = self.network(batch)
        # Not over the units: batches are bucketed, so that would slight long sentences' words.
        (loss.total if loss.objective is None else loss.objective).mean().backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.tally.add(loss)


class GraphedSteps(Steps):
    """A step is hundreds of short kernels, which Python launches slower than a GPU runs them.

    So batches are padded to a few shapes, and each shape's step is recorded once and replayed.
    """

    def __init__(self, network: Trainable, device: torch.device) -> None:
        super().__init__(network, device)
        self.inputs: dict[tuple[torch.Size, ...], Batch] = {}
        self.graphs: dict[tuple[torch.Size, ...], torch.cuda.CUDAGraph] = {}
        self.memory = torch.cuda.graph_pool_handle()  # shared: nothing in it outlives a step
        self.stream = torch.cuda.Stream()

    def take(self, batch: Batch) -> None:
        batch = type(batch)(*map(_widened, batch))
        shapes = tuple(ids.shape for ids in batch)
        if shapes not in self.inputs:  # run plainly once, so that cuDNN has made its choices
            self.inputs[shapes] = moved(batch, self.device)
            self._learn(self.inputs[shapes])
            return
        for fixed, ids in zip(self.inputs[shapes], batch, strict=True):
            fixed.copy_(ids.pin_memory(), non_blocking=True)  # the CPU runs batches ahead
        if shapes not in self.graphs:
            self.graphs[shapes] = self._record(self.inputs[shapes])
        self.graphs[shapes].replay()

    def _record(self, batch: Batch) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # Not `torch.cuda.graph`, which waits for the GPU and empties its cache at every recording.
        with torch.cuda.stream(self.stream):
            graph.capture_begin(self.memory)
            self._learn(batch)
            graph.capture_end()
        return graph


def _widened(ids: Tensor) -> Tensor:
    """Wide batches are rare, or are of contexts, which cost little: their steps are coarser."""
    width = ids.shape[1]
    return nn.functional.pad(ids, (0, -width % (2 if width <= 24 else 8 if width <= 32 else 16)))


def moved(batch: Batch, device: torch.device) -> Batch:
    return type(batch)(*(ids.to(device) for ids in batch))


@torch.no_grad()
def measure(network: Trainable, batches: Iterable[Batch]) -> dict[str, float]:
    network.eval()
    tally = Tally(next(network.parameters()).device)
    for batch in batches:
        tally.add(network(batch))
    return tally.take("validation")
