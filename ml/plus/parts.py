"""How the parts of edit-plus are built."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from ml.data.corpus import SPLITS
from ml.models.joiner import Joiner
from ml.models.selector import Selector
from ml.parts import Facts, PartBuild
from ml.plus.confidence import Calibration
from ml.plus.openings import openings_of
from ml.plus.system import EditPlus
from ml.plus.vectors import build_vectors
from ml.retrieval.prototypes import Prototypes
from ml.runtime import Progress, UserError, log
from ml.runtime.devices import choose_device
from ml.settings import RetrievalSettings
from ml.training.examples import ContrastExamples, MatcherExamples
from ml.training.measures import recall
from ml.training.recipes import Training

_SURVEYED = 500_000  # responses, from which the selector learns what is usual
_FEWEST_JOINS, _JOINS_JUDGED = 10, 512
_MOST_JOINED = 2_000_000  # responses, from which the joiner learns
_MOST_CALIBRATED = 1000  # validation pairs
_OTHERS, _BEATEN = 1000, 0.9  # training responses, and the share that a good reply must beat


def selector(part: PartBuild) -> Facts:
    training = Training(part)
    examples, validation = training.pairs(ContrastExamples)
    network, outcome = training.fit(Selector, examples, validation)
    sample = training.encoded.responses.padded(np.arange(min(len(examples), _SURVEYED)))
    network.cpu().survey(torch.from_numpy(sample))
    network.save(part.folder)
    return recall(network, training.pairs(MatcherExamples)[1]) | asdict(outcome)


def joiner(part: PartBuild) -> Facts:
    training = Training(part)
    examples, validation = (_joins(training, split) for split in SPLITS[:2])
    if min(len(examples), len(validation)) < _FEWEST_JOINS:
        log.info("joiner: too few responses have an opening, so edit-plus will add none")
        torch.manual_seed(0)
        Joiner(len(training.encoded.vocabulary), part.settings.model).save(part.folder)
        return {}
    network, outcome = training.fit(Joiner, examples, validation)
    network.cpu().set_bar(next(validation.batches(_JOINS_JUDGED, np.random.default_rng(0))))
    network.save(part.folder)
    return {"bar": float(network.bar)} | asdict(outcome)


def _joins(training: Training, split: str) -> ContrastExamples:
    """Each opening of the split's responses, with what follows it."""
    joins = [
        (opening, rest)
        for response in training.part.corpus.tokens("response", split)[:_MOST_JOINED].to_pylist()
        for opening in openings_of(response)
        if (rest := response[len(opening) + 1 :])
    ]
    openings, rests = (training.encoded.vocabulary.encode([j[at] for j in joins]) for at in (0, 1))
    return ContrastExamples(openings, rests, range(len(joins)))


def vector_index(part: PartBuild) -> Facts:
    earlier = (part.earlier["prototypes"], part.earlier[part.name]) if part.earlier else None
    return {
        "pairs": build_vectors(part.inputs, part.folder, earlier, part.settings.training.device)
    }


@torch.inference_mode()
def are_good(plus: EditPlus, replies: Sequence[str], truths: Sequence[str]) -> np.ndarray:
    """Whether each tokenised reply is nearer in meaning to the true response than nine in ten
    training responses are."""
    others = plus.prototypes.pairs["response_tokens"][:_OTHERS].to_pylist()
    reply, truth, other = (
        plus.selector.centred(plus.selector.views(ids)).flatten(1)
        for ids in plus.encode([*replies], [*truths], others)
    )
    nearness = (reply * truth).sum(1, keepdim=True) + 1e-4  # a tie counts for the reply
    return ((nearness >= truth @ other.T).float().mean(1) >= _BEATEN).cpu().numpy()


def calibration(part: PartBuild) -> Facts:
    prototypes = Prototypes(part.inputs["prototypes"], RetrievalSettings())
    plus = EditPlus.load(part.inputs, prototypes, choose_device(part.settings.training.device))
    pairs = part.corpus.read(["context_tokens", "response_tokens"], "validation")[:_MOST_CALIBRATED]
    progress, answered = Progress("validation pairs answered", len(pairs)), []
    for context, truth in zip(*pairs.to_pydict().values(), strict=True):
        answered += [(best.tokens, truth, best.evidence) for best in plus.propose([context], 1)[:1]]
        progress.advance(1)
    if not answered:
        raise UserError(
            "No validation context shares a word with a training one. Add more conversations."
        )
    replies, truths, evidence = zip(*answered, strict=True)
    good = are_good(plus, replies, truths)
    Calibration.fit(np.array(evidence), good).save(part.folder)
    return {"contexts": len(good), "good": float(good.mean())}
