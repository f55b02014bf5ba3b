"""Batched beam search, for any decoder that can advance by a word."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from ml.data.vocabulary import END, PAD, START
from ml.models.decoder import Decoder, Source
from ml.models.softmax import Softmax

_NEVER = -torch.inf
_GROUP = 16  # scores
MARKS_IN_A_ROW = 3  # as in `! :)`


class Hypothesis(NamedTuple):
    score: float  # log probability / length ** length_penalty, the end token included
    ids: list[int]


class Bars(NamedTuple):
    """What may not come next."""

    always: Tensor  # [words]
    marks: Tensor  # [words]: the tokens that are not words
    needs_word: Tensor  # [rows, beams]
    repeats: Tensor  # [rows, beams, any]: ids, or PAD

    def take(self, rows: Tensor, beams: Tensor) -> Bars:
        return Bars(
            self.always, self.marks, self.needs_word[rows, beams], self.repeats[rows, beams]
        )

    def apply(self, scores: Tensor, start: int) -> Tensor:
        """Strike them from `scores` [..., n], which are of the ids from `start` on."""
        end = start + scores.shape[-1]
        scores.masked_fill_(self.always[start:end], _NEVER)
        if self.needs_word.any():
            scores[self.needs_word] = scores[self.needs_word].masked_fill_(
                self.marks[start:end], _NEVER
            )
        inside = (self.repeats >= start) & (self.repeats < end)
        places = torch.where(inside, self.repeats - start, 0)
        return scores.scatter_add_(-1, places, torch.where(inside, _NEVER, 0.0))


def repeats_after(ids: Tensor) -> Tensor:
    """The ids [..., length - 1] that would say a bigram of `ids` again, and PAD between them."""
    return torch.where(ids[..., :-1] == ids[..., -1:], ids[..., 1:], PAD)


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `scores.topk(k)` for [rows, n], but a place beyond the last scores -inf.

    The best lie in the `k` groups with the highest maxima, which are far cheaper to find.
    """
    rows, size = scores.shape
    groups = max(k, -(-size // _GROUP))
    grouped = pad(scores, (0, groups * _GROUP - size), value=_NEVER).view(rows, _GROUP, groups)
    chosen = grouped.amax(1).topk(k, sorted=False).indices
    best, among = grouped.gather(2, chosen[:, None].expand(-1, _GROUP, -1)).flatten(1).topk(k)
    return best, (among // k * groups + chosen.gather(1, among % k)).clamp(max=size - 1)


def best_continuations(
    softmax: Softmax, features: Tensor, totals: Tensor, width: int, bars: Bars
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The new total, beam and word [rows, width] of each row's best ways to go on, best first, and
    the total [rows, beams] of ending instead.

    No word of a tail is likelier than the tail, so most beams never need their tails.
    """
    head = softmax.head(features).log_softmax(2).add_(totals[:, :, None])
    ending, gates = head[:, :, END].clone(), head[:, :, softmax.common :].clone()
    bars.apply(head[:, :, : softmax.common], 0)
    head[:, :, softmax.common :] = _NEVER
    best, places = top(head.flatten(1), width)
    beam, word = places // head.shape[2], places % head.shape[2]
    for gate, tail, (start, _) in zip(gates.unbind(2), softmax.tails, softmax.spans, strict=True):
        rows, beams = (gate > best[:, -1:]).nonzero(as_tuple=True)
        scores, gate = tail(features[rows, beams]).log_softmax(1), gate[rows, beams]
        kept = (scores.amax(1) + gate > best[rows, -1]).nonzero()[:, 0]
        if not len(kept):
            continue
        at = rows[kept], beams[kept]
        scores, places = top(bars.take(*at).apply(scores[kept], start), width)
        offers = best.new_full((*totals.shape, width), _NEVER)
        words = torch.zeros_like(offers, dtype=torch.long)
        offers[at], words[at] = scores + gate[kept, None], places + start
        best, places = torch.cat([best, offers.flatten(1)], 1).topk(width)
        beam = torch.where(places < width, beam.gather(1, places % width), places // width - 1)
        word = torch.cat([word, words.flatten(1)], 1).gather(1, places)
    return best, beam, word.clamp(max=softmax.words - 1), ending


@torch.inference_mode()
def beam_search(
    decoder: Decoder,
    source: Source,
    width: int,
    max_tokens: int,
    length_penalty: float,
    never: Sequence[int] = (),
    marks: Sequence[int] = (),
) -> list[list[Hypothesis]]:
    """For each source, up to `width` distinct replies, best first.

    None holds UNK or an id of `never`, or says a bigram twice. `marks` are the ids that are not
    words: a reply holds a word, and no more than `MARKS_IN_A_ROW` marks together. These rules act
    before the best are chosen, so they cost no beam, and they change no reply's score.

    A source leaves the batch once `width` replies have ended and no open beam scores above the
    best of them. Its replies do not depend on the rest of the batch.
    """
    device, count = source.start.device, len(source.start)
    ended: list[list[Hypothesis]] = [[] for _ in range(count)]
    barred = torch.zeros(decoder.softmax.words, dtype=torch.bool, device=device)
    is_mark = torch.zeros_like(barred)
    barred[[*range(END + 1), *never]] = True
    is_mark[list(marks)] = True
    open_rows = list(range(count))
    states = source.start[:, None]  # [rows, beams, H]
    ids = torch.full((count, 1, 1), START, device=device)  # [rows, beams, length]
    totals = torch.zeros(count, 1, device=device)  # [rows, beams]

    for length in range(1, max_tokens + 2):
        features, states = decoder.step(source, ids[:, :, -1], states)
        marked = is_mark[ids[:, :, 1:]]
        wordless = marked.all(2)
        needs_word = marked[:, :, -MARKS_IN_A_ROW:].sum(2) == MARKS_IN_A_ROW
        if length == max_tokens:
            needs_word |= wordless
        bars = Bars(barred, is_mark, needs_word, repeats_after(ids))
        totals, beams, words, ending = best_continuations(
            decoder.softmax, features, totals, width, bars
        )
        penalty = length**length_penalty

        if length > 1:  # a beam ends if that is as likely as a continuation that is kept
            ends = (ending > _NEVER) & ~wordless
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
