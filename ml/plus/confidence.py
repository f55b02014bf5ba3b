"""The chance that a reply says what the agent would, from what edit-plus knew as it chose."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ml.plus.system import Edit

_FILE = "calibration.json"
_STEPS, _STIFFNESS = 500, 2
_OFF_TOPIC, _ON_TOPIC = 0.3, 0.6  # likeness of the message to those that such a reply has answered


def logistic(logits: np.ndarray | float) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 0.99)
    return float(np.log(chance / (1 - chance)))


def fitted(start: tuple[float, ...], evidence: np.ndarray, good: np.ndarray) -> tuple[float, ...]:
    """Logistic regression (Platt 1999) from [N, K] and [N]. Few cases leave it near the `start`."""
    weights, prior = np.array(start), _STIFFNESS * np.eye(len(start))
    curvature = evidence.T @ evidence / 4 + prior  # its bound, with which no step overshoots
    for _ in range(_STEPS):
        slope = evidence.T @ (logistic(evidence @ weights) - good) + prior @ (weights - start)
        weights -= np.linalg.solve(curvature, slope)
    return tuple(weights.tolist())


def evidence_of(edit: Edit) -> list[float]:
    support, likeness, familiarity = edit.evidence
    return [log_odds(support), likeness - 1, familiarity - 1, 1]


def _discount(edit: Edit) -> float:
    """For what validation cannot teach: its messages are all on topic, and a hit ignores blanks."""
    on_topic = np.clip((edit.evidence.likeness - _OFF_TOPIC) / (_ON_TOPIC - _OFF_TOPIC), 0, 1)
    return float(on_topic * (1 - max((slot.echoed for slot in edit.blanks), default=0) / 2))


@dataclass(frozen=True)
class Calibration:
    weights: tuple[float, ...] = (0.6, 2.0, 1.0, 0.3)

    @classmethod
    def fit(cls, evidence: np.ndarray, good: np.ndarray) -> Self:
        return cls(fitted(cls.weights, evidence, good))

    def __call__(self, edit: Edit) -> float:
        return float(logistic(np.dot(self.weights, evidence_of(edit)))) * _discount(edit)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(tuple(json.loads((folder / _FILE).read_bytes())["weights"]))
