"""What the trained networks have learnt, measured on validation data."""

import math
from typing import cast

import numpy as np
import torch

from ml.models.editor import Editor, Quadruples
from ml.models.matcher import Matcher
from ml.models.network import Pairs
from ml.training.examples import EditorExamples, MatcherExamples
from ml.training.loop import validation_batches


@torch.no_grad()
def shuffled_perplexities(editor: Editor, validation: EditorExamples) -> dict[str, float]:
    """Perplexity when each example gets its neighbour's edit vector, or its neighbour's prototype.

    An editor that ignored either would keep its perplexity. Neighbours in a batch are of like
    length, so a wrong length explains none of the rise.
    """
    wrong_edit = wrong_prototype = tokens = 0.0
    for batch in validation_batches(editor, validation):
        *inputs, response = cast(Quadruples, batch)
        source = editor.edit(*inputs).source
        other = source.take(torch.arange(len(response), device=response.device).roll(1))
        loss = editor.decoder.loss(source._replace(steer=other.steer), response)
        wrong_edit, tokens = wrong_edit + float(loss.total.sum()), tokens + float(loss.units.sum())
        loss = editor.decoder.loss(other._replace(steer=source.steer), response)
        wrong_prototype += float(loss.total.sum())
    return {
        "perplexity_with_shuffled_edits": math.exp(wrong_edit / tokens),
        "perplexity_with_shuffled_prototypes": math.exp(wrong_prototype / tokens),
    }


@torch.no_grad()
def recall(matcher: Matcher, validation: MatcherExamples) -> dict[str, float]:
    """How often the true response is in the top 1, 2 and 5 of ten. A tie counts against it."""
    beaten_by: list[int] = []
    for batch in validation_batches(matcher, validation):
        logits = matcher.candidates(cast(Pairs, batch))
        beaten_by += (logits[:, 1:] >= logits[:, :1]).sum(1).tolist()
    return {f"recall_at_{k}": float(np.mean(np.array(beaten_by) < k)) for k in (1, 2, 5)}
