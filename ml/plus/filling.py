"""Which of a conversation's values belongs in a slot, if any does.

It is a log-linear choice among the values of a fitting kind, and none. It starts from `_PRIOR`, and
learns from where the values in past replies had come from.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np

from ml.details.finder import plain
from ml.details.lexicon import words_of
from ml.details.naming import AGENT
from ml.details.patterns import ADDRESS, AMOUNT, DATE, ID, NUMBER, PERSON, PLACE, TIME, WORD, WORDS
from ml.parts import Facts
from ml.plus.offers import Offer, Reader, family_of, offers_of
from ml.plus.skeletons import Skeleton, Skeletons, Slot, details_of

_FILE, _BUCKETS = "filler.npy", 2**18
_TURNS, _MOST_SLOTS, _OF_ONE_SKELETON = 30, 20_000, 400
_SURE, _VERY_SURE, _SELDOM = 0.6, 0.95, 0.2  # very sure, if past values seldom came from there
_PRIOR = {
    "none": 2.5,
    "never echoed": 3.0,
    "same kind": 2.0,
    "only one of its kind": 1.5,
    "latest of its kind": 0.5,
    "named nearby": 2.5,
    "same word before": 1.5,
    "same word after": 1.5,
    "corrects": 1.0,
    "ordinary word": -2.0,
    "from an agent": -0.5,
    "introduced": 1.5,
    "someone else": -2.5,
    "named otherwise": -2.5,
    "another length": -3.0,
}
_ALSO_FITS = {(TIME, NUMBER), (AMOUNT, NUMBER), (WORD, ADDRESS), ("phone", NUMBER)}
_EMPTY = frozenset(("number", "id", "no", "of", "customer", "customers", "the", "code", "2", "3"))
GREETED = ("name", "first_name", "customer", "customer_name")  # slots for the customer's own
_INTRODUCING = frozenset(("i'm", "im", "am", "is", "s", "^", "叫", "是"))


@lru_cache(2**18)
def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _gist(name: str) -> frozenset[str]:
    return frozenset(re.split(r"[\W_]+", plain(name))) - _EMPTY


class Filler:
    def __init__(self, reader: Reader, folder: Path | None = None) -> None:
        """With no `folder`, it has learnt nothing."""
        self.read = lru_cache(2**12)(reader)
        self.weights = np.zeros(_BUCKETS, np.float32)
        for place, weight in enumerate(_PRIOR.values()):
            self.weights[place] = weight
        if folder:
            self.weights = np.load(folder / _FILE).astype(np.float32)

    @classmethod
    def of(cls, skeletons: Skeletons, folder: Path | None = None) -> Self:
        values = frozenset(skeletons.words["values"])
        return cls(Reader(skeletons.finder, values, skeletons.common), folder)

    def offers(self, turns: Sequence[str]) -> list[Offer]:
        return offers_of(turns[-_TURNS:], [*map(self.read, turns[-_TURNS:])])

    def fill(
        self, skeleton: Skeleton, offers: Sequence[Offer], facts: Mapping[str, str]
    ) -> dict[str, str]:
        """By the slots' names. Only the customer's correction comes before the caller's fact."""
        chosen: list[tuple[float, Slot, Offer]] = []
        for slot in {slot.name: slot for slot in reversed(skeleton.slots)}.values():
            if slot.name != AGENT and (fitting := _fitting(slot, offers)):
                scores = np.array(
                    [self.weights[f].sum() for f in _features(skeleton, slot, fitting)]
                )
                chances = np.exp(scores - scores.max())[:-1] / np.exp(scores - scores.max()).sum()
                sure = _SURE if slot.echoed >= _SELDOM else _VERY_SURE
                # One value may have been said twice, or in part.
                totals = [
                    chances[[_same(a.value, b.value) for b in fitting]].sum() for a in fitting
                ]
                best = max(range(len(fitting)), key=lambda at: (round(totals[at], 2), chances[at]))
                chosen += [(totals[best], slot, fitting[best])] * bool(totals[best] >= sure)
        values, used = _from_facts(skeleton.slots, facts), set[str]()
        for _, slot, offer in sorted(chosen, key=lambda each: -each[0]):
            if plain(offer.value) not in used and (offer.corrects or slot.name not in values):
                used.add(plain(offer.value))
                values[slot.name] = _written(offer.value, skeleton, slot)
        return values


def _from_facts(slots: Sequence[Slot], facts: Mapping[str, str]) -> dict[str, str]:
    """A fact's name may differ from its slot's, as "Order ID" does from order_number."""
    named = {"_".join(re.split(r"[\W_]+", plain(name))): value for name, value in facts.items()}
    values = {}
    for slot in slots:
        is_numbered = slot.kind in (ID, NUMBER)
        alike = [
            value
            for name, value in named.items()
            if _gist(name) == _gist(slot.name) != frozenset()
            and name.rpartition("_")[2].isdigit() == slot.name.rpartition("_")[2].isdigit()
            and (not is_numbered or any(map(str.isdigit, value)))
        ]
        if value := named.get(slot.name, alike[0] if len(alike) == 1 else "").strip():
            values[slot.name] = value
    return values


def _fitting(slot: Slot, offers: Sequence[Offer]) -> list[Offer]:
    family = family_of(slot.kind)
    return [o for o in offers if o.family == family or (family, o.family) in _ALSO_FITS]


def _same(first: str, second: str) -> bool:
    """One may be cut short, as "Hilton" is of "the Hilton Hotel"."""
    short, long = sorted(map(_parts, (first, second)), key=len)
    return {*short} <= {*long} and (short[0] == long[0] or short[0].isdigit())


@lru_cache(2**14)
def _parts(value: str) -> tuple[str, ...]:
    bare = re.sub(r"(?<=\d)(?:st|nd|rd|th|:00)\b|\.|^the ", "", plain(value))
    return tuple(re.findall(r"\d+|[^\W\d]+", bare) or [value])


def _written(value: str, skeleton: Skeleton, slot: Slot) -> str:
    """As the agent wrote theirs: with capitals, or by the first name alone."""
    theirs = skeleton.text[slot.start : slot.end]
    if skeleton.text[: slot.start].lower().endswith("the "):
        value = re.sub(r"(?i)^the ", "", value)
    if slot.kind == PERSON and " " not in theirs:
        value = value.split()[-(slot.name == "surname")]
    if value.islower() and theirs.isupper() and slot.kind == ID:
        return value.upper()
    if value.islower() and theirs[0].isupper() and slot.kind in (*WORDS, DATE):
        return " ".join(w if w in ("and", "of") else w[0].upper() + w[1:] for w in value.split())
    return value


def _features(skeleton: Skeleton, slot: Slot, offers: Sequence[Offer]) -> Iterator[np.ndarray]:
    """The places of the weights of each offer, and then of none."""
    left = ["^", "^", *words_of(skeleton.text[max(slot.start - 30, 0) : slot.start])][-1]
    right = [*words_of(skeleton.text[slot.end : slot.end + 30]), "$"][0]
    keys = [f"{slot.kind} {slot.name}", f"{slot.kind} {left} {right}"]
    seeds, gist = np.array([*map(_hash, keys)], np.uint64)[:, None], _gist(slot.name) - {slot.kind}
    is_code = slot.kind in (ID, NUMBER) and skeleton.text[slot.start : slot.end].isdigit()
    kin = [each for each in offers if each.kind == slot.kind]
    named = [each for each in offers if gist & each.near]

    def places(general: Mapping[str, object], own: Sequence[str]) -> np.ndarray:
        mixed = (seeds ^ np.array([*map(_hash, own)], np.uint64)) * np.uint64(
            0x9E3779B1
        ) >> np.uint64(20)
        learnt = len(_PRIOR) + mixed.ravel().astype(np.int64) % (_BUCKETS - len(_PRIOR))
        return np.append(learnt, np.flatnonzero([bool(general.get(name)) for name in _PRIOR]))

    for at, offer in enumerate(offers):
        later = len(
            {plain(o.value) for o in offers[at:] if o.kind == offer.kind} - {plain(offer.value)}
        )
        is_kin, greets = offer.kind == slot.kind, slot.kind == PERSON and slot.name in GREETED
        introduced = greets and offer.cues[1] in _INTRODUCING and not offer.turn % 2
        general = {
            "same kind": is_kin and slot.kind != WORD,
            "only one of its kind": is_kin and all(_same(offer.value, o.value) for o in kin),
            "latest of its kind": not later,
            "named nearby": offer in named,
            "named otherwise": gist
            and offer not in named
            and slot.kind in (ID, NUMBER, PLACE, DATE),
            "another length": is_code and abs(len(offer.value) - (slot.end - slot.start)) > 2,
            "same word before": offer.cues[1] == left != "^",
            "same word after": offer.cues[2] == right != "$",
            "corrects": offer.corrects,
            "ordinary word": offer.kind == WORD,
            "from an agent": offer.turn % 2,
            "introduced": introduced,
            "someone else": greets and not introduced and offer.cues[2] not in ("$", "here"),
        }
        role, (far, near, after) = offer.turn % 2, offer.cues
        own = [
            *(f"kind {offer.kind}", f"later {role} {min(later, 3)}", f"turn {min(offer.turn, 6)}"),
            *(f"<{near}", f"<{far} {near}", f">{after}", f"={plain(offer.value)}"),
            f"size {len(offer.value) if offer.family == NUMBER else 0}",
            *(f"~{word}" for word in offer.near),
        ]
        yield places(general, own)
    yield places({"none": True, "never echoed": slot.echoed < _SELDOM}, ["none"])


def train_filler(skeletons: Skeletons, folder: Path) -> Facts:
    filler, choices = Filler.of(skeletons), list[tuple[list[np.ndarray], list[bool]]]()
    for choice in _past_choices(filler, skeletons):
        choices.append(choice)
        if len(choices) == _MOST_SLOTS:
            break
    weights = _fitted(filler.weights, choices) if choices else filler.weights
    np.save(folder / _FILE, weights.astype(np.float16))
    return {"slots": len(choices)}


def _past_choices(
    filler: Filler, skeletons: Skeletons
) -> Iterator[tuple[list[np.ndarray], list[bool]]]:
    """For each slot of a past reply, the features of its choices, and which of them were right."""
    seen = Counter[int]()
    for rows in skeletons.exchanges.conversations:
        turns, places = skeletons.exchanges.turns(rows)
        for row, place in zip(rows, places, strict=True):
            skeleton = skeletons.get(number := int(skeletons.of_rows[row]))
            seen[number] += 1
            if not skeleton.slots or seen[number] > _OF_ONE_SKELETON:
                continue
            offers, said = filler.offers(turns[:place]), skeletons.pairs["slots"][row].as_py()
            for slot, own in zip(skeleton.slots, details_of(said), strict=False):
                if fitting := _fitting(slot, offers):
                    right = [_same(each.value, own.of(turns[place])) for each in fitting]
                    yield [*_features(skeleton, slot, fitting)], [*right, not any(right)]


def _fitted(
    prior: np.ndarray, choices: Sequence[tuple[list[np.ndarray], list[bool]]]
) -> np.ndarray:
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    rows = [each for features, _ in choices for each in features]
    used, columns = np.unique(np.concatenate(rows), return_inverse=True)
    design = csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])))
    right, sizes = np.concatenate([each for _, each in choices]), [len(each) for _, each in choices]
    starts = np.cumsum([0, *sizes[:-1]])
    stiffness = np.where(used < len(_PRIOR), 10 + len(choices) / 20, 2)

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp((design @ (prior[used] + change)).clip(-50, 50))
        every, good = (np.add.reduceat(each, starts) for each in (odds, odds * right))
        pull = odds / every.repeat(sizes) - odds * right / good.repeat(sizes)
        penalty = stiffness * change
        return np.log(every / good).sum() + change @ penalty / 2, design.T @ pull + penalty

    weights = prior.copy()
    weights[used] += minimize(
        loss, 0 * stiffness, jac=True, method="L-BFGS-B", options={"maxiter": 80}
    ).x
    return weights
