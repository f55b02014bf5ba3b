"""One build of one asset: what its body and its checks are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from assets.build.graph import Graph
from assets.build.specs import PART_NAMES
from assets.build.store import Key, Output, Recipe
from assets.home.settings import Settings
from ml.parts import PARTS, Facts

if TYPE_CHECKING:
    from ml.data.corpus import Corpus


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
        """Only what the table of assets declares, so that no dependency goes unversioned.

        An optional one that was left out is not among them.
        """
        outputs = {key: self.graph.output(key) for key in self.graph.inputs(self.key)}
        return {key: output for key, output in outputs.items() if output}

    def input(self, asset: str) -> Path:
        return self.inputs[Key(asset)].folder

    def has(self, asset: str) -> bool:
        return Key(asset) in self.inputs

    @property
    def parts(self) -> dict[str, Path]:
        return {name: each for name, each in folders_of(self.inputs).items() if name in PARTS}

    def partitions_of(self, asset: str) -> dict[str, Output]:
        return {key.name: output for key, output in self.inputs.items() if key.asset == asset}

    @cached_property
    def corpus(self) -> Corpus:
        from ml.data.corpus import Corpus  # which `status` need not wait for

        return Corpus(self.input("corpus"))


def folders_of(outputs: Mapping[Key, Output]) -> dict[str, Path]:
    """A part's goes under its name in a model folder."""
    return {PART_NAMES.get(key, key.name): output.folder for key, output in outputs.items()}
