"""edit-plus, on a made-up desk where one customer has fifty tickets."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ml
from examples.make_desk import FACTS
from ml.data.approved import Approved, Entry
from ml.model_folder import derive_model_folder, held_pairs
from ml.plus import approximate, vectors
from ml.plus.confidence import Calibration
from ml.plus.questions import marks_of
from ml.pretrained.encoder import to_bytes
from ml.settings import RepliesSettings
from ml.systems import PLUS
from ml.text.phrases import Phrases
from tests.desks import NEW, PAST, TICKETS, build, desk_model, pairs_of

ASKS_FOR_NUMBER = ["Please cancel my order.", "I can help with that. What is your order number?"]
NO_NAMES = RepliesSettings(recognizer="none")


@pytest.fixture(scope="module")
def model(once):
    return desk_model(once)


@pytest.fixture(scope="module")
def desk(model):
    return ml.Responder.load(model)


def test_no_customers_detail_shows_in_anothers_output(desk):
    shown = 0
    for ticket in TICKETS[::3]:
        others = {each for t in TICKETS if t.customer != ticket.customer for each in t.details}
        foreign = re.compile(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, others))})(?!\w)")
        turns = [text for _, text in ticket.turns]
        for at in range(0, len(turns), 2):
            for each in desk.suggest(turns[at], 10, history=turns[:at]):
                if each.abstained:
                    continue
                texts = each.reply, each.prototype["context"], each.prototype["response"]
                assert not foreign.findall(" ".join([*texts, *each.inserted, *each.deleted]))
                shown += 1
    assert shown > 1000


def test_no_skeleton_holds_any_customers_detail(desk):
    skeletons = desk.answerers[PLUS].plus.skeletons
    every = {each for ticket in TICKETS for each in ticket.details}
    texts = [skeletons.get(number).filled() for number in range(len(skeletons))]
    texts += map(skeletons.context, range(len(skeletons.pairs)))
    found = re.findall(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, every))})(?!\w)", " ".join(texts))
    assert found == []


def test_standing_facts_line_breaks_and_spelling_stay_as_written(desk):
    assert FACTS["hours"] in desk.reply("what time do you close?").reply
    said = [each.reply for each in desk.suggest("I forgot my password", 3)]
    assert any("\n" in each and "{link}" in each for each in said)


@pytest.mark.parametrize(
    ("turns", "number"),
    [
        (["it's 771204"], "771204"),
        (["771204, sorry, I meant 771240"], "771240"),
        (["It's 771240, not 771204."], "771240"),
        (["not 771204 but 771240"], "771240"),
        (
            ["771204", "I can't find order 771204. Could you check the number?", "Oops, 771240"],
            "771240",
        ),
    ],
)
def test_a_slot_gets_the_customers_latest_value(desk, turns, number):
    *history, message = ASKS_FOR_NUMBER + turns
    reply = desk.reply(message, history=history)
    assert re.findall(r"\d{6}", reply.reply) == [number]
    assert "{order_number}" in reply.prototype["response"]
    assert number in reply.inserted
    assert "{order_number}" in reply.deleted


def test_a_value_of_another_kind_is_not_used_and_a_fact_is(desk):
    asked = {"text": "it's 771204, from 12 Mill Road, on Friday", "history": ASKS_FOR_NUMBER}
    reply = next(each for each in desk.suggest(top=5, **asked) if "amount" in each.blanks)
    assert "{amount}" in reply.reply
    assert reply.source == "past"
    for facts in {"amount": "£7.50"}, {"Amount": "£7.50", "unused": 1}:
        filled = next(e for e in desk.suggest(top=5, facts=facts, **asked) if "£7.50" in e.reply)
        assert "amount" not in filled.blanks


def test_a_fact_comes_before_the_conversation_but_not_before_a_correction(desk):
    given = {"history": ASKS_FOR_NUMBER, "facts": {"Order ID": 550011}}
    assert "550011" in desk.reply("771204", **given).reply
    assert "771240" in desk.reply("771204, sorry, I meant 771240", **given).reply


def test_a_change_of_subject_wins_over_the_history(desk):
    history = [text for _, text in next(t for t in NEW if "refund" in str(t.turns)).turns[:4]]
    assert FACTS["hours"] in desk.reply("And what are your opening hours?", history=history).reply


@pytest.mark.parametrize("history", [[], ASKS_FOR_NUMBER])
def test_what_is_off_topic_has_a_low_confidence_whatever_the_history(desk, history):
    for text in "I have chest pain and my left arm is numb", "who won the world cup?":
        assert desk.reply(text, history=history).confidence < 0.1
        assert desk.reply(text, history=history, min_confidence=0.2).abstained
    assert desk.reply("What are your opening hours?").confidence > 0.4


def test_what_is_off_topic_gets_no_reply(desk):
    reply = desk.reply("Which volcano is the tallest on Mars?")
    assert (reply.reply, reply.abstained, reply.reason, reply.source) == (
        "",
        True,
        "off-topic",
        None,
    )
    assert desk.reply("What are your opening hours?", min_confidence=1).reason == "unsure"


def test_it_does_not_ask_for_what_the_customer_has_said(desk):
    asked = [
        desk.reply(f"Please cancel my order{number}.").reply for number in ("", ", it is 771204")
    ]
    assert ["order number" in each for each in asked] == [True, False]


def test_it_learns_what_a_question_asks_for(tmp_path):
    sizes, asks = ["small", "medium", "large"], "Which size?"
    talks = [[("A hat, please.", asks), (size, "Done.")] for size in sizes * 10]
    talks += [[(f"A {size} hat, please.", "Done.")] for size in sizes * 2]
    hats = ml.Responder.load(build(tmp_path, talks, replies=NO_NAMES))
    assert [*hats.past.questions.values()] == [marks_of(sizes, ())]


def test_a_question_pools_its_answers_however_the_reply_begins(tmp_path):
    sizes, starts = ["small", "medium", "large"], ["Gladly.", "Of course.", "Sure!", "Good choice."]
    talks = [
        [("A hat, please.", f"{s} Which size?"), (size, "Done.")] for s in starts for size in sizes
    ]
    talks += [[(f"A {size} hat, please.", "Done.")] for size in sizes]
    hats = ml.Responder.load(build(tmp_path, talks, replies=NO_NAMES))
    assert [*hats.past.questions.values()] == [marks_of(sizes, ())] * len(starts)


def test_after_a_value_alone_the_subject_decides(tmp_path):
    subjects = {"My lamp is broken.": "We will mend it.", "I want a refund.": "It is refunded."}
    talks = [
        [(subject, "What is your order number?"), (f"{number}", answer)]
        for (subject, answer), number in zip(subjects.items(), (551203, 884917), strict=True)
    ]
    desk = ml.Responder.load(build(tmp_path, talks, replies=NO_NAMES))
    for subject, answer in subjects.items():
        for number in "551203", "884917":
            history = [subject, "What is your order number?"]
            assert desk.reply(number, history=history).reply == answer


def test_an_approved_answer_comes_before_a_past_one_where_it_fits(model):
    desk, closed = ml.Responder.load(model), "We are closed for building work."
    others = ["I forgot my password", "Please cancel my order."]
    before = [*map(desk.reply, others)]
    desk.follow(Approved((Entry("What are your opening hours?", closed, corrects=True),)))
    for text in "what are your opening hours", "When are you open?", "what time do you close?":
        assert [(e.reply, e.source) for e in desk.suggest(text, 5)] == [(closed, "approved")]
    assert [*map(desk.reply, others)] == before
    desk.follow(Approved())
    assert FACTS["hours"] in desk.reply("When are you open?").reply


def test_suggestions_differ_by_more_than_a_greeting(desk):
    said = [each.reply for each in desk.suggest("What are your opening hours?", 3)]
    assert len(said) == 3
    assert sum(FACTS["hours"] in each for each in said) < 3


@given(st.text(max_size=40), st.lists(st.text(max_size=20), max_size=3))
def test_any_text_is_answered_and_each_blank_is_named(desk, text, history):
    reply = desk.reply(text, history=history)
    assert 0 <= reply.confidence <= 1
    assert reply.blanks == [*dict.fromkeys(re.findall(r"\{(\w+)\}", reply.reply))]


def test_a_few_pairs_answer_from_the_encoder_alone(tmp_path):
    pairs = [
        ("Where is my order 4410?", "Order 4410 is on its way."),
        ("How do I change my password?", "Choose the link under the login form."),
        ("Do you sell gift cards?", "We do not, sorry."),
    ]
    small = ml.Responder.load(build(tmp_path, [[pair] for pair in pairs], replies=NO_NAMES))
    assert small.reply("can i buy a voucher as a present").reply == pairs[2][1]
    assert small.reply("any news of order 9921?").reply == "Order 9921 is on its way."
    unknown = small.reply("where is my order? I waited 3 days")
    assert (unknown.reply, unknown.blanks) == (
        "Order {order_number} is on its way.",
        ["order_number"],
    )


def test_details_can_be_kept_but_a_mask_is_always_a_blank(tmp_path):
    pairs = [
        ("Who is in that film?", "Ida Moreno, in 1999."),
        ("Who do I write to?", "To <email>."),
    ]
    kept = ml.Responder.load(build(tmp_path, [[p] for p in pairs], replies=RepliesSettings("keep")))
    assert [kept.reply(asked).reply for asked, _ in pairs] == [pairs[0][1], "To {email}."]


def test_a_refresh_brings_a_new_topic_with_no_training(model, desk, tmp_path):
    new = "Do you offer gift wrapping?", "Yes, tick the wrapping box in your basket."
    talks = [*map(pairs_of, PAST[:200]), [new]]
    build(tmp_path, talks, replies=NO_NAMES, names=["skeletons"])
    derive_model_folder(tmp_path / "new", model, {"skeletons": tmp_path / "skeletons"})
    asked = "can you gift wrap it for me?"
    assert desk.reply(asked).reply != new[1]
    refreshed = ml.Responder.load(tmp_path / "new")
    assert refreshed.reply(asked).reply == new[1]
    assert FACTS["hours"] in refreshed.reply("what time do you close?").reply


def test_a_large_home_answers_from_an_index_as_it_would_without(model, desk, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 100)
    monkeypatch.setattr(vectors, "_SAMPLE", 10)
    monkeypatch.setattr(approximate, "_FOUND", 200)
    derive_model_folder(tmp_path / "large", model, {})
    large = ml.Responder.load(tmp_path / "large")
    assert large.past.choose.vectors.index
    assert not desk.past.choose.vectors.index
    asked = [[text for _, text in each.turns][:at] for each in NEW for at in (1, 3)]
    asked = [turns for turns in asked if len(turns) % 2]
    ours, exact = ([each.reply(t[-1], history=t[:-1]) for t in asked] for each in (large, desk))
    same = [(a, b) for a, b in zip(ours, exact, strict=True) if a.reply == b.reply]
    assert len(same) > 0.95 * len(asked)
    assert np.mean([abs(a.confidence - b.confidence) for a, b in same]) < 0.02


def test_a_sample_stands_for_the_skeletons_that_an_index_does_not_find(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 100)
    monkeypatch.setattr(approximate, "_READ", 10_000)
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=(40, 30))[rng.integers(40, size=20_000)] + rng.normal(size=(20_000, 30))
    drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
    vectors.save_vectors(tmp_path, to_bytes(drawn), np.arange(15_000), np.arange(5000, 20_000))
    stored = vectors.Vectors(tmp_path)
    for query in drawn[-20:].astype(np.float32):
        every, wanted = stored.products(query), np.array([7, 8])
        assert [*stored.nearest_rows(query, 5)[0]] == [*vectors.best(every[:15_000], 5)]
        some, products, weights = stored.fits(query, wanted)
        assert {*wanted, every[5000:].argmax()} <= {*some}
        assert len(some) < 6000
        assert np.exp(products) @ weights == pytest.approx(np.exp(every[5000:]).sum(), rel=0.05)


def test_onnx_runtime_is_told_to_report_nothing_before_it_loads():
    watch = "lambda event, args: event == 'import' and args[0] == 'onnxruntime' and "
    watch += "print(os.environ['ORT_DISABLE_TELEMETRY'])"
    code = f"import os, sys; sys.addaudithook({watch}); import ml.responder"
    bare = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=bare).split() == [b"1"]


def test_what_is_withheld_later_is_not_shown_and_leaves_a_copy(model, desk, tmp_path):
    (withheld := Phrases()).add_phrase("password")
    assert "password" in desk.reply("I forgot my password").reply
    derive_model_folder(tmp_path / "new", model, {}, withheld)
    assert "password" not in str(held_pairs(tmp_path / "new").to_pylist()).lower()
    for each in ml.Responder.load(model, withheld=withheld), ml.Responder.load(tmp_path / "new"):
        assert "password" not in str([r.to_dict() for r in each.suggest("I forgot my password", 5)])


def test_a_calibration_finds_the_true_chances():
    rng, true = np.random.default_rng(0), np.array([1.2, 0.5, 0.0, -1.0])
    evidence = np.column_stack([rng.standard_normal((20_000, 3)), np.ones(20_000)])
    good = rng.random(20_000) < 1 / (1 + np.exp(-evidence @ true))
    assert Calibration.fit(evidence, good).weights == pytest.approx(true, abs=0.07)
