"""One build of one asset: what its body and its checks are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from assets.graph import Graph
from assets.settings import Settings
from assets.store import Key, Output, Recipe
from ml.corpus import Corpus

Facts = dict[str, Any]


@dataclass
class Build:
    graph: Graph
    key: Key
    recipe: Recipe
    folder: Path  # empty; the body fills it
    facts: Facts = field(default_factory=dict)  # what the body returned

    @property
    def settings(self) -> Settings:
        return self.graph.settings

    @property
    def unfinished(self) -> Path:
        return self.graph.store.unfinished(self.key)

    @cached_property
    def inputs(self) -> dict[Key, Output]:
        """Only what the table of assets declares, so that no dependency goes unversioned."""
        outputs = {key: self.graph.store.current(key) for key in self.graph.inputs(self.key)}
        return {key: output for key, output in outputs.items() if output}

    def input(self, asset: str) -> Path:
        return self.inputs[Key(asset)].folder

    def partitions_of(self, asset: str) -> dict[str, Output]:
        return {key.name: output for key, output in self.inputs.items() if key.asset == asset}

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.input("corpus"))


def model_parts(outputs: Mapping[Key, Output]) -> dict[str, Path]:
    """The outputs' folders, under their names in a model folder."""
    parts = {key.name: output.folder for key, output in outputs.items()}
    return parts | {"prototypes": parts["context_index"]}
