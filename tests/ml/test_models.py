import pytest
import torch
from torch import nn

from ml.data.vocabulary import END, START
from ml.models.cvae import gaussian_kl
from ml.models.editor import Editor, Quadruples, difference
from ml.models.layers import Encoder
from ml.models.matcher import Matcher
from ml.models.network import Pairs
from ml.models.softmax import Softmax
from ml.settings import ModelSettings

SIZES = ModelSettings(embedding=16, hidden=18)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_insertions_are_a_set_taken_before_unk():
    context, other = torch.tensor([[5, 900, 6, 6, 901, 0]]), torch.tensor([[5, 901, 902]])
    assert difference(context, other).tolist() == [[False, True, True, False, False, False]]


def test_equal_contexts_pool_to_zeros_with_finite_gradients():
    editor, context = Editor(20, SIZES), torch.tensor([[5, 6, 7]])
    edit = editor.edit(context, context, torch.tensor([[8, 9]]))
    assert not edit.inserted.any()
    assert not edit.deleted.any()
    torch.testing.assert_close(edit.source.steer[0], editor.edit_vector.bias.tanh())
    editor(Quadruples(context, context, torch.tensor([[8, 9]]), torch.tensor([[8, 4]])))[
        0
    ].backward()
    assert all(parameter.grad.isfinite().all() for parameter in editor.parameters())


@pytest.mark.parametrize("inserts", [True, False])
@pytest.mark.parametrize("deletes", [True, False])
def test_a_saved_ablation_is_blind_to_just_the_words_that_it_lacks(inserts, deletes, tmp_path):
    Editor(20, SIZES, inserts, deletes).save(tmp_path)
    contexts = torch.tensor([[[5, 6], [5, 8], [5, 6]], [[5, 7], [5, 7], [5, 9]]])
    z = Editor.load(tmp_path).edit(*contexts, torch.full((3, 1), 4)).source.steer
    assert [not torch.allclose(z[0], other) for other in z[1:]] == [inserts, deletes]


def test_the_kl_divergence_equals_torchs():
    gaussians = torch.randn(2, 5, 8)
    normals = (torch.distributions.Normal(g[:, :4], (g[:, 4:] / 2).exp()) for g in gaussians)
    expected = torch.distributions.kl_divergence(*normals).sum(1)
    torch.testing.assert_close(gaussian_kl(*gaussians), expected)


def test_the_encoder_equals_torchs_packed_bidirectional_gru():
    encoder, reference = Encoder(4, 6), nn.GRU(4, 3, batch_first=True, bidirectional=True)
    backwards = {f"{name}_reverse": value for name, value in encoder.backwards.state_dict().items()}
    reference.load_state_dict(encoder.forwards.state_dict() | backwards)
    ids, embedded = torch.tensor([[5, 6, 7, 8], [5, 6, 0, 0]]), torch.randn(2, 4, 4)
    packed, last = reference(nn.utils.rnn.pack_padded_sequence(embedded, [4, 2], batch_first=True))
    states, ours = encoder(ids, embedded)
    torch.testing.assert_close(
        states[ids > 0], nn.utils.rnn.pad_packed_sequence(packed, True)[0][ids > 0]
    )
    torch.testing.assert_close(ours, torch.cat(list(last), 1))


@pytest.mark.parametrize("kind", ["adaptive", "full"])
@pytest.mark.parametrize("words", [10, 601, 4000])
def test_the_softmax_sums_to_one_and_agrees_with_its_loss(kind, words):
    softmax = Softmax(16, words, ModelSettings(softmax=kind))
    features, targets = torch.randn(50, 16), torch.linspace(0, words - 1, 50).long()
    torch.testing.assert_close(softmax(features).exp().sum(1), torch.ones(50))
    expected = -softmax(features)[range(50), targets]
    torch.testing.assert_close(softmax.loss(features, targets), expected)


def test_decoding_word_by_word_gives_the_training_loss():
    editor = Editor(20, SIZES)
    batch = Quadruples(*map(torch.tensor, ([[5, 6]], [[5, 7]], [[8, 9, 0]], [[8, 10, 0, 0]])))
    source = editor.edit(*batch[:3]).source
    total, states = 0, source.start[:, None]
    for previous, word in (START, 8), (8, 10), (10, END):
        features, states = editor.decoder.step(source, torch.tensor([[previous]]), states)
        total -= editor.decoder.softmax(features)[0, 0, word]
    loss = editor(batch)
    assert loss.units == 3
    torch.testing.assert_close(loss.total[0], total)


def test_the_matcher_starts_as_a_dot_product_against_nine_other_responses():
    matcher, batch = Matcher(30, SIZES), Pairs(*torch.randint(4, 30, (2, 12, 5)))
    products = matcher.encode(batch.context) @ matcher.encode(batch.response).T + matcher.bias
    torch.testing.assert_close(matcher.candidates(batch)[5], products[5].roll(-5)[:10])
