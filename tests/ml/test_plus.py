"""edit-plus, on a made-up corpus whose replies have an opening and repeat the message's name."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ml.models.joiner import Joiner
from ml.plus.names import Names
from ml.plus.openings import openings_of, opens_briefly
from ml.plus.plan import Plan

import ml
from ml.data.corpus import PAIR_COLUMNS
from ml.data.vocabulary import SPECIALS, Vocabulary
from ml.manifest import Manifest, write_manifest
from ml.model_folder import derive_model_folder, read_model_folder
from ml.models.network import Pairs
from ml.plus.confidence import Calibration
from ml.plus.vectors import Vectors, build_vectors
from ml.retrieval.prototypes import Prototype, build_prototypes
from ml.settings import (
    DecodingSettings,
    MethodSettings,
    ModelSettings,
    RetrievalSettings,
    TrainingSettings,
)
from ml.text.phrases import Phrases
from ml.text.tokens import TOKENIZER
from tests import made_up

PLACES, THINGS = made_up.PLACES.split(), made_up.THINGS.split()
FRAMES = [
    ("I love {place} for its {thing}.", "Me too! They say {place} is lovely."),
    ("Is there {thing} in {place}?", "Sorry, no. Try the market for {thing}."),
    ("We lost our {thing} at {place}.", "Oh dear, ask the police."),
    ("Tell me more of {thing} and {place}.", "What about {thing}?"),
]
PAIRS = [
    tuple(side.format(thing=thing, place=place) for side in frame)
    for frame, thing, place in itertools.product(FRAMES, THINGS, PLACES)
]
np.random.default_rng(0).shuffle(PAIRS)
MASKED = "Who do I write to about my tea?", "Write to <email>."


def corpus_of(folder, train):
    return made_up.write_corpus(folder / "corpus.parquet", train=train, validation=PAIRS[:80])


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plus")
    names = "prototypes", "vocabulary", "selector", "joiner", "vector_index", "calibration"
    training = TrainingSettings(batch=8, rate=0.005, epochs=20)
    settings = MethodSettings(model=ModelSettings(32, 32), training=training)
    return made_up.build_parts(corpus_of(folder, [*PAIRS[80:], MASKED]), folder, names, settings)[0]


@pytest.fixture
def responder(parts):
    return ml.Responder(parts, Manifest(DecodingSettings()))


def test_it_is_the_default_and_answers_unseen_pairs(responder):
    replies = [reply for (reply,) in responder.answer([context for context, _ in PAIRS[:40]])]
    assert {reply.system for reply in replies} == {"edit-plus"}
    right = [true in reply.reply for reply, (_, true) in zip(replies, PAIRS, strict=False)]
    assert np.mean(right) >= 0.9


def test_a_name_that_it_never_saw_is_copied_with_its_case(responder):
    reply = responder.reply("I love McZorblax for its tea.")
    assert reply.reply == "Me too! They say McZorblax is lovely."
    old = reply.prototype["context"].split()[2].lower()
    assert (reply.inserted, reply.deleted) == ({"mczorblax": 1.0}, {old: 1.0})
    responder.answerers["edit-plus"].plus.plan = replace(Plan(), edited=0)
    assert "Zorblax" not in responder.reply("I love McZorblax for its tea.").reply


def test_a_blocked_name_is_not_copied(parts):
    (blocked := Phrases()).add_phrase("zorblax")
    responder = ml.Responder(parts, Manifest(DecodingSettings()), withheld=blocked)
    replies = responder.suggest("I love Zorblax for its tea.", 20)
    assert not any("zorblax" in reply.reply.lower() or reply.fallback for reply in replies)


def test_a_masked_response_is_never_offered(responder):
    replies = responder.suggest(MASKED[0], 500)
    assert len(replies) > 10
    assert not any("email" in reply.reply for reply in replies)


def test_an_opening_goes_only_before_a_prototype_with_none(responder):
    responder.answerers["edit-plus"].plus.plan = replace(Plan(), checked=False, edited=100)
    replies = responder.suggest("Tell me more of tea and Oslo, we lost our tea.", 500)
    opened = [reply for reply in replies if reply.inserted and not reply.deleted]
    assert opened
    for reply in opened:
        assert reply.prototype["response"].startswith("What about")
        assert reply.reply.lower().endswith(" " + reply.prototype["response"].lower())


def test_the_joiner_passes_what_follows_and_not_a_second_opening(responder):
    joiner, encode = (
        responder.answerers["edit-plus"].plus.editing.joiner,
        responder.answerers["edit-plus"].plus.encode,
    )
    openings = ["oh dear ,", "me too !"]
    rests = ["ask the police .", "they say oslo is lovely .", *openings]
    ids = encode(openings, rests)
    cosines = joiner.encode(ids[0], "context") @ joiner.encode(ids[1], "response").T
    assert cosines.argmax(1).tolist() == [0, 1]
    assert not joiner.passes(*ids)[:, 2:].any()


def test_a_joiner_passes_nothing_until_its_bar_is_set_and_then_half():
    torch.manual_seed(0)
    joiner, joins = (
        Joiner(50, ModelSettings(8, 8)).eval(),
        Pairs(*torch.randint(4, 50, (2, 100, 5))),
    )
    assert not joiner.passes(*joins).any()
    joiner.set_bar(joins)
    assert joiner.passes(*joins).diagonal().sum() == 50


def test_the_history_gives_the_topic(responder):
    def on_topic(histories):
        answers = responder.answer(["Is there any in Lima?"] * len(THINGS), histories=histories)
        return np.mean([t in reply.reply for t, (reply,) in zip(THINGS, answers, strict=True)])

    assert on_topic(None) < 0.1
    assert on_topic([["", f"Tell me more of {thing}."] for thing in THINGS]) > 0.5
    with pytest.raises(TypeError, match="list of turns"):
        responder.reply("Tell me more.", history="kites")


def test_it_abstains_under_the_least_confidence(responder):
    sure = responder.reply(PAIRS[0][0])
    assert responder.reply(PAIRS[0][0], min_confidence=sure.confidence) == sure
    unsure = responder.reply(PAIRS[0][0], min_confidence=sure.confidence + 1e-6)
    assert (unsure.abstained, unsure.reply, unsure.prototype) == (True, "", None)
    assert unsure.confidence == sure.confidence
    assert responder.reply("xyzzy", min_confidence=0.01).abstained


@pytest.mark.parametrize("least", [-0.1, 1.5, float("nan")])
def test_a_least_confidence_must_be_a_chance(responder, least):
    with pytest.raises(ml.UserError, match="from 0 to 1"):
        responder.reply("hi", min_confidence=least)


def test_a_system_with_no_confidence_refuses_to_abstain(responder):
    assert responder.reply("tea", "retrieval-default").confidence is None
    with pytest.raises(ml.UserError, match="no confidence"):
        responder.reply("tea", "retrieval-default", min_confidence=0.5)


def test_new_prototypes_get_vectors_and_answer_with_the_old_weights(parts, tmp_path):
    old = shutil.copytree(parts["selector"].parent, tmp_path / "old")
    write_manifest(old, DecodingSettings(), TOKENIZER)
    new = "Any quokkas in Oslo?", "Quokkas fill the park."
    corpus = corpus_of(tmp_path, [*PAIRS[80:], MASKED, new])
    pairs = corpus.read([*PAIR_COLUMNS, "split"], "train")
    pq.write_table(pairs.take(np.arange(len(pairs))[:20:-1]), corpus.path)  # every row moves
    build_prototypes(corpus, RetrievalSettings(), tmp_path / "prototypes")
    derive_model_folder(tmp_path / "new", old, {"prototypes": tmp_path / "prototypes"})
    derived = read_model_folder(tmp_path / "new")[0]
    build_vectors(derived, tmp_path / "afresh")
    reused, afresh = (Vectors(f).vectors for f in (derived["vector_index"], tmp_path / "afresh"))
    assert np.abs(reused.astype(int) - afresh).max() <= 1
    responder = ml.Responder(derived, Manifest(DecodingSettings()))
    assert responder.reply("any quokkas").reply == new[1]


@given(st.integers(0, 2**32 - 1), st.integers(1, 600))
def test_the_vector_search_is_exact(parts, seed, k):
    vectors = Vectors(parts["vector_index"])
    query = np.random.default_rng(seed).integers(-127, 128, 32)
    products = vectors.vectors @ query
    found = vectors.nearest(torch.tensor(query / (127 / 6 * 32**0.5)), k)
    assert products[found].tolist() == sorted(products[products > 0], reverse=True)[:k]


def test_a_calibration_recovers_the_chances():
    rng = np.random.default_rng(0)
    evidence = rng.normal([5, 0], [2, 0.1], (20_000, 2))
    chances = 1 / (1 + np.exp(3 - 0.5 * evidence[:, 0] + 4 * evidence[:, 1]))
    calibration = Calibration.fit(evidence, rng.random(len(chances)) < chances)
    assert [*map(calibration, evidence[:50])] == pytest.approx(chances[:50], abs=0.02)


@pytest.mark.parametrize("good", [True, False])
def test_a_few_one_sided_replies_make_no_certainty(good):
    assert 0.1 < Calibration.fit(np.ones((3, 2)), np.full(3, good))([1, 1]) < 0.9


@pytest.mark.parametrize(
    ("response", "openings", "brief"),
    [
        ("yes , i have . you ?", ["yes ,", "yes , i have ."], True),
        ("it was a fine film . you ?", ["it was a fine film ."], False),
        ("have you seen it ? i have .", [], False),
        ("one two three four five six seven eight nine .", [], False),
        ("好 的 。 谢谢", ["好 的 。"], True),
        ("well ... maybe", [], False),
        ("", [], False),
    ],
)
def test_openings(response, openings, brief):
    assert (openings_of(response), opens_briefly(response)) == (openings, brief)


NAMES = Names(
    Vocabulary(
        [
            *SPECIALS,
            *[
                "i",
                "love",
                "hate",
                "in",
                "at",
                "for",
                "is",
                ",",
                ".",
                "a",
                "table",
                "cats",
                "new",
                "york",
                "paris",
                "2",
            ],
        ]
    ),
    {"i", "new", "york", "paris"},
)


@pytest.mark.parametrize(
    ("message", "context", "response", "renamed"),
    [
        ("i love new york", "i love paris .", "paris is paris", "new york is new york"),
        ("a table for 5 in oslo", "a table for 2 in paris", "2 at paris", "5 at oslo"),
        ("i love cats", "i love paris", "paris is", "paris is"),  # no name in the message
        ("i hate oslo", "i love paris", "paris is", "paris is"),  # it stands elsewhere
        ("i love 5", "i love paris", "paris is", "paris is"),  # a number is no name's like
        ("i love oslo , paris", "i love paris", "paris is", "paris is"),  # it is still meant
        ("i love oslo", "i love york", "new york is", "new york is"),  # half of a name
        ("i love oslo", "i love paris", "paris , oslo", "paris , oslo"),  # it is said already
    ],
)
def test_renaming(message, context, response, renamed):
    assert NAMES.renamed(message, Prototype("", "", "", context, response, 0)) == renamed


@given(*[st.lists(st.sampled_from([*NAMES.vocabulary.tokens[4:], "oslo"])).map(" ".join)] * 3)
def test_renaming_says_only_what_the_message_or_the_prototype_did(message, context, response):
    renamed = NAMES.renamed(message, Prototype("", "", "", context, response, 0))
    assert {*renamed.split()} <= {*message.split(), *response.split()}
    assert NAMES.renamed(context, Prototype("", "", "", context, response, 0)) == response
