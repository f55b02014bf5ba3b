"""Where the language model is asked, which reply is best, and how sure that is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from ml.details.lexicon import words_of
from ml.pretrained.encoder import Encoder

_FILE = "choice.json"
_READ = 5  # turns
# Of likeness to the message, and to any turn beyond `_PARROTS`; of the shares of word pairs that a
# turn has, and of words that come twice; and of having something to say. Fitted to blind ratings.
_WEIGHTS, _PARROTS, _ENOUGH = np.array([0.4, -0.55, -0.22, -0.37, 0.08]), 0.7, 8
_LEAD = 0.2  # of a draft over an unedited reply in which there is no confidence


@dataclass(frozen=True)
class Choice:
    model: str = ""  # that it was learnt for
    revision: str = ""
    threshold: float = 0.1  # the confidence of edit-plus, from which the model is not asked
    weights: tuple[float, ...] = (0.5, 2.0, 0.0, -1.0)  # of a draft's confidence

    def handicap(self, confidence: float) -> float:
        """Of an unedited reply. It has none at the threshold."""
        return _LEAD * max(0, 1 - confidence / self.threshold)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / _FILE).exists():
            return cls()
        stored = json.loads((folder / _FILE).read_bytes())
        return cls(**stored | {"weights": tuple(stored["weights"])})


def merits(replies: Sequence[str], turns: Sequence[str], encoder: Encoder) -> np.ndarray:
    """A good reply takes up the message, and does not say it again."""
    likeness = encoder.likeness(encoder.remembered(replies) @ encoder.remembered(turns[-_READ:]).T)
    said, rows = [{*pairwise(words_of(turn))} for turn in turns[-_READ:]], []
    for words, alike in zip(map(words_of, replies), likeness, strict=True):
        pairs, size = {*pairwise(words)}, len(words) or 1
        echo = max(len(pairs & theirs) for theirs in said) / (len(pairs) or 1)
        twice, enough = 1 - len({*words}) / size, min(size / _ENOUGH, 1)
        rows.append([alike[-1], max(0, alike.max() - _PARROTS), echo, twice, enough])
    return np.array(rows) @ _WEIGHTS
