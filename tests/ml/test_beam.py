import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ml.data.vocabulary import END, UNK
from ml.models.beam import beam_search, best_continuations
from ml.models.editor import Editor
from ml.models.softmax import Softmax
from ml.settings import ModelSettings


def editor_of(words):
    torch.manual_seed(0)
    editor = Editor(END + 1 + words, ModelSettings(embedding=16, hidden=16)).requires_grad_(False)
    editor.decoder.softmax.head.weight *= 8  # an untrained one is too even to rank anything
    return editor


def source_of(editor, *contexts):
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, contexts)), batch_first=True)
    return editor.edit(ids, torch.full((len(ids), 1), 5), ids).source


@given(st.integers(1, 5), st.sampled_from([6, 90, 601, 700, 3001, 4000]), st.integers(1, 200))
@torch.no_grad()
def test_skipping_tails_and_groups_finds_the_exact_top(beams, words, width):
    torch.manual_seed(width)
    softmax = Softmax(16, words, ModelSettings())
    softmax.head.bias[softmax.common :] += 5  # so that the tails often win
    features, totals = 6 * torch.randn(3, beams, 16), torch.randn(3, beams)
    barred = torch.rand(words) < 0.3
    best, beam, word, ending = best_continuations(softmax, features, totals, width, barred)
    every = totals[:, :, None] + softmax(features)
    torch.testing.assert_close(ending, every[:, :, END])
    every[:, :, barred] = -torch.inf
    expected = every.flatten(1).sort(descending=True).values[:, :width]
    torch.testing.assert_close(best[:, : expected.shape[1]], expected)
    alive = best > -torch.inf
    assert alive.sum() == (expected > -torch.inf).sum()
    torch.testing.assert_close(best[alive], every[[[0], [1], [2]], beam, word][alive])


@pytest.mark.parametrize("end_bias", [50, -50])
def test_a_beam_wider_than_the_vocabulary(end_bias):
    editor = editor_of(8)
    editor.decoder.softmax.head.bias[END] = end_bias
    editor.decoder.softmax.head.bias[UNK] = 20
    (found,) = beam_search(editor.decoder, source_of(editor, [4, 6]), 200, 5, 1.0)
    assert len({tuple(reply.ids) for reply in found}) == len(found) == 200
    assert all(reply.ids and min(reply.ids) > END and reply.score > -torch.inf for reply in found)
    if end_bias < 0:  # cut off at the limit, with the last word kept
        assert max(len(reply.ids) for reply in found) == 5


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_ranks_every_sentence_exactly(penalty):
    editor = editor_of(3)
    source = source_of(editor, [4, 6])
    sentences = [ids for n in (1, 2, 3) for ids in itertools.product((4, 5, 6), repeat=n)]
    scores = {
        ids: -float(editor.decoder.loss(source, torch.tensor([ids]))[0]) / (len(ids) + 1) ** penalty
        for ids in sentences
    }
    (found,) = beam_search(editor.decoder, source, 100, 3, penalty)
    assert {tuple(reply.ids): reply.score for reply in found} == pytest.approx(scores, abs=1e-4)
    assert tuple(found[0].ids) == max(scores, key=scores.get)


@pytest.mark.parametrize("width", [1, 4])
def test_a_reply_does_not_depend_on_its_batch(width):
    editor, contexts = editor_of(40), [[7, 9], list(range(6, 36)), [30], [12, 8, 8, 20]]
    editor.decoder.softmax.head.bias[END] = 3  # so that rows end at different steps
    together = beam_search(editor.decoder, source_of(editor, *contexts), width, 12, 1.0)
    for context, batched in zip(contexts, together, strict=True):
        (alone,) = beam_search(editor.decoder, source_of(editor, context), width, 12, 1.0)
        assert [reply.ids for reply in alone] == [reply.ids for reply in batched]
