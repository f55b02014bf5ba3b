"""Approved answers and hand-over, on a made-up shop's FAQ."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ml
from ml.approved.slots import fill
from ml.data.approved import Approved, Entry
from ml.evaluation.approved import leave_out_in_turn
from ml.evaluation.gaps import gaps
from ml.manifest import Manifest
from ml.parts import PartBuild
from ml.settings import DecodingSettings, MethodSettings
from ml.systems.answerer import Conversation
from ml.text.phrases import Phrases
from tests.made_up import FAQ

LISTS = Approved(
    tuple(Entry(*row) for row in FAQ),
    ("I will take legal action against you.", "Let me talk to a real person."),
)
ANSWERS = dict(FAQ)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("approved")
    parts = {name: folder / name for name in ("encoder", "approved")}
    for name, place in parts.items():
        PartBuild(name, place, parts, MethodSettings(), approved=LISTS).run()
    return parts


@pytest.fixture
def shop(parts):
    return ml.Responder(parts, Manifest(DecodingSettings()))


def test_each_question_gets_its_answer_exactly_as_written(shop):
    for question, answer in FAQ:
        for typed in question, question.upper().rstrip("?"):
            reply = shop.reply(typed, min_confidence=1)
            assert (reply.reply, reply.source, reply.confidence) == (answer, "approved", 1)


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("i cant remember my password", "How do I reset my password?"),
        ("is there a number I can ring?", "What is your phone number?"),
        ("can I send an item back", "How do I return something?"),
        ("do you deliver to other countries", "Do you ship abroad?"),
    ],
)
def test_a_paraphrase_gets_it_too(shop, message, question):
    assert shop.reply(message).reply == ANSWERS[question]


def test_what_is_off_topic_gets_nothing_or_the_fallback(parts, shop):
    asked = "who won the world cup?"
    assert (shop.reply(asked).reply, shop.reply(asked).reason) == ("", "off-topic")
    polite = ml.Responder(parts, Manifest(DecodingSettings(fallback="Sorry?")))
    assert (polite.reply(asked).reply, polite.reply(asked).fallback) == ("Sorry?", True)
    assert polite.reply(asked, min_confidence=0.1).abstained
    assert polite.reply("I am going to sue you").reason == "hand-over"


def test_a_near_rival_lowers_the_confidence(shop):
    asked = "i cant remember my password"
    alone = shop.reply(asked).confidence
    rival = Entry("I have lost my password", "Ask an administrator.")
    shop.follow(replace(LISTS, entries=(*LISTS.entries, rival)))
    assert shop.reply(asked).confidence < alone - 0.1


def test_a_hand_over_names_its_example_unless_the_message_is_an_approved_question(shop):
    for message in "can i speak to a human", "How do I return something? Or I will sue you.":
        reply = shop.reply(message)
        assert (reply.reply, reply.reason, reply.example in LISTS.hand_over) == (
            "",
            "hand-over",
            True,
        )
    shop.follow(replace(LISTS, entries=(Entry("Can I speak to a human?", "Ring us."),)))
    assert shop.reply("can i speak to a human").reply == "Ring us."


def test_a_correction_wins_over_the_questions_that_keep_the_old_answer(shop):
    new = Entry("I want a refund for my order", "Refunds are paused.", corrects=True)
    shop.follow(replace(LISTS, entries=(*LISTS.entries, new)))
    assert [each.reply for each in shop.suggest("i'd like my order refunded", 3)] == [new.answer]
    assert shop.reply("How do I return something?").reply == ANSWERS["How do I return something?"]


def test_what_is_withheld_is_not_given(parts):
    (withheld := Phrases()).add_phrase("password")
    shop = ml.Responder(parts, Manifest(DecodingSettings()), withheld=withheld)
    assert "password" not in str(shop.suggest("How do I reset my password?", 5))


def test_slots_are_filled_from_the_conversation_or_facts_or_stay_blank():
    answer = "Hi {name}, order {Order_Number} costs {price}. Use ${HOME} or {{x}}."
    turns = ["My name is Ada, and my order is 448812, sorry I meant 448821."]
    assert fill(answer, turns, {}, "en") == (
        "Hi Ada, order 448821 costs {price}. Use ${HOME} or {{x}}.",
        ("price",),
    )
    assert "costs £3." in fill(answer, turns, {"price": "£3"}, "en")[0]


@given(st.text(alphabet="ab{} \n$_1", max_size=20))
def test_an_answer_with_nothing_to_fill_it_stays_as_written(answer):
    assert fill(answer, ["hello"], {}, "en")[0] == answer


def test_leaving_a_question_out_finds_the_rows_that_clash(shop):
    clash = Entry("How can I reset my password?", "Ask an administrator.")
    shop.follow(Approved((*LISTS.entries, clash)))
    found = leave_out_in_turn(shop._desk)
    assert found["confused"][0]["question"] in (clash.question, "How do I reset my password?")
    assert found["right"] + found["wrong"] + found["no_reply"] == pytest.approx(1)
    assert 0 < found["right"] < 1


def test_gaps_are_grouped_largest_first(shop):
    wrapping = ["Do you gift wrap?", "Can you gift wrap it?", "is gift wrapping available"]
    asked = ["who won the world cup?", *wrapping, FAQ[0][0], "I am going to sue you"]
    found = gaps(shop, [*map(Conversation, asked)], 0.5)
    assert [sorted(group["examples"]) for group in found["groups"]] == [sorted(wrapping), asked[:1]]
