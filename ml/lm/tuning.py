"""How the part `adapter` is trained: the paper's training, with LoRA on a language model.

An example is a conversation, some prototypes and the reply that was sent, all with details blanked.
"""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ml.details.lexicon import words_of
from ml.lm import local
from ml.lm.prompts import SHOWN, Example, prompt
from ml.lm.writer import require_installed
from ml.models.network import Loss, Pairs, Trainable
from ml.parts import RESUME_FILE, Facts, PartBuild
from ml.plus.system import EditPlus
from ml.plus.vectors import best
from ml.pretrained.encoder import Encoder
from ml.runtime import Progress, log
from ml.runtime.devices import choose_device
from ml.training.examples import buckets
from ml.training.loop import train

_FEWEST, _VALIDATION = 20, (4, 500)  # exchanges
_MINED, _JACCARD, _SEARCHED = 0.25, (0.3, 0.7), 30  # the share that gets one of the paper's
_RANK, _RATE, _STEPS, _BATCH = 16, 4e-4, 500, (4, 32)
_MOST_TOKENS, _NONE = 256, -100  # of a reply; the id of padding, which no loss counts


@dataclass(frozen=True)
class Lessons:
    prompts: Sequence[list[int]]
    replies: Sequence[list[int]]

    def __len__(self) -> int:
        return len(self.prompts)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Pairs]:
        """Padded in front, so that every reply is in the last columns."""
        whole = [[*ids, *reply[:-1]] for ids, reply in zip(self.prompts, self.replies, strict=True)]
        for places in buckets(np.array([*map(len, whole)]), min(size, _BATCH[1]), rng):
            sides = ([torch.tensor(side[at]) for at in places] for side in (whole, self.replies))
            yield Pairs(*(nn.utils.rnn.pad_sequence(s, True, _NONE, "left") for s in sides))


class Adapter(Trainable):
    """Only the LoRA weights are its own, so only those are stepped and checkpointed."""

    paper = False

    def __init__(self, base: Any) -> None:
        from peft import LoraConfig, get_peft_model

        super().__init__()
        config = LoraConfig("CAUSAL_LM", r=_RANK, lora_alpha=_RANK, target_modules="all-linear")
        vars(self)["whole"] = whole = get_peft_model(base, config)
        self.lora = nn.ParameterList(each for each in whole.parameters() if each.requires_grad)

    def forward(self, batch: Pairs) -> Loss:
        (ids, replies), there = batch, batch.context != _NONE
        logits: Tensor = vars(self)["whole"](
            input_ids=ids.clamp(min=0),
            attention_mask=there,
            position_ids=(there.cumsum(1) - 1).clamp(min=0),
            logits_to_keep=replies.shape[1],
            use_cache=False,
        ).logits
        losses = cross_entropy(logits.float().flatten(0, 1), replies.flatten(), reduction="none")
        return Loss(losses.view_as(replies).sum(1), (replies != _NONE).sum(1))

    def save(self, folder: Path, base: str) -> None:
        """As PEFT does, so that other programs can load it."""
        whole = vars(self)["whole"]
        config = whole.peft_config["default"]
        config.base_model_name_or_path, config.target_modules = base, sorted(config.target_modules)
        whole.save_pretrained(os.fspath(folder), save_embedding_layers=False)
        (folder / "README.md").unlink()


def build(part: PartBuild) -> Facts:
    settings, training = part.settings.lm, part.settings.training
    if not settings.examples:
        return {}
    require_installed()
    folder, device = local.fetched(settings.model), choose_device(training.device)
    plus = EditPlus(part.inputs, Encoder(part.inputs["encoder"]))
    if (total := len(plus.skeletons.pairs)) < _FEWEST:
        log.info(f"adapter: {total} exchanges are too few to fine-tune on")
        return {}
    held = int(np.clip(min(total, settings.examples) / 25, *_VALIDATION))
    rng, template = np.random.default_rng(training.seed), local.Template(folder)
    rows = rng.permutation(total)[: held + settings.examples].tolist()
    prompts, replies = zip(*_lessons(plus, rows, template, rng), strict=True)
    validation, lessons = (
        Lessons(prompts[s], replies[s]) for s in (slice(held), slice(held, None))
    )

    torch.manual_seed(training.seed)
    adapter = Adapter(local.network_in(folder, local.precision_on(device)).to(device))
    batch = int(np.clip(len(lessons) / _STEPS, *_BATCH))
    plan = replace(training, batch=batch, rate=_RATE, epochs=1, steps=0)
    resume = part.unfinished and part.unfinished / RESUME_FILE
    outcome = train(part.name, adapter, lessons, validation, plan, part.record, resume)
    adapter.save(part.folder, settings.model)
    after, before = map(math.exp, (outcome.best_loss, outcome.first_loss))
    return {"perplexity": after, "untrained_perplexity": before} | asdict(outcome)


def _lessons(
    plus: EditPlus, rows: list[int], template: local.Template, rng: np.random.Generator
) -> Iterator[tuple[list[int], list[int]]]:
    """Most have the prototypes that a reply would find, good and bad. Some have one of the paper's
    first: a reply that is like the true one, but not too closely."""
    skeletons, progress = plus.skeletons, Progress("prototypes found", len(rows))
    exchanges, talks = skeletons.exchanges, skeletons.exchanges.conversations
    talk_of = np.repeat(np.arange(len(talks)), [*map(len, talks)])

    def reply(row: int) -> str:
        return skeletons.get(int(skeletons.of_rows[row])).filled()

    for row in rows:
        so_far = range((talk := talks[talk_of[row]]).start, row + 1)
        turns, _ = exchanges.turns(so_far)
        found = (edit.row for edit in plus.edits(turns[:-1]))
        mined = islice(_alike(plus, row), int(rng.random() < _MINED))
        # Its own conversation will not be in the index when it is new.
        others = (
            each
            for each in chain(mined, found)
            if each not in talk or skeletons.counts[skeletons.of_rows[each]] > 1
        )
        examples = [Example(skeletons.context(each), reply(each)) for each in islice(others, SHOWN)]
        blanked = [
            text
            for each in so_far
            for text in (*[skeletons.context(each)] * (not exchanges.in_chat[each]), reply(each))
        ]
        said = template.tokenizer.encode(blanked[-1], add_special_tokens=False)
        yield template.ids(prompt(blanked[:-1], examples)), [*said, template.end][:_MOST_TOKENS]
        progress.advance(1)


def _alike(plus: EditPlus, row: int) -> Iterator[int]:
    skeletons, vectors = plus.skeletons, plus.choose.vectors
    own = int(skeletons.of_rows[row])
    some, products, _ = vectors.fits(vectors.take(vectors.of_skeletons[own]))
    ours = {*words_of(skeletons.get(own).filled())}
    for other in some[best(products, _SEARCHED)].tolist():
        theirs = {*words_of(skeletons.get(other).filled())}
        if _JACCARD[0] <= len(ours & theirs) / (len(ours | theirs) or 1) <= _JACCARD[1]:
            yield int(plus.choose.examples[other])
