"""Where each message stands in its tree of replies."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Threads(NamedTuple):
    """Each by a message's row."""

    roots: np.ndarray
    branches: np.ndarray  # the first reply to a message carries its branch on; a later one is new
    depths: np.ndarray


def threads(links: Iterable[tuple[int, int]], rows: int) -> Threads:
    """From the row of each reply, and of the message that it answers."""
    pairs: np.ndarray = np.fromiter(links, np.dtype((np.int64, 2)))
    replies, answered = pairs.T
    own = np.arange(rows)
    parents, first_replies = own.copy(), np.full(rows, rows)
    parents[replies] = answered
    np.minimum.at(first_replies, answered, replies)
    roots, depths = _tops(parents)
    return Threads(roots, _tops(np.where(first_replies[parents] == own, parents, own))[0], depths)


def _tops(above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the number of steps to each. The rounds are counted, since links may form a ring."""
    steps = (above != np.arange(len(above))).astype(np.int64)
    for _ in range(len(above).bit_length()):
        above, steps = above[above], steps + steps[above]
    return above, steps
