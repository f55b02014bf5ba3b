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


def _logistic(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def evidence_of(edit: Edit) -> list[float]:
    support, likeness, familiarity = edit.evidence
    support = np.clip(support, 1e-4, 0.99)
    return [np.log(support / (1 - support)), likeness - 1, familiarity - 1, 1]


def _discount(edit: Edit) -> float:
    """For what validation cannot teach: its messages are all on topic, and a hit ignores blanks."""
    on_topic = np.clip((edit.evidence.likeness - _OFF_TOPIC) / (_ON_TOPIC - _OFF_TOPIC), 0, 1)
    return float(on_topic * (1 - max((slot.echoed for slot in edit.blanks), default=0) / 2))


@dataclass(frozen=True)
class Calibration:
    """Logistic regression (Platt 1999). With nothing to fit, the weights stay as they start."""

    weights: tuple[float, ...] = (0.6, 2.0, 1.0, 0.3)

    @classmethod
    def fit(cls, evidence: np.ndarray, good: np.ndarray) -> Self:
        """From [N, K] and [N]."""
        start = np.array(cls.weights)
        weights, prior = start.copy(), _STIFFNESS * np.eye(len(start))
        for _ in range(_STEPS):
            chances = _logistic(evidence @ weights)
            # The curvature's bound, with which no step overshoots.
            curvature = evidence.T @ evidence / 4 + prior
            slope = evidence.T @ (chances - good) + prior @ (weights - start)
            weights -= np.linalg.solve(curvature, slope)
        return cls(tuple(weights.tolist()))

    def __call__(self, edit: Edit) -> float:
        return float(_logistic(np.dot(self.weights, evidence_of(edit)))) * _discount(edit)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(tuple(json.loads((folder / _FILE).read_bytes())["weights"]))
