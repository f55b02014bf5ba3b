import pytest

from ml.systems.guard import Guard
from ml.text.phrases import Phrases


@pytest.fixture
def guard():
    (withheld := Phrases()).add_phrase("elm street")
    withheld.add_phrase("zorblax")
    withheld.add_whole("Fine.")
    return Guard(withheld)


@pytest.mark.parametrize(
    ("reply", "context", "response", "allowed"),
    [
        ("An elm, a road.", "Where?", "Here.", True),
        ("At ELM Street.", "Where?", "Here.", False),
        ("Call <Phone>.", "Where?", "Here.", False),
        ("fine", "Where?", "Here.", False),
        ("Fine weather.", "Is <phone> yours?", "Here.", True),
        ("Here.", "Where is Elm Street?", "Here.", False),
        ("Here.", "Where?", "Ask Zorblax.", False),
    ],
)
def test_a_reply_and_its_prototype(guard, reply, context, response, allowed):
    assert guard.allows(reply, context, response) == allowed


def test_a_word_is_barred_only_if_no_reply_could_hold_it(guard):
    said = "elm", "fine", "zorblax", "<email>"
    assert [*map(guard.allows_word, said)] == [True, True, False, False]
