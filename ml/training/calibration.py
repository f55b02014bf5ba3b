"""Confidences, fitted to how edit-plus does on validation pairs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from ml.corpus import Corpus
from ml.devices import choose_device
from ml.errors import UserError
from ml.phrases import Phrases
from ml.plus.confidence import Calibration
from ml.plus.system import EditPlus
from ml.progress import Progress
from ml.retrieval.prototypes import Prototypes
from ml.settings import RetrievalSettings

MOST_PAIRS = 1000
_OTHERS, _BEATEN = 1000, 0.9  # training responses, and the share that a good reply must beat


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


def calibrate(
    parts: Mapping[str, Path], corpus: Corpus, folder: Path, most: int, device: str
) -> dict[str, float]:
    prototypes = Prototypes(parts["prototypes"], RetrievalSettings())
    prototypes.withheld = Phrases()  # these replies are never shown, and training needs no `regex`
    plus = EditPlus.load(parts, prototypes, choose_device(device))
    pairs = corpus.read(["context_tokens", "response_tokens"], "validation")
    pairs = pairs[: min(most, MOST_PAIRS)]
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
    Calibration.fit(np.array(evidence), good).save(folder)
    return {"contexts": len(good), "good": float(good.mean())}
