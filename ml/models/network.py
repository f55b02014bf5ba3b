"""What every network has in common: a loss, and a folder that holds its sizes and weights."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Self

from safetensors.torch import load_file, save
from torch import Tensor, nn

from ml.settings import ModelSettings

_SIZES, _WEIGHTS = "network.json", "weights.safetensors"


class Pairs(NamedTuple):
    """Padded token ids."""

    context: Tensor
    response: Tensor


class Loss(NamedTuple):
    """What a network gives for a batch. Each part has a value for each example."""

    total: Tensor
    units: Tensor  # what the total is summed over, such as tokens
    objective: Tensor | None = None  # what training lowers, if not the total
    kl: Tensor | None = None


class Trainable(nn.Module):
    """From a batch, it gives a `Loss`."""

    paper = True  # whether it is trained as the paper says; else its rate falls as it learns

    def anneal(self, progress: float) -> None:
        """Told before each training step how much of the run has passed, from 0 to 1."""

    def copy_weights(self) -> dict[str, Tensor]:
        """On the CPU, and each apart: on CUDA a recurrent layer's weights share one buffer."""
        return {name: value.to("cpu", copy=True) for name, value in self.state_dict().items()}


class Network(Trainable):
    def __init__(self, words: int, settings: ModelSettings, **options: bool) -> None:
        super().__init__()
        self.arguments = {"words": words, "model": asdict(settings), **options}

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _SIZES).write_text(json.dumps(self.arguments))
        (folder / _WEIGHTS).write_bytes(save(self.copy_weights()))  # a full disk is an OSError

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads((folder / _SIZES).read_bytes())
        network = cls(stored.pop("words"), ModelSettings(**stored.pop("model")), **stored)
        network.load_state_dict(load_file(folder / _WEIGHTS))
        return network.eval()
