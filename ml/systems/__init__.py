"""The table of systems. The responder, evaluation, the command line and the server all go by it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ml.parts import PARTS
from ml.runtime import unknown


@dataclass(frozen=True)
class System:
    answerer: str  # "module:attribute". It takes the `Model` and `options`, and is an `Answerer`
    parts: tuple[str, ...]  # all that it answers from
    family: Literal["generates", "retrieves", "edits"]
    options: Mapping[str, Any] = field(default_factory=dict)
    confident: bool = False  # whether its candidates have a confidence
    edits: str = ""  # the system whose answerer it is also given, when it is first asked for
    ablates: str = ""  # the system that it is tested against, if it is an ablation


def _baseline(kind: str, *networks: str) -> System:
    return System(
        f"ml.systems.baselines:{kind}", ("prototypes", "vocabulary", *networks), "generates"
    )


def _editing(reranks: str | None, editor: str = "editor", ablates: str = "") -> System:
    parts = "prototypes", "vocabulary", editor, *(["matcher"] if reranks else [])
    options = {"editor": editor, "reranks": reranks}
    return System("ml.systems.editing:Editing", parts, "edits", options, ablates=ablates)


PLUS, LM, PAPERS_BEST = "edit-plus", "edit-lm", "edit-n-rerank"
_OF_PLUS = ("skeletons", "encoder", "vector_index", "selector", "calibration")
SYSTEMS = {
    "s2sa": _baseline("Attention", "s2sa"),
    "s2sa-mmi": _baseline("MutualInformation", "s2sa", "reverse"),
    "cvae": _baseline("Variational", "cvae"),
    "retrieval-default": System("ml.systems.editing:Editing", ("prototypes",), "retrieves"),
    "retrieval-rerank": System(
        "ml.systems.editing:Editing",
        ("prototypes", "vocabulary", "matcher"),
        "retrieves",
        {"reranks": "prototypes"},
    ),
    "edit-default": _editing(None),
    "edit-1-rerank": _editing("prototypes"),
    PAPERS_BEST: _editing("edits"),
    PLUS: System("ml.plus.answerer:PlusAnswerer", _OF_PLUS, "edits", confident=True),
    LM: System("ml.lm.answerer:LmAnswerer", _OF_PLUS, "edits", confident=True, edits=PLUS),
    **{
        name: _editing("edits", name, ablates=PAPERS_BEST)
        for name, part in PARTS.items()
        if part.asset == "ablations"
    },
}


def systems_with(parts: Collection[str]) -> list[str]:
    """Those that answer by themselves."""
    return [n for n, each in SYSTEMS.items() if {*each.parts} <= {*parts} and not each.edits]


def system_named(name: str) -> System:
    if name not in SYSTEMS:
        raise unknown("system", name, SYSTEMS)
    return SYSTEMS[name]
