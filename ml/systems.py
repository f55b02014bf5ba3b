"""The one table of systems, which the command line, the pipeline and `Responder` all read."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

from ml.errors import unknown

BASELINE_NETWORKS = ("s2sa", "reverse", "cvae")
PLUS_NETWORKS = ("selector", "joiner")
PLUS_PARTS = (*PLUS_NETWORKS, "vector_index", "calibration")


@dataclass(frozen=True)
class System:
    writer: str | None = None  # the network that writes the reply; else the prototype's stands
    reranks: Literal["prototypes", "edits", "beams", "consensus"] | None = None

    @property
    def retrieves(self) -> bool:
        return self.writer not in BASELINE_NETWORKS

    @property
    def edits(self) -> bool:
        return self.retrieves and bool(self.writer)

    @property
    def networks(self) -> tuple[str, ...]:
        judges = {"beams": "reverse", "consensus": "selector"}
        judge = self.reranks and judges.get(self.reranks, "matcher")
        return tuple(network for network in (self.writer, judge) if network)


@dataclass(frozen=True)
class Ablation:
    """Settings of the editor. The defaults are the paper's."""

    inserts: bool = True
    deletes: bool = True
    mined_by: Literal["response", "context"] = "response"


ABLATIONS = {
    "no-insertions": Ablation(inserts=False),
    "no-deletions": Ablation(deletes=False),
    "no-edit-vector": Ablation(inserts=False, deletes=False),
    "context-mined": Ablation(mined_by="context"),
}
PLUS, PAPERS_BEST = "edit-plus", "edit-n-rerank"
SYSTEMS = {
    "s2sa": System("s2sa"),
    "s2sa-mmi": System("s2sa", reranks="beams"),
    "cvae": System("cvae"),
    "retrieval-default": System(),
    "retrieval-rerank": System(reranks="prototypes"),
    "edit-default": System("editor"),
    "edit-1-rerank": System("editor", reranks="prototypes"),
    PAPERS_BEST: System("editor", reranks="edits"),
    PLUS: System("joiner", reranks="consensus"),
    # An ablation answers as edit-n-rerank does, with an editor of its own.
    **{name: System(name, reranks="edits") for name in ABLATIONS},
}


def default_system(parts: Container[str]) -> str:
    """Of a model with these parts. Formats 1 to 3 of a model folder have no edit-plus."""
    return PLUS if "selector" in parts else PAPERS_BEST


def system_named(name: str) -> System:
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    return SYSTEMS[name]
