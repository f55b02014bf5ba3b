"""The one table of systems, which the command line, the pipeline and `Responder` all read."""

from dataclasses import dataclass
from typing import Literal

from ml.errors import unknown


@dataclass(frozen=True)
class System:
    edits: bool
    reranks: Literal["prototypes", "edits"] | None  # what the matcher chooses among

    @property
    def networks(self) -> tuple[str, ...]:
        return ("editor",) * self.edits + ("matcher",) * bool(self.reranks)


SYSTEMS = {
    "retrieval-default": System(edits=False, reranks=None),
    "retrieval-rerank": System(edits=False, reranks="prototypes"),
    "edit-default": System(edits=True, reranks=None),
    "edit-1-rerank": System(edits=True, reranks="prototypes"),
    "edit-n-rerank": System(edits=True, reranks="edits"),
}
DEFAULT_SYSTEM = "edit-n-rerank"


def system_named(name: str) -> System:
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    return SYSTEMS[name]
