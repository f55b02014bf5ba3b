"""The table of what a replay measures in each turn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ml.details.wording import wording
from ml.evaluation.statistics import Ratio
from ml.text.tokens import BLANK, tokenize, words

Turn = Mapping[str, Any]  # a row of `TURNS`


def is_hit(reply: str, sent: str) -> bool:
    return bool(reply.strip()) and wording(reply) == wording(sent)


def words_to_type(reply: str, sent: str) -> int:
    """The edit distance in words. A blank matches none, so it costs those that it stands for."""
    target = np.array(words(tokenize(sent)), object)
    steps = costs = np.arange(len(target) + 1)
    for place, part in enumerate(BLANK.split(reply)):
        for word in [part] if place % 2 else words(tokenize(part)):
            best = np.append(costs[0] + 1, np.minimum(costs[1:] + 1, costs[:-1] + (target != word)))
            costs = np.minimum.accumulate(best - steps) + steps
    return int(costs[-1])


@dataclass(frozen=True)
class Measure:
    label: str
    meaning: str
    function: Callable[[Turn], float]
    direction: Literal[1, -1] = -1  # whether more is better or worse
    digits: int = 3

    def of(self, turns: Sequence[Turn]) -> Ratio:
        return Ratio.mean(np.array([*map(self.function, turns)], float))


MEASURES = {
    "hit_first": Measure(
        "Hit first",
        "The share of replies with the words that were sent, apart from their details.",
        lambda turn: is_hit(turn["reply"], turn["response"]),
        1,
    ),
    "hit_top_three": Measure(
        "Hit in three",
        "The share of turns where one of three suggestions is a hit.",
        lambda t: any(is_hit(each, t["response"]) for each in (t["reply"], *t["alternatives"])),
        1,
    ),
    "foreign": Measure(
        "Foreign detail",
        "The share of replies with a name, number or link that is neither from their "
        "conversation nor a standing fact.",
        lambda turn: bool(turn["foreign"]),
    ),
    "blanks": Measure("Blanks", "The blanks in a reply.", lambda t: len(t["blanks"]), digits=2),
    "words_to_type": Measure(
        "Words to type",
        "The words to add, change or delete to get from a reply to what was sent.",
        lambda turn: words_to_type(turn["reply"], turn["response"]),
        digits=1,
    ),
}
HITS = ("hit_first", "hit_top_three")
