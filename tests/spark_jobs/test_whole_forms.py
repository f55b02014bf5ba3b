"""The whole form of a side: as written, less what is private or was never said."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.data.exchanges import MAX_WORDS
from ml.text.phrases import Phrases
from ml.text.tokens import clean
from spark_jobs import inspection
from spark_jobs.cleaning.layout import laid_out, mask_whole
from spark_jobs.cleaning.masks import mask
from spark_jobs.cleaning.rules import Rules, pair_id_of, screen
from spark_jobs.readers import PairFile
from spark_jobs.settings import CleaningSettings, ReadOptions
from tests import made_up

HELP = "https://help.x.com/hc/en-us/articles/360012345678-How-to-reset"
TOKEN = "a8Kd93jfLq0Zx7Bv2Nm5Pw"


def screened(*pairs, rules=None):
    contexts, responses = zip(*pairs, strict=True)
    batch = pa.record_batch({"context": contexts, "response": responses})
    return screen(batch, rules or Rules()).to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        "Two steps:\n\n1. Open **Settings**\n   - then `Account`\n\t- or Billing\n2. Save",
        f"Call us, or see {HELP}.",
        f"See [the guide]({HELP}#step-2) at 9 a.m., AT&T says",
        "https://medium.com/@jo/4155550123?page=2&zipcode=94110",
        f"Your password can be reset at {HELP}",
    ],
)
@pytest.mark.parametrize("strips", [True, False])
def test_it_stays_as_written(text, strips):
    assert Rules(cleaning=CleaningSettings(strip_markup=strips)).forms(text)[1] == text


@pytest.mark.parametrize(
    ("written", "whole"),
    [
        ("One  \r\n\r\n\r\n\r\nTw\u200bo\u2028three", "One\n\nTwo\nthree"),
        ("<p>Hi &amp; <b>bye</b></p>\n<p>a<br>\nb</p>", "Hi & bye\n\na\nb"),
        ("Do:<ul>\n <li>this</li>\n <li>that</li></ul>Done", "Do:\n- this\n- that\n\nDone"),
        ("<div>a</div><div><br></div><div>b</div><div>c</div>", "a\n\nb\nc"),
        (f'See <a class="x" href="{HELP}?a=1&amp;b=2">it</a>.', f"See it ({HELP}?a=1&b=2)."),
        (f"<a href='{HELP}'><b>{HELP}</b></a> <a href={HELP}>x</a>", f"{HELP} x ({HELP})"),
        (f"<{HELP}|the guide>, <{HELP}>", f"the guide ({HELP}), {HELP}"),
        (f"[b]See[/b] [url={HELP}]it[/url]", f"See it ({HELP})"),
        ("@jo Yes.\n@bo No, <@U12> knows.", "Yes.\nNo, knows."),
        ("Yes.\nOn Friday.\n\nBest regards,\nPia\n\n> Is it?", "Yes.\nOn Friday."),
        ("Call 415\n555 0123\n\n  or jo@x.org\nnow", "Call <phone>\n\n  or <email>\nnow"),
        ("Card:\n4111 1111\n1111 1111", "Card:\n<card>"),
        (f"Password:\nhunter22x\nSee {HELP}", f"Password:\n<key>\nSee {HELP}"),
        ("Hi\n-----BEGIN KEY-----\nabc\n-----END KEY-----\nBye", "Hi\n<key>\nBye"),
        ("The password is **swordfish**", "The password is <key>"),
        (f"https://x.com/reset/{TOKEN}/go", "https://x.com/reset/<key>/go"),
        ("https://x.com/?token=abc&to=jo%40x.org", "https://x.com/?token=<key>&to=<email>"),
        ("ftp://jo:secret@files.x.com/a", "ftp://<key>@files.x.com/a"),
        ("At http://10.1.2.3:80/a.", "At http://<ip>:80/a."),
    ],
)
def test_what_changes(written, whole):
    assert Rules().forms(written)[1] == whole


PIECES = ["415", "555", "0123", "4111", "jo@x.org", "password:", "hunter22x", "<key>", "10.1.2.3"]
SPACES = st.sampled_from([" ", "  ", "\n", "\n\n\n", "\r\n  ", "\t", "\xa0"])
PIECE = st.sampled_from(PIECES) | st.text("ab1-*<é\u200b\0茶", max_size=4)
TEXTS = st.lists(st.tuples(PIECE, SPACES).map("".join), max_size=12).map("".join)


@given(TEXTS)
def test_but_for_white_space_it_is_masked_as_the_corpus_is(text):
    assert clean(mask_whole(laid_out(text))) == mask(clean(text))


@given(TEXTS, TEXTS)
def test_a_link_and_its_line_survive_whatever_is_masked_around_them(before, after):
    assert f"so\n{HELP}\n\nso" in mask_whole(laid_out(f"{before} so\n{HELP}\n\nso {after}"))


def test_which_pairs_are_exchanges():
    long, blocked = "word " * MAX_WORDS, Phrases()
    blocked.add_phrase("word jazz")
    responses = "Fine.", long, f"{long} more", HELP, "@jo", f"{long[50:]}ja<b>zz</b>"
    rows = screened(*(("How?", each) for each in responses), rules=Rules(blocked=blocked))
    reasons = [None, "too_long", "too_long", "empty", "empty", "too_long"]
    assert [row["dropped"] for row in rows] == reasons
    assert [row["whole_response"] for row in rows] == [None, long.strip(), None, HELP, None, None]
    assert [at for at, row in enumerate(rows) if row["whole_id"]] == [0, 1, 3]
    assert rows[1]["pair_id"] == pair_id_of("how ?", long.strip())
    assert {*rows[-1].values()} == {"too_long", None}


def test_a_long_list_of_numbers_is_masked_in_one_pass():
    assert Rules().forms("Jo 415 555 0123\n" * 5000)[1] == ("Jo <phone>\n" * 5000).strip()


def test_inspect_says_who_keeps_long_replies(tmp_path):
    rows = [("Hi", "Hello"), *((f"Why {n}?", "word " * 99) for n in range(3))]
    file = PairFile(made_up.write_tsv(tmp_path / "a.tsv", rows), ReadOptions())
    found = inspection.inspect([file], Rules(), 100)
    assert (found["kept"], found["exchanges"], found["dropped"]) == (1, 4, {"too_long": 3})
    assert "drop 3 pairs" in found["warnings"][0]
    assert "edit-plus keeps them" in found["warnings"][0]
