import itertools
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ml
from ml.data.vocabulary import END, PAD, UNK
from ml.models.beam import MARKS_IN_A_ROW, Bars, beam_search, best_continuations
from ml.models.editor import Editor
from ml.models.softmax import Softmax
from ml.settings import ModelSettings
from ml.text.tokens import is_word, tokenize
from tests.stored.make import unpack


def editor_of(words):
    torch.manual_seed(0)
    editor = Editor(END + 1 + words, ModelSettings(embedding=16, hidden=16)).requires_grad_(False)
    editor.decoder.softmax.head.weight *= 8  # an untrained one is too even to rank anything
    return editor


def source_of(editor, *contexts):
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, contexts)), batch_first=True)
    return editor.edit(ids, torch.full((len(ids), 1), 5), ids).source


def is_allowed(tokens, marks):
    bigrams, kinds = [*itertools.pairwise(tokens)], "".join(".w"[t not in marks] for t in tokens)
    repeats = len(set(bigrams)) < len(bigrams)
    return not repeats and "w" in kinds and "." * (MARKS_IN_A_ROW + 1) not in kinds


@given(st.integers(1, 5), st.sampled_from([6, 90, 601, 700, 3001, 4000]), st.integers(1, 200))
@torch.no_grad()
def test_skipping_tails_and_groups_finds_the_exact_top(beams, words, width):
    torch.manual_seed(width)
    softmax = Softmax(16, words, ModelSettings())
    softmax.head.bias[softmax.common :] += 5  # so that the tails often win
    features, totals = 6 * torch.randn(3, beams, 16), torch.randn(3, beams)
    every = totals[:, :, None] + softmax(features)
    barred, marks = torch.rand(2, words) < 0.3
    barred[PAD] = True
    repeats = every.topk(4).indices * (torch.rand(3, beams, 4) < 0.7)  # those that would have won
    bars = Bars(barred, marks, torch.rand(3, beams) < 0.5, repeats)
    best, beam, word, ending = best_continuations(softmax, features, totals, width, bars)
    torch.testing.assert_close(ending, every[:, :, END])
    every[barred | marks & bars.needs_word[:, :, None]] = -torch.inf
    every.scatter_(2, repeats, -torch.inf)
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
@pytest.mark.parametrize("marks", [(), (4,), (4, 6)])
def test_a_wide_beam_ranks_every_allowed_sentence_exactly(penalty, marks):
    editor = editor_of(3)
    source = source_of(editor, [4, 6])
    every = (ids for n in range(1, 6) for ids in itertools.product((4, 5, 6), repeat=n))
    sentences = [ids for ids in every if is_allowed(ids, marks)]
    scores = {
        ids: -float(editor.decoder.loss(source, torch.tensor([ids]))[0]) / (len(ids) + 1) ** penalty
        for ids in sentences
    }
    (found,) = beam_search(editor.decoder, source, 400, 5, penalty, marks=marks)
    assert {tuple(reply.ids): reply.score for reply in found} == pytest.approx(scores, abs=1e-4)
    assert tuple(found[0].ids) == max(scores, key=scores.get)


@pytest.mark.parametrize("limit", [1, 2, 12])
@pytest.mark.parametrize("width", [1, 5])
def test_a_writer_that_likes_only_marks_loses_no_beam_to_the_rules(width, limit):
    editor, marks = editor_of(12), [4, 5, 6]
    editor.decoder.softmax.head.bias[marks] = 30
    (found,) = beam_search(editor.decoder, source_of(editor, [4, 6]), width, limit, 1.0, (), marks)
    assert len(found) == width
    assert all(is_allowed(reply.ids, marks) for reply in found)


def test_with_only_marks_to_say_there_is_no_reply():
    editor = editor_of(3)
    assert beam_search(editor.decoder, source_of(editor, [4]), 4, 5, 1.0, [5], [4, 6]) == [[]]


@pytest.mark.parametrize("liked", [".", "owls"])
def test_every_system_that_writes_keeps_the_rules(tmp_path, liked):
    responder = ml.Responder.load(unpack("model-2", tmp_path), "cpu", seed=0)
    parts = responder.model.parts
    ids = parts["vocabulary"].vocabulary.ids
    for writer in "editor", "s2sa", "cvae":
        parts[writer].decoder.softmax.head.bias.data[ids[liked]] = 30
    marks = [token for token in ids if not is_word(token)]
    for system in "s2sa", "s2sa-mmi", "cvae", "edit-default", "edit-1-rerank", "edit-n-rerank":
        context = " ".join(tokenize("Who sells owls?"))
        with torch.inference_mode():
            (drafts,) = responder.answerers[system].drafts([context], 1)
        assert liked in drafts[0].tokens.split()
        assert all(is_allowed(each.tokens.split(), marks) for each in drafts), system


@pytest.mark.parametrize("width", [1, 4])
def test_a_reply_does_not_depend_on_its_batch(width):
    editor, contexts = editor_of(40), [[7, 9], list(range(6, 36)), [30], [12, 8, 8, 20]]
    editor.decoder.softmax.head.bias[END] = 3  # so that rows end at different steps
    editor.decoder.softmax.head.bias[marks := list(range(4, 24))] += 2
    search = partial(beam_search, width=width, max_tokens=12, length_penalty=1.0, marks=marks)
    together = search(editor.decoder, source_of(editor, *contexts))
    for context, batched in zip(contexts, together, strict=True):
        (alone,) = search(editor.decoder, source_of(editor, context))
        assert [reply.ids for reply in alone] == [reply.ids for reply in batched]
