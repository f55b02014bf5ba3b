"""A trained network on disk: its sizes as JSON and its weights as safetensors."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ml.models.editor import Editor
from ml.models.matcher import Matcher
from ml.settings import ModelSettings

Network = TypeVar("Network", Editor, Matcher)


def copy_weights(network: nn.Module) -> dict[str, Tensor]:
    """On the CPU, and apart: on CUDA a recurrent layer's weights share one buffer."""
    return {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}


def save_network(network: Editor | Matcher, words: int, sizes: ModelSettings, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "network.json").write_text(json.dumps({"words": words, "model": asdict(sizes)}))
    save_file(copy_weights(network), folder / "weights.safetensors")


def load_network(kind: type[Network], folder: Path) -> Network:
    stored = json.loads((folder / "network.json").read_bytes())
    network = kind(stored["words"], ModelSettings(**stored["model"]))
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    return network.eval()
