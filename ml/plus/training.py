"""How the part `selector` is trained: on whole conversations, against the other skeletons."""

import math
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ml.parts import Facts, PartBuild
from ml.plus.filling import train_filler
from ml.plus.network import Network
from ml.plus.questions import learn_questions
from ml.plus.selector import LAST, MAX_TURNS, hashed
from ml.plus.skeletons import Skeletons
from ml.plus.vectors import Vectors
from ml.runtime import Progress, log
from ml.runtime.devices import choose_device

_FEWEST = 300  # exchanges
_OFTEN, _MOST_COMMON = 3, 3000  # replies that make a skeleton common; such skeletons
_BATCH, _EXAMPLES, _EPOCHS = 384, 300_000, (3, 20)
_CHANGES, _CUTS = 0.15, 0.1  # of conversations: those put after another, and cut short in front
_SAID_BY, _TALKS_A_GRAM, _MOST_GRAMS = 15, 100, 50_000
_RATE, _WORDS_RATE = 3e-3, 0.1


class _Talk(NamedTuple):
    grams: list[np.ndarray]  # of each turn
    vectors: list[int]  # each turn's place in the index
    asked: list[int]  # the places of the messages that were answered
    skeletons: list[int]  # that answered them

    def cut(self, start: int, end: int) -> _Talk:
        kept = [
            (at - start, s)
            for at, s in zip(self.asked, self.skeletons, strict=True)
            if start <= at < end
        ]
        turns = self.grams[start:end], self.vectors[start:end]
        return _Talk(*turns, [at for at, _ in kept], [skeleton for _, skeleton in kept])

    def after(self, other: _Talk) -> _Talk:
        asked = [at + len(other.grams) for at in self.asked]
        return _Talk(other.grams + self.grams, other.vectors + self.vectors, asked, self.skeletons)


def _talks(skeletons: Skeletons, vectors: Vectors) -> Iterator[_Talk]:
    exchanges, grams = skeletons.exchanges, cache(lambda turn: np.array(hashed(turn)))
    for rows in exchanges.conversations:
        turns, places = exchanges.turns(rows)
        asked, answers = np.array(places) - 1, skeletons.of_rows[rows.start : rows.stop]
        own = np.empty(len(turns), int)
        own[places], own[asked] = vectors.of_skeletons[answers], vectors.of_contexts[rows]
        talk = _Talk([*map(grams, turns)], own.tolist(), asked.tolist(), answers.tolist())
        pieces = (talk.cut(at, at + MAX_TURNS) for at in range(0, len(turns), MAX_TURNS))
        yield from (piece for piece in pieces if piece.asked)


def _usual_grams(talks: list[_Talk]) -> np.ndarray:
    said = np.concatenate([np.unique(np.concatenate(talk.grams)) for talk in talks])
    grams, counts = np.unique(said, return_counts=True)
    least = min(max(2, len(talks) // _TALKS_A_GRAM), _SAID_BY, int(counts.max()))
    return np.sort(
        grams[(-counts).argsort(kind="stable")[: min(_MOST_GRAMS, (counts >= least).sum())]]
    )


def _varied(talks: list[_Talk], rng: np.random.Generator) -> Iterator[_Talk]:
    """Some start in the middle of another, so that it learns to follow a change of subject."""
    for talk, draw in zip(talks, rng.random(len(talks)), strict=True):
        if draw < _CHANGES:
            other = talks[rng.integers(len(talks))]
            # The subject comes with the longer of the first two messages. The other is a greeting.
            start = max(talk.asked[:2], key=lambda at: len(talk.grams[at]))
            yield talk.cut(start, MAX_TURNS).after(other.cut(0, int(rng.choice(other.asked)) + 2))
        elif draw < _CHANGES + _CUTS:
            yield talk.cut(int(rng.choice(talk.asked)), MAX_TURNS)
        else:
            yield talk


def _batches(talks: list[_Talk], size: int, rng: np.random.Generator) -> Iterator[list[_Talk]]:
    """Without end. Each is of conversations of a like length."""
    while True:
        batches, count = [list[_Talk]()], 0
        for talk in sorted(_varied(talks, rng), key=lambda t: len(t.grams) * rng.uniform(1, 1.5)):
            if count >= size:
                batches.append([])
                count = 0
            batches[-1].append(talk)
            count += len(talk.asked)
        yield from (batches[at] for at in rng.permutation(len(batches)))


class _Loss:
    """Against every common skeleton, and the batch's rare ones, which stand for all rare ones."""

    def __init__(self, selector: Network, vectors: Vectors, common: np.ndarray, total: int) -> None:
        self.selector, self.vectors, self.common, self.total = selector, vectors, common, total
        self.place = np.full(len(vectors.of_skeletons), -1)
        self.place[common] = np.arange(len(common))
        self.common_vectors = self._on(vectors.take(vectors.of_skeletons[common]))

    def __call__(self, batch: list[_Talk]) -> Tensor:
        grams = [turn for talk in batch for turn in talk.grams]
        bags = self.selector.bags(self._on(np.concatenate(grams)), self._on([*map(len, grams)]))
        lengths = np.array([len(talk.grams) for talk in batch])
        there = self._on(np.arange(lengths.max()) < lengths[:, None])
        turns = bags.new_zeros((*there.shape, bags.shape[1])).index_put((there,), bags)
        rows = np.repeat(np.arange(len(batch)), [len(talk.asked) for talk in batch])
        asked = np.concatenate([talk.asked for talk in batch])
        back = asked[:, None] - np.arange(LAST)
        places = np.concatenate([talk.vectors for talk in batch])
        last = self.vectors.take(places[(lengths.cumsum() - lengths)[rows, None] + back.clip(0)])
        last *= (back >= 0)[:, :, None]
        query, rare, own = self.selector(turns, (self._on(rows), self._on(asked)), self._on(last))

        answers = np.concatenate([talk.skeletons for talk in batch])
        targets, is_rare = self.place[answers], self.place[answers] < 0
        others, targets[is_rare] = np.unique(answers[is_rare], return_inverse=True)
        targets[is_rare] += len(self.common)
        sampled = self._on(self.vectors.take(self.vectors.of_skeletons[others]))
        logits = (
            query @ self.common_vectors.T + own,
            query @ sampled.T + rare[:, None] + math.log(self.total / len(answers)),
        )
        return torch.nn.functional.cross_entropy(torch.cat(logits, 1), self._on(targets))

    def _on(self, array: object) -> Tensor:
        return torch.as_tensor(array, device=self.selector.keys.device)


def build(part: PartBuild) -> Facts:
    skeletons, settings = Skeletons(part.inputs["skeletons"]), part.settings.training
    facts = train_filler(skeletons, part.folder) | learn_questions(skeletons, part.folder)
    if (total := len(skeletons.pairs)) < _FEWEST:
        log.info(
            f"selector: {total} exchanges are too few to train on, so the encoder alone chooses"
        )
        return facts
    vectors, counts = Vectors(part.inputs["vector_index"]), skeletons.counts
    common = (-counts).argsort(kind="stable")[: min(_MOST_COMMON, (counts >= _OFTEN).sum())]
    torch.manual_seed(settings.seed)
    known = np.unique(skeletons.pairs["key"].to_numpy())
    talks = [*_talks(skeletons, vectors)]
    buffers = map(torch.from_numpy, (skeletons.keys[common], known, _usual_grams(talks)))
    selector = Network(vectors.width, *buffers)
    selector.own.bias.data[: len(common)] = torch.from_numpy(np.log(counts[common]))
    loss_of = _Loss(selector.to(choose_device(settings.device)), vectors, common, total)

    size, epochs = (
        int(np.clip(total / 200, _BATCH / 8, _BATCH)),
        np.clip(_EXAMPLES / total, *_EPOCHS),
    )
    steps = min(int(epochs * total / size), settings.steps or 2**62)
    dense = [each for name, each in selector.named_parameters() if name != "words.weight"]
    adam = torch.optim.AdamW(dense, _RATE, weight_decay=0.1, fused=True)
    adagrad = torch.optim.Adagrad(
        selector.words.parameters(), _WORDS_RATE, initial_accumulator_value=1e-6
    )
    batches = _batches(talks, size, np.random.default_rng(settings.seed))
    progress, started, losses = Progress("selector steps", steps), time.monotonic(), list[float]()
    for step, batch in enumerate(batches):
        spent = (time.monotonic() - started) / 60 / (settings.minutes or math.inf)
        if step and (done := max(step / steps, spent)) >= 1:
            break
        for optimizer, rate in (adam, _RATE), (adagrad, _WORDS_RATE):
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1 - done if step else 1)
            optimizer.zero_grad()
        (loss := loss_of(batch)).backward()
        adam.step()
        with torch.sparse.check_sparse_tensor_invariants(False):
            adagrad.step()
        losses.append(loss.item())
        progress.advance(1)
        if len(losses) % 50 == 0:
            part.record({"training_loss": float(np.mean(losses[-50:]))}, len(losses))
    selector.cpu().save(part.folder)
    return facts | {
        "common": len(common),
        "steps": len(losses),
        "loss": float(np.mean(losses[-50:])),
    }
