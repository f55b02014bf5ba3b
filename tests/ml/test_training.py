import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from ml.data.encoded import EncodedCorpus
from ml.models.cvae import CVAE
from ml.models.matcher import Matcher
from ml.models.network import Loss, Network, Pairs
from ml.models.seq2seq import Seq2Seq
from ml.runtime import UserError
from ml.runtime.devices import choose_device
from ml.settings import ModelSettings, TrainingSettings
from ml.training.checkpoint import Position
from ml.training.examples import EditorExamples, MatcherExamples, PairExamples, buckets
from ml.training.loop import train
from ml.training.measures import recall
from ml.training.steps import GraphedSteps, Steps
from tests import made_up


@pytest.fixture
def encoded(tmp_path):
    pairs = [(f"ask{number}", f"say{number} " * (1 + number % 3)) for number in range(12)]
    return EncodedCorpus.build(made_up.write_corpus(tmp_path / "c", train=pairs), 100, tmp_path)


class Drift(Network):
    """Training pulls its one weight to 10; validation wants it at 2.5."""

    def __init__(self):
        super().__init__(0, ModelSettings())
        self.weight = nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        distance = (self.weight[None] - (10 if self.training else 2.5)).abs()
        return Loss(distance, torch.ones_like(distance))


class OneBatch:
    def __len__(self):
        return 1

    def batches(self, size, rng):
        yield Pairs(torch.zeros(1, 1), torch.zeros(1, 1))


def drift(**settings):
    network, curves = Drift(), []
    chosen = TrainingSettings(**{"rate": 1, "epochs": 0} | settings)
    outcome = train(
        "drift", network, OneBatch(), OneBatch(), chosen, lambda points, _: curves.append(points)
    )
    return network.weight.item(), outcome, curves


def test_only_successive_rises_count_and_the_first_epoch_is_never_one():
    losses = [1, 5, 4, 4.5, 4.2, 4.3, float("nan")]
    assert [Position(None, 1, losses[:end]).rises for end in range(2, 8)] == [0, 0, 1, 0, 1, 2]


@pytest.mark.parametrize("broken_at", [2, 4, 8, 9])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(
    encoded, tmp_path, monkeypatch, broken_at
):
    monkeypatch.setattr("ml.training.checkpoint._SECONDS", 0)
    monkeypatch.setattr("ml.training.checkpoint._SHARE", 1e9)
    monkeypatch.setattr("ml.training.loop._RECORD_EVERY", 1)
    examples = PairExamples(encoded.contexts, encoded.responses, range(12))

    def run(file, stop=None):
        def record(_, step):
            steps.append(step)
            if step == stop:
                raise KeyboardInterrupt

        torch.manual_seed(0)  # the CVAE draws noise, and anneals
        network, steps = CVAE(len(encoded.vocabulary), ModelSettings(8, 8)), []
        settings = TrainingSettings(batch=4, rate=0.01, device="cpu")
        outcome = train("cvae", network, examples, examples, settings, record, file)
        return network.state_dict(), outcome.losses, steps[0]

    unbroken = run(None)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "checkpoint", broken_at)
    weights, losses, first_step = run(tmp_path / "checkpoint")
    assert (losses, first_step) == (unbroken[1], broken_at)
    torch.testing.assert_close(weights, unbroken[0], rtol=0, atol=0)


def test_training_follows_the_schedule_and_keeps_the_best_weights():
    weight, outcome, curves = drift(rate=0.8)  # Adam moves by the rate: .8 1.6 2.4 3.2 3.6
    assert [points["validation_loss"] for points in curves] == pytest.approx(
        [2.5, 1.7, 0.9, 0.1, 0.7, 1.1], abs=1e-4
    )
    assert (weight, outcome.stopped_by) == (pytest.approx(2.4, abs=1e-4), "the stopping rule")


@pytest.mark.parametrize(
    ("limit", "steps", "reason"),
    [
        ({"epochs": 2}, 2, "epoch limit"),
        ({"steps": 3}, 3, "step limit"),
        ({"minutes": 1e-9}, 1, "time budget"),
    ],
)
def test_limits(limit, steps, reason):
    _, outcome, _ = drift(rate=0.01, **limit)
    assert (outcome.steps, outcome.stopped_by) == (steps, f"the {reason}")


@given(st.lists(st.integers(1, 30), min_size=1), st.integers(2, 16))
def test_buckets_hold_every_example_once_among_its_like(lengths, size):
    lengths = np.array(lengths)
    batches = buckets(lengths, size, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert sum(np.ptp(lengths[batch]) for batch in batches) <= np.ptp(lengths)
    assert all(min(2, len(lengths)) <= len(batch) <= 1.5 * size for batch in batches)


def test_each_pair_comes_once_an_epoch_with_a_fresh_prototype(encoded):
    quadruples = pa.table({"row": [0, 1, 0, 0, 9], "prototype_row": [3, 2, 4, 5, 6]})
    examples, rng, drawn = (
        EditorExamples.of(encoded, quadruples, range(5)),
        np.random.default_rng(0),
        set(),
    )
    for _ in range(30):
        (batch,) = examples.batches(8, rng)
        words = [[encoded.vocabulary.tokens[id_] for id_ in side[:, 0]] for side in batch]
        assert sorted(words[3]) == ["say0", "say1"]
        drawn |= set(zip(*words, strict=True))
    pairs = (0, 3), (0, 4), (0, 5), (1, 2)
    assert drawn == {(f"ask{a}", f"ask{b}", f"say{b}", f"say{a}") for a, b in pairs}


def test_ties_count_against_the_true_response(encoded):
    matcher = Matcher(len(encoded.vocabulary), ModelSettings(embedding=8, hidden=8))
    nn.init.zeros_(matcher.m)
    assert set(
        recall(matcher, MatcherExamples(encoded.contexts, encoded.responses, range(12))).values()
    ) == {0}


def test_contexts_and_responses_that_share_no_word_have_no_unk(encoded):
    tokens = encoded.vocabulary.tokens
    assert [tokens[id_] for id_ in (*encoded.contexts[4], *encoded.responses[4])] == [
        "ask4",
        "say4",
        "say4",
    ]
    assert max(encoded.contexts.values.max(), encoded.responses.values.max()) < len(tokens)


def test_steps_in_bfloat16_and_as_graphs_learn_as_plain_ones_do(encoded):
    examples, losses = PairExamples(encoded.contexts, encoded.responses, range(12)), []
    fastest = (GraphedSteps, "cuda") if torch.cuda.is_available() else (Steps, "cpu")
    for (kind, device), plain in ((Steps, "cpu"), True), (fastest, False):
        torch.manual_seed(0)
        network = Seq2Seq(len(encoded.vocabulary), ModelSettings(embedding=16, hidden=16))
        steps, rng = kind(network, torch.device(device)), np.random.default_rng(0)
        steps.mixed = not plain  # emulated, where the hardware lacks it
        for rate in (0.02,) * 10 + (0.002,) * 10:
            steps.rate.fill_(rate)
            for batch in examples.batches(4, rng):
                steps.take(batch)
            losses.append(steps.tally.take("training")["training_loss"])
    assert losses[20:] == pytest.approx(losses[:20], abs=0.05)
    assert losses[20:] != losses[:20]
    assert losses[-1] < losses[0] / 2


def test_a_device_that_is_not_there_is_named():
    absent = "mps" if not torch.backends.mps.is_available() else "cuda"
    with pytest.raises(UserError, match=f"no {absent} device"):
        choose_device(absent)
