"""Batched beam search, for any decoder that can advance by a word."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ml.models.decoder import Decoder, Source
from ml.vocabulary import END, START

_NEVER = -torch.inf
_BLOCK = 64  # words


class Hypothesis(NamedTuple):
    score: float  # log probability / length ** length_penalty, the end token included
    ids: list[int]


def best_continuations(
    totals: Tensor, log_probabilities: Tensor, width: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The new total, beam and word [rows, width] of each row's best ways to go on, best first.

    They lie in the `width` blocks of words with the highest maxima, and a maximum is far cheaper to
    find than a top k.
    """
    rows, beams, words = log_probabilities.shape
    blocks = pad(log_probabilities, (0, -words % _BLOCK), value=_NEVER).view(
        rows, beams, -1, _BLOCK
    )
    maxima = (blocks.amax(3) + totals[:, :, None]).flatten(1)
    chosen = maxima.topk(min(width, maxima.shape[1]), sorted=False).indices
    beam, block = chosen // blocks.shape[2], chosen % blocks.shape[2]
    row = torch.arange(rows, device=totals.device)[:, None]
    candidates = (blocks[row, beam, block] + totals[row, beam, None]).flatten(1)
    best, places = candidates.topk(min(width, beams * words))
    which = places // _BLOCK
    # Padding is chosen only when nothing else is left, and then its beam is dead.
    word = (block[row, which] * _BLOCK + places % _BLOCK).clamp(max=words - 1)
    return best, beam[row, which], word


@torch.inference_mode()
def beam_search(
    decoder: Decoder, source: Source, width: int, max_tokens: int, length_penalty: float
) -> list[list[Hypothesis]]:
    """For each source, up to `width` distinct replies, best first. None is empty or holds UNK.

    A source leaves the batch once `width` replies have ended and no open beam scores above the
    best of them. Its replies do not depend on the rest of the batch.
    """
    device, count = source.start.device, len(source.start)
    ended: list[list[Hypothesis]] = [[] for _ in range(count)]
    open_rows = list(range(count))
    states = source.start[:, None]  # [rows, beams, H]
    ids = torch.full((count, 1, 1), START, device=device)  # [rows, beams, length]
    totals = torch.zeros(count, 1, device=device)  # [rows, beams]

    for length in range(1, max_tokens + 2):
        log_probabilities, states = decoder.step(source, ids[:, :, -1], states)
        ending = totals + log_probabilities[:, :, END]
        log_probabilities[:, :, : END + 1] = _NEVER  # the special tokens
        totals, beams, words = best_continuations(totals, log_probabilities, width)
        penalty = length**length_penalty

        if length > 1:  # a beam ends if that is as likely as a continuation that is kept
            ends = ending > _NEVER
            if length <= max_tokens:
                ends &= ending >= totals[:, -1:]
            scores, replies = (ending[ends] / penalty).tolist(), ids[ends][:, 1:].tolist()
            for row, score, reply in zip(
                ends.nonzero()[:, 0].tolist(), scores, replies, strict=True
            ):
                ended[open_rows[row]].append(Hypothesis(score, reply))

        leaders = (totals[:, 0] / penalty).tolist()
        going = [
            place
            for place, row in enumerate(open_rows)
            if len(ended[row]) < width or leaders[place] > max(ended[row]).score
        ]
        if not going:
            break
        rows = torch.tensor(going, device=device)
        if len(going) < len(open_rows):
            source, open_rows = source.take(rows), [open_rows[place] for place in going]
        parents, next_ids = (rows[:, None], beams[rows]), words[rows, :, None]
        ids, states, totals = torch.cat([ids[parents], next_ids], 2), states[parents], totals[rows]

    return [sorted(replies, reverse=True)[:width] for replies in ended]
