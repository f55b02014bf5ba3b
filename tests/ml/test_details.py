"""Finding details, and telling a slot from a standing fact. Every name here is made up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.data.exchanges import Exchanges
from ml.details.finder import Finder
from ml.details.patterns import by_shape
from ml.details.wording import wording
from ml.plus.mining import build_skeletons
from ml.plus.skeletons import Skeletons
from ml.settings import RepliesSettings
from ml.text.phrases import Phrases

PEOPLE = ["Orla", "Tariq", "Ingrid", "Mateo", "Yuki", "Kwame", "Freya", "Dmitri"]


@pytest.fixture
def blanked(tmp_path):
    """Each conversation's last reply, and then its last message, as another customer sees them."""

    def of(conversations, recognizer="none", askers=None):
        exchanges = Exchanges.of(conversations)
        if askers:
            exchanges = Exchanges(exchanges.table.set_column(4, "asker", [askers]))
        build_skeletons(exchanges, RepliesSettings(recognizer=recognizer), tmp_path, Phrases())
        made, rows = Skeletons(tmp_path), [rows[-1] for rows in exchanges.conversations]
        of.contexts = [*map(made.context, rows)]
        return [made.get(made.of_rows[row]).filled() for row in rows]

    return of


@pytest.mark.parametrize(
    ("text", "value", "kind"),
    [
        ("see https://x.example/a_(b)?c=1.", "https://x.example/a_(b)?c=1", "link"),
        ("(go to example.com/r/x7)", "example.com/r/x7", "link"),
        ("open https://x.example/?t=<key> now", "https://x.example/?t=<key>", "link"),
        ("ring <phone>.", "<phone>", "phone"),
        ("ring (555) 010-4477", "(555) 010-4477", "phone"),
        ("it is a.b@example.com, thanks", "a.b@example.com", "email"),
        ("by 9 a.m. sharp", "9 a.m.", "time"),
        ("on friday 3rd of may, then", "friday 3rd of may", "date"),
        ("on 03/04/2025.", "03/04/2025", "date"),
        ("that's £1,204.50.", "£1,204.50", "amount"),
        ("to 12 old mill road please", "12 old mill road", "address"),
        ("order AB-2291-x.", "AB-2291-x", "id"),
        ("order #71", "71", "id"),
        ("it is -4 outside", "-4", "number"),
        ("a table for two", "two", "number"),
        ("订单号是88213的", "88213", "id"),
        ("我们3月5日发货", "3月5日", "date"),
        ("一共20元。", "20元", "amount"),
    ],
)
def test_a_shape_gives_a_detail_and_its_kind(text, value, kind):
    assert [(each.of(text), each.kind) for each in by_shape(text)] == [(value, kind)]


def test_the_numbers_of_steps_are_no_details():
    assert by_shape("Try this:\n1. Sign out.\n2) Sign in.") == []


@given(st.text("aB 1.,-'\n:/@$#<>月日点{}") | st.text())
def test_details_are_in_order_and_apart_and_hold_every_digit(text):
    found = Finder({}, {"a"})(text)
    ends = [end for each in found for end in (each.start, each.end)]
    assert ends == sorted(ends)
    assert all(each.start < each.end <= len(text) for each in found)
    outside = {*range(len(text))} - {at for each in found for at in range(each.start, each.end)}
    assert "\n" in text or not any(text[at] in "0123456789" for at in outside)


def test_a_hit_leaves_out_blanks_numbers_and_capitals_in_mid_sentence():
    assert wording("Hi {name}, order 7 ships on Monday. Bye") == wording(
        "hi Al order A1 ships on. bye!"
    )
    assert wording("It ships.") != wording("It shipped.")


def test_what_differs_between_like_replies_is_a_slot_and_what_never_does_stays(blanked):
    reply = "Hi {}, we have sent order {}. We open at 9 am, as https://example.com/help says."
    said = blanked(
        [[("Where is it?", reply.format(who, 4100 + at))] for at, who in enumerate(PEOPLE)]
    )
    assert {*said} <= {reply.format(f"{{{name}}}", "{order_number}") for name in ("name", "item")}


def test_a_fact_needs_many_customers(blanked):
    talks = [[(f"What are the hours of {thing}?", "We open at 9 am.")] for thing in "abcde"]
    assert {*blanked(talks)} == {"We open at 9 am."}
    assert {*blanked(talks[:4])} == {"We open at {time}."}
    one_asks_most = [1] * 5 + [*range(2, 9)]
    others = [[("Is that all?", "Yes, that is all.")]] * 7
    assert blanked(talks + others, askers=one_asks_most)[0] == "We open at {time}."


def test_a_help_page_stays_in_sentences_that_never_repeat_and_a_reset_link_does_not(blanked):
    verbs = ["Read", "See", "Open", "Check", "Visit", "Try"]
    text = "{} https://example.com/help/returns or this {}"
    talks = [
        [("How do you do that?", text.format(v, f"https://example.com/r/{v.lower()}1"))]
        for v in verbs
    ]
    assert blanked(talks) == [text.format(verb, "{link}") for verb in verbs]


def test_the_customers_own_words_make_a_slot_in_small_letters(blanked):
    things = ["kettle", "lamp", "blanket", "teapot"]
    talks = [[(f"my {each} broke", f"sorry, we will replace your {each} today")] for each in things]
    assert {*blanked(talks)} == {"sorry, we will replace your {item} today"}


def test_the_recogniser_finds_names_that_occur_once_in_small_letters(blanked):
    talks = [
        [("it is mark, where is the parcel", "thanks rose, the parcel is in leeds")],
        [("what do you say to that", "no problem okonkwo i will bill you")],
        [("and the bill?", "Regards,\nPriya")],
    ]
    assert blanked(talks, "auto") == [
        "thanks {name}, the parcel is in {place}",
        "no problem {name} i will bill you",
        "Regards,\n{agent_name}",
    ]
    assert blanked.contexts[0] == "it is {name}, where is the {item}"


def test_chinese_has_slots(blanked):
    talks = [[("我的订单在哪里？", "王小明先生，您的订单88213将在3月5日送到上海。")]]
    (said,) = blanked(talks)
    assert not any(each in said for each in ("王", "小明", "88213", "3月", "上海"))
    assert all(each in said for each in ("先生，您的订单", "{date}", "{place}"))
