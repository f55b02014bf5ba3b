"""The baselines are trained on a corpus where each context has two replies, or three."""

from dataclasses import replace

import pytest
import torch

from ml.manifest import Manifest
from ml.models.network import Pairs
from ml.responder import Responder
from ml.settings import (
    DecodingSettings,
    MethodSettings,
    ModelSettings,
    TrainingSettings,
)
from tests import made_up

THINGS = made_up.THINGS.split()[:6]
BLAND = "I do not know."
PAIRS = [
    *((f"Tell me of {thing}.", BLAND) for thing in THINGS * 3),
    *((f"Tell me of {thing}.", f"We adore {thing} here.") for thing in THINGS * 2),
    *[("Shall we go?", "Yes, right away!"), ("Shall we go?", "Not until spring.")] * 8,
]
DECODING = DecodingSettings(beam=3, mmi_beam=10)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baselines")
    corpus = made_up.write_corpus(folder / "corpus", train=PAIRS * 10, validation=PAIRS * 3)
    training, curves = TrainingSettings(batch=64, rate=0.005, epochs=60), []
    parts, measures = made_up.build_parts(
        corpus,
        folder,
        ("prototypes", "vocabulary", "s2sa", "reverse", "cvae"),
        MethodSettings(model=ModelSettings(32, 32), training=training),
        record=lambda points, _: curves.append(points),
    )
    return parts, measures, curves


def responder(trained, seed=0, **decoding):
    return Responder(trained[0], Manifest(replace(DECODING, **decoding)), seed=seed)


def test_mutual_information_prefers_the_reply_that_gives_its_context_away(trained):
    answer = responder(trained).reply
    assert answer("Tell me of jazz.", "s2sa").reply == BLAND
    assert answer("Tell me of jazz.", "s2sa-mmi").reply == "We adore jazz here."
    assert responder(trained, mmi_weight=0).reply("Tell me of jazz.", "s2sa-mmi").reply == BLAND


@pytest.mark.parametrize("penalty", [0, 1])
def test_the_mmi_score_is_half_of_each_mean_log_probability(trained, penalty):
    answerer = responder(trained, length_penalty=penalty)
    reply, proposer = (
        answerer.reply("tell me of jazz .", "s2sa-mmi"),
        answerer.answerers["s2sa-mmi"],
    )
    sides = proposer.encode(["tell me of jazz ."], ["we adore jazz here ."])
    with torch.no_grad():
        losses = (
            answerer.model.parts["s2sa"](Pairs(*sides)),
            answerer.model.parts["reverse"](Pairs(*sides[::-1])),
        )
    assert reply.score == pytest.approx(
        -sum(float(each.total) / 6 for each in losses) / 2, abs=1e-3
    )


def test_the_cvae_samples_both_replies_and_its_kl_does_not_collapse(trained):
    replies = [
        reply.reply for (reply,) in responder(trained).answer(["Shall we go?"] * 100, "cvae")
    ]
    assert min(replies.count("Yes, right away!"), replies.count("Not until spring.")) >= 20
    logged = [points["validation_kl"] for points in trained[2] if "validation_kl" in points]
    assert min(logged[-1], trained[1]["cvae"]["kl"]) > 0.3  # a choice of two is worth 0.69
    assert any("training_kl" in points for points in trained[2])


@pytest.mark.parametrize("system", ["s2sa", "s2sa-mmi", "cvae"])
def test_a_seeded_reply_does_not_depend_on_its_batch(trained, system):
    contexts = ["Shall we go?", "", "tell me of rice " * 8, "Shall we go?"]
    answer = responder(trained).reply
    alone = [answer(context, system) for context in contexts]
    together = [reply for (reply,) in responder(trained).answer(contexts, system)]
    assert [reply.reply for reply in alone] == [reply.reply for reply in together]
    assert [(reply.fallback, reply.prototype) for reply in alone[:2]] == [
        (False, None),
        (True, None),
    ]
