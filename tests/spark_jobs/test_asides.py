"""Reasoning, quoted mail and signatures. All names are made up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_jobs.asides import without_asides
from spark_jobs.cleaning.rules import Rules

SAID = "It arrives on Friday."


@pytest.mark.parametrize(
    "frame",
    [
        "<think>He seems rich.</think>\n{}",
        "He seems rich.\n</think>\n\n{}",
        "<thinking>a <reflection>b</reflection> c</thinking><answer>{}</answer>",
        "[THINK]He seems rich.[/THINK]{}",
        "<|channel|>analysis<|message|>Rich.<|end|><|channel|>final<|message|>{}<|return|>",
        "<think>" + "Long. " * 9000 + "</think>{}",
        "{}\n\nOn Mon, 2 Mar 2026, Pia Example wrote:\n> Is it lost?\n",
        "On Mon, 2 Mar 2026, Pia Example wrote:\n> Is it lost?\n\n{}",
        "{}\n\nOn Mon, Mar 2, 2026 at 9:00 AM Pia Example <\npia@example.org> wrote:\n\nLost?",
        "{}\r\n\r\nAm 02.03.2026 um 09:00 schrieb Pia Example:\r\n> Weg?",
        "{}\n\nLe 2 mars 2026 à 09:00, Pia Example a écrit :\n\nPerdu ?",
        "{}\n\n2026年3月2日(月) 9:00 Pia <pia@example.org>:\n\nLost?",
        "{}\nPia Example wrote:\n&gt; Lost?",
        "{}\n\n-----Original Message-----\nFrom: Pia\nLost?",
        "{}\n\nFrom: Pia Example\nSent: Monday\nTo: Desk\nSubject: Parcel\n\nLost?",
        "{}\n\n---------- Forwarded message ---------\nLost?",
        "{}\n##- Please type your reply above this line -##\nLost?",
        "{}   On Mon, 2 Mar 2026 at 9:00, Pia Example <pia@example.org> wrote:  Lost?",
        '<div>{}</div><div class="gmail_quote">On Monday Pia wrote:<blockquote>Lost?</blockquote>',
        "<p>{}</p><div>On 2 Mar 2026, Pia wrote:</div><blockquote type=cite>Lost?</blockquote>",
        "{}\n-- \nBo Example\nDesk",
        "{}\n\nBest regards,\nBo Example\nSupport lead | Example Ltd",
        "{}\nThanks,\nBo",
        "{}\n\nKind regards, Bo",
        "{}\n\nMit freundlichen Grüßen\nBo Example",
        "<p>{}</p><p>Cheers,<br>Bo Example</p>",
        "{}\n\nSent from my iPhone",
        "{}\n- Bo",
        "{}\n\nBo Example\nHead of Sales | Example Ltd\nM: +44 7700 900123",
        "{}\n\n---- On Mon, 02 Mar 2026 09:00:00 +0100 Pia wrote ----\nLost?",
        '<div class="gmail_quote">On Mon, Pia wrote:<blockquote>Lost?</blockquote>{}</div>',
    ],
    ids=lambda frame: frame[:40],
)
def test_only_what_was_said_stays(frame):
    assert Rules().cleaned(frame.format(SAID)) == SAID


@pytest.mark.parametrize(
    "text",
    [
        ">:( no",
        "What is the <think> tag for?",
        "Type this:\n> reset all",
        "```\n> prompt\n--\n```\nThat is all.",
        "You need:\n- Flour\n- Eggs",
        "ok\nThanks\nsee you tomorrow",
        "It works.\nThanks!",
        "It works.\nThank you.\nThat was quick.",
        "Your trip:\nFrom: Oslo\nTo: Lima\nDate: 2 March",
        "In 1851 Melville wrote:\nCall me Ishmael.",
        "Your parcel left.\nSent from our depot today.",
    ],
)
def test_what_only_looks_like_an_aside_stays(text):
    assert without_asides(text) == text


def test_a_postscript_stays():
    assert Rules().cleaned("Yes.\n\nRegards,\nBo\n\nP.S. Bring keys.") == "Yes. P.S. Bring keys."


def test_reasoning_that_was_cut_off_leaves_nothing():
    assert Rules().cleaned("<think>He seems") == ""


_PIECES = ["<think>", "</think>", "<blockquote>", "</blockquote>", "\n", "> ", "--", "wrote:", "x "]


@given(st.lists(st.sampled_from(_PIECES)).map("".join))
def test_nothing_is_added(text):
    assert without_asides(text).count("x") <= text.count("x")
