import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.data.vocabulary import SPECIALS, Vocabulary, commonest_first
from ml.text.spelling import learn_casing, write
from ml.text.tokens import TOKENIZERS, clean, fold, is_word, tokenize

SAMPLE = "So I like Star Wars… It is on my iPhone. Yes it is, I’m sure."


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don’t stop, OK?!", "don't stop , ok ? !"),
        ("Sci-fi at 10:30 costs $1,200.50...", "sci-fi at 10:30 costs $ 1,200.50 ..."),
        ("'quoted' - end.Next", "' quoted ' - end . next"),
        ("Ｆｕｌｌ\u00a0width\u200b", "full width"),
        ("Cafe\u0301 ÇA va", "café ça va"),
        ("\x1b[1;32mgreen\x1b[0m", "green"),
        ("Привет, мир", "привет , мир"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("我也喜欢喝茶，你呢？", "我 也 喜欢 喝茶 , 你 呢 ?"),
        ("喜欢iPhone12拍照", "喜欢 iphone12 拍照"),
        ("nice👍🏽👨‍👩‍👧", "nice 👍🏽 👨‍👩‍👧"),
        (" \t\x00\n", ""),
        ("เรือออกกี่โมงครับ น้ำดื่ม", "เรือ ออก กี่ โมง ครับ น้ำ ดื่ม"),
        (
            "コーヒーをください。iPhoneで予約します",
            "コーヒー を くだ さい 。 iphone で 予約 し ます",
        ),
        ("İndirim IŞIK ışık", "indirim işik işik"),
        ("STRASSE Straße ΟΔΌΣ οδός", "strasse strasse οδός οδός"),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


def test_cleaning_keeps_case_and_punctuation():
    assert clean(" Hello,\r\n  World\x07 ！") == "Hello, World ！"


@given(st.text(st.characters()))
def test_tokens_survive_being_joined_by_spaces(text):
    tokens = tokenize(text)
    assert " ".join(tokens).encode().decode().split() == tokens
    assert tokenize(clean(text)) == tokens


@pytest.mark.parametrize("special", SPECIALS)
def test_no_text_is_a_special_token(special):
    assert special not in tokenize(special)


def test_a_word_holds_a_letter_or_digit():
    assert [is_word(token) for token in ("a", "7", "茶", "it's", "?", "👍")] == [True] * 4 + [
        False
    ] * 2


@pytest.mark.parametrize(
    "text",
    [
        "Yes, I saw Star Wars (twice)! It cost $5... or 10%.",
        'He said "no way" and left.',
        "My iPhone and/or yours, if I'm late?",
        "我也喜欢喝茶，你呢？",
        "我用iPhone拍照。",
    ],
)
def test_replies_read_as_people_write(text):
    casing = learn_casing([SAMPLE], [" ".join(tokenize(SAMPLE))])
    assert write(tokenize(text), casing) == text


@pytest.mark.parametrize(
    "text",
    ["Nasılsın, kapı açık mı?", "Die Straße ist groß.", "เรือออกกี่โมง", "コーヒーをください。"],
)
def test_what_folding_and_breaking_change_is_written_back(text):
    assert write(tokenize(text), learn_casing([text], [" ".join(tokenize(text))])) == text


@given(st.text(st.characters(categories=["Lu", "Ll", "Lt"])))
def test_every_letter_case_folds_alike(text):
    assert fold(text) == fold(text.upper()) == fold(text.lower()) == fold(fold(text))


def test_the_first_tokenizer_stays_as_models_learnt_it():
    assert TOKENIZERS[1]("İn Straße เรือออก ください") == ["i̇n", "straße", "เรือออก", "ください"]


@given(st.text("aZé '’-.,1茶喝欢，。"))
def test_english_and_chinese_tokens_are_the_same_in_both(text):
    assert TOKENIZERS[1](text) == tokenize(text)


def test_unknown_tokens_can_be_told_apart():
    encoded = Vocabulary(["a", "b"]).encode(["b x", "", "y x a"])
    assert [encoded[row].tolist() for row in range(3)] == [[1, 2], [], [3, 2, 0]]


def test_tokens_are_ordered_by_count_then_spelling():
    assert commonest_first(["c b", "z"], ["z a"]) == ["z", "a", "b", "c"]


@given(st.lists(st.sampled_from([*"aZ09 '-.,:_<>?", "<ip>", "<IP>"])).map("".join))
def test_ascii_is_split_as_any_other_text(text):
    assert [*tokenize(text), "é"] == tokenize(f"{text} é")


@given(st.lists(st.lists(st.sampled_from("abc")).map(" ".join), max_size=5))
def test_a_few_sentences_are_encoded_as_a_column_is(sentences):
    few, column = (Vocabulary("b").encode(each) for each in (sentences, pa.array(sentences, "str")))
    assert (few.values.tolist(), few.offsets.tolist()) == (
        column.values.tolist(),
        column.offsets.tolist(),
    )
