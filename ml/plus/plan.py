"""The numbers of edit-plus, chosen on validation data. benchmarks/quality.py zeroes each part's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    # Neighbours
    near: int = 200  # pairs found by vector
    matching: int = 50  # pairs found by BM25
    memory: float = 0.5  # what a turn weighs, beside the one after it
    # A candidate's score is its cosine with the message, plus or less so much of:
    agreement: float = 1.0  # its two cosines with the consensus
    echo: float = 1.0  # (of the message, that is first taken out of the consensus)
    likeness: float = 1.0  # the overlap of its prototype's context with the message, cubed
    leftovers: float = 2.0  # that overlap, times the rarity of a word left over from there
    blandness: float = 0.24  # its share of stock bigrams
    repeats: float = 0.1  # each bigram that it says twice
    rambling: float = 0.006  # each token beyond a usual response's
    # Edits
    edited: int = 5  # prototypes
    openings: int = 12  # that are taken from neighbours
    checked: bool = True  # whether the joiner must pass an opening
    toll: float = 0.02  # what an opening must gain
    renaming: float = 0.1  # what the message's names are worth, in place of the prototype's
