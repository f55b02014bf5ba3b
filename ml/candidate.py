"""A reply that a system might give."""

from dataclasses import dataclass, field

from ml.retrieval.prototypes import Prototype


@dataclass(frozen=True)
class Candidate:
    tokens: str
    score: float
    prototype: Prototype | None = None
    inserted: dict[str, float] = field(default_factory=dict)
    deleted: dict[str, float] = field(default_factory=dict)
    evidence: tuple[float, ...] = ()  # what a confidence is worked out from


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)
