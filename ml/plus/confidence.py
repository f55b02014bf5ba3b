"""The chance that a reply is a good one, from what edit-plus knew as it chose."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

_FILE = "calibration.json"
_NEWTON_STEPS = 25


def _logistic(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


@dataclass(frozen=True)
class Calibration:
    """Logistic regression (Platt 1999)."""

    weights: list[float]
    bias: float

    @classmethod
    def fit(cls, evidence: np.ndarray, good: np.ndarray) -> Self:
        """From [N, K] and [N]. A unit prior keeps it finite on few or one-sided replies."""
        mean, spread = evidence.mean(0), evidence.std(0) + 1e-3
        inputs = np.column_stack([(evidence - mean) / spread, np.ones(len(good))])
        weights, prior = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1])
        for _ in range(_NEWTON_STEPS):
            chances = _logistic(inputs @ weights)
            curvature = inputs.T * (chances * (1 - chances)) @ inputs + prior
            weights -= np.linalg.solve(curvature, inputs.T @ (chances - good) + weights)
        slopes = weights[:-1] / spread
        return cls(slopes.tolist(), float(weights[-1] - slopes @ mean))

    def __call__(self, evidence: Sequence[float]) -> float:
        return float(_logistic(np.dot(self.weights, evidence) + self.bias))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _FILE).write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE).read_bytes()))
