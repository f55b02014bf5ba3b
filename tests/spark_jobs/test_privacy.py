import json
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from ml.text.phrases import Phrases, units
from ml.text.tokens import MASKS, tokenize
from spark_jobs.cleaning.markup import strip_markup
from spark_jobs.cleaning.masks import mask
from spark_jobs.cleaning.rules import Rules, screen
from spark_jobs.settings import CleaningSettings

# As 0.4.0 stored two names and one whole message.
FIRST_FORMAT = json.dumps(
    {
        "lengths": {"83": [2], "ee": [1]},
        "phrases": ["08b262133ea5b6bc71005223c980fc3e", "a9c3554805b574794ce99f2a45ede20c"],
        "salt": "pepper",
        "wholes": ["1e1198a418e93823e429f32f26513cfb"],
    }
)
DETAILS = {
    "<email>": [
        "jo.o'hara+bills@mail.example.co.uk",
        "zoë@example.org",
        "12345678@example.cn",
        "maria.josé@example.org",
        "иван@пример.рф",
        "ivan@пример.рф",
        "δοκιμή@παράδειγμα.δοκιμή",
        "संपर्क@उदाहरण.भारत",
        "jo@example.xn--p1ai",
    ],
    "<iban>": [
        "GB82WEST12345698765432",
        "DE89 3704 0044 0532 0130 00",
        "de89370400440532013000",
        "FR14 2004 1010 0505 0001 3M02 606",
        "NL91 ABNA 0417 1643 00",
        "DE89 3704 0044 0532 0130 01",
        "NO9386011117947",
    ],
    "<phone>": [
        *(
            "415-555-0134",
            "(415) 555-0134",
            "415.555.0134",
            "415\u2011555\u20110134",
            "1-800-555-0199",
            "4152550134",
        ),
        *("+1 415 555 0134", "+44 20 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958"),
        *("020 7946 0958", "01 99 00 12 34", "555-0134", "13800138000", "138 0013 8000"),
        *("138-0013-8000", "+86 13800138000", "010-65550134", "１３８００１３８０００"),
        *(
            "090ー5550ー0142",
            "03-5550-0142",
            "０９０－５５５０－０１４２",
            "09055500142",
            "03(5550)0142",
        ),
        *("030 / 555 01 42", "0151/55501423", "(030) 5550142", "0151 555 014 23", "089/555 0142"),
        *("98765 43210", "9876543210", "098765-43210", "+91 98765 43210", "919876543210"),
        *("89165550142", "8 (916) 555-01-42", "(11) 95550-0142", "655 501 423", "٠٥٥٥٥٠١٤٢٣"),
        *("010-5550-0142", "0532 555 01 42", "347 555 0142", "06 12 34 56 78", "९८७६५४३२१०"),
    ],
    "<card>": [
        "4111 1111 1111 1111",
        "4111-1111-1111-1112",
        "5555555555554444",
        "3782 822463 10005",
        "4111 - 1111 - 1111 - 1111",
        "4111 – 1111 – 1111 – 1111",
        "2200 0000 0000 0004",
        "2200000000000004",
        "8171999927660000",
        "6205 5000 0000 0000 004",
        "6205500000000000004",
    ],
    "<ip>": ["203.0.113.7", "192.168.0.1", "2001:db8::8a2e:370:7334"],
    "<key>": [
        "sk-" + "a1B2c3D4" * 4,
        "AKIA" + "ABCDEFGH23456789",
        "ghp_" + "x7Yq" * 9,
        "0123456789abcdef" + "9e8d7c6b5a4f3e2d",
        "-----BEGIN A KEY----- abc def -----END A KEY-----",
    ],
}


@pytest.mark.parametrize(
    ("kind", "detail"), [(kind, each) for kind in DETAILS for each in DETAILS[kind]]
)
@pytest.mark.parametrize(
    "frame", ["{}", "Try {}.", "Try {}, at 5", "是{}吧", "{} 24 hours a day", "x:{}"]
)
def test_details_are_masked(kind, detail, frame):
    assert mask(frame.format(detail)) == frame.format(kind)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("电话是81313630。", "电话是<phone>。"),
        ("电话是010-65550134,010-65550135", "电话是<phone>,<phone>"),
        ("call 415-555-0134 415-555-0135", "call <phone> <phone>"),
        ("card 4111 1111 1111 1111 12/27", "card <card> 12/27"),
        ("my password is hunter22.", "my password is <key>."),
        ("+1 415-555-0134 $156", "<phone> $156"),
        ("It's 2 5550 1234, or 1 99 00 12 34", "It's <phone>, or <phone>"),
        ("::ffff:203.0.113.7", "::ffff:<ip>"),
        ("from 203.0.113.7.43651", "from <ip>.43651"),
        ("$156 415-555-0134", "$156 <phone>"),
        ("电话1:13800138000人工服务vx13900139000", "电话1:<phone>人工服务vx<phone>"),
        ("ssh 203.0.113.7:22", "ssh <ip>:22"),
        ("card 4111 1111 1111 1111 123", "card <card> 123"),
        ("wa.me/447700900123 or @447700900123", "wa.me/<phone> or @<phone>"),
        ("Order number 48213907: call 5550 1423", "Order number 48213907: call <phone>"),
        ("To order: 4152550134", "To order: <phone>"),
        ("For any issue: 415-555-0134", "For any issue: <phone>"),
        ("The contact number id 415-555-0134", "The contact number id <phone>"),
        ("Call them at 408-555-0114 and visit them", "Call them at <phone> and visit them"),
        ("phone # 4152550134", "phone # <phone>"),
        ("My number is 48213907", "My number is <phone>"),
        ("mój numer 51255501", "mój numer <phone>"),
        ("请写信：用户@例子.中国", "请写信：<email>"),
        ("jo@example.org로 보내세요", "<email>로 보내세요"),
    ],
)
def test_details_among_other_things(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize("password", ["Otter2031", "tr0ub4dor&3", "x9!kq#2m", "Пароход77"])
@pytest.mark.parametrize(
    "frame",
    [
        *("Your temporary password has been set to {}", "My password is now {}.", "pw: {}"),
        *("password - {}", "Use {} as your password.", "I reset your password. It is {}, ok?"),
        *("The password for Office365 is '{}'", "pass={}", "Mein Startpasswort lautet {}"),
        *("пароль: {}", "mi contraseña es {}", "Le mot de passe est « {} »", "Şifreniz {} oldu"),
        *("パスワードは{}です", "密码是{}，请修改", "비밀번호는 {}입니다", "รหัสผ่านคือ{}ครับ"),
    ],
)
def test_passwords_in_ordinary_sentences(frame, password):
    assert mask(frame.format(password)) == frame.format("<key>")


@pytest.mark.parametrize(
    "text",
    [
        "My PIN is 4821",
        "password: swordfish",
        'The password is "swordfish"',
        "password is BlueOtter",
        "The wifi password is bluegiraffe",
        'the passphrase is "correct horse battery staple"',
        "la clave del wifi es casa2020x",
    ],
)
def test_passwords_that_only_their_place_gives_away(text):
    assert mask(text).strip('"').endswith("<key>")


@pytest.mark.parametrize(
    "text",
    [
        *("Your password needs 8 characters.", "The password expires on 2026-03-01 at 10:30am."),
        *("Reset the password on your iPhone15", "Forgot password: click the link"),
        *("Passwords use AES-256 and 2FA", "password: required", "a 30-day pass is $25.50"),
        *("Your order number is 48213907", "Your ticket number is 2048113.", "ticket #4152550134"),
        *("Call us about order 4152550134", "Tracking no. 0123 4567 8901", "Case ID: 415-555-0134"),
        *("Ihre Bestellnummer lautet 0301234567", "Su número de pedido es 48213907"),
        *("The password is insecure.", "INV-2024-000123", "commande n° 0612345678", "94103-1234"),
        'Click "Forgot password". Then click "Send link".',
        *("lampe2: it asks for your password", "Movie at Century 16 15555 East", "4096 2006-02-19"),
        *("订单号是13800138000", "注文番号は48213907です", "Номер заказа: 89165550142"),
        *("1 200 000 000 stars", "it is 12 to 20 of them, in 2019 or 2020 at most"),
    ],
)
def test_what_only_stands_near_a_cue_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize("before", ["", "Call me: "])
@pytest.mark.parametrize(
    "text",
    [
        *("in 1999, 2000 and 2001", "1999 2000 2001 2002", "from 1980-1989", "on 2026-01-31"),
        *("31.01.2026", "2026-01-31 14:05:59", "$1,299.99", "$2125550134", "500-1000 people"),
        *("10:30-11:45", "they won 102-98", "21-17 21-19 21-15", "3.14159265", "61000000美元"),
        *(
            "100-150元",
            "kernel 2.6.15-26-386",
            "version 2.6.8.1",
            "4.4.0.93-generic",
            "127.0.0.1",
            "255.255.255.0",
        ),
        *("me@home:~$", "std::vector", "hahahahahahahahahahahaha", "the password is wrong"),
        *(
            "/usr/lib/x86_64-linux-gnu/libssl3",
            "AbstractSingletonProxyFactoryBean",
            "1 2 3 4 5 6 7 8",
        ),
    ],
)
def test_years_prices_times_and_scores_stay(before, text):
    assert mask(before + text) == before + text


@given(st.integers(3 * 10**14, 7 * 10**14 - 1))
def test_any_card_number_is_masked(start):
    assert mask(f"it is {start}{luhn.calc_check_digit(str(start))}!") == "it is <card>!"


@given(
    st.lists(st.sampled_from([*"0123456789 -.+():@/a٣²[]<>&;*`", "call ", "415", "http://"])).map(
        "".join
    )
)
def test_any_text_is_cleaned_and_masking_takes_only_details(text):
    """What stands between the masks is the text's own, and each mask took digits or an address."""
    plain = f"so {strip_markup(text)} then 415-555-0123 and so on"
    kept = re.split("|".join(MASKS), mask(plain))
    taken = re.fullmatch("(.+?)".join(map(re.escape, kept)), plain)
    assert (kept[0][:3], kept[-1]) == ("so ", " and so on")
    assert all(re.search(r"\d.*\d|@|::", each) for each in taken.groups())


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("Tom &amp; Jerry &amp;gt; all&#39;s &nothing; R&D", "Tom & Jerry > all's &nothing; R&D"),
        ('<p>Hi<br/>there <a href="x>y">y</a><b>ou</b></p><script>x()</script>', "Hi there you"),
        ("**So** ~~good~~ `ls` [here](https://example.org/a_(b)) [b]ok[/b]", "So good ls here ok"),
        ("See https://example.org/a?b=1&c=2, or www.example.org.", "See , or ."),
        ("看http://example.org/a吧", "看吧"),
        ("@some_one: thanks u/other <@U01> @小明 好", "thanks 好"),
        (
            "@иван привет @김철수 안녕 @josé_m hola @田中さん、はい @900001 ok",
            "привет 안녕 hola はい ok",
        ),
        ("@\u2068Pia Example\u2069 @jo@example.social <!here> hi", "hi"),
        ("maria.josé@example.org", "<email>"),
        ("jo<b>@</b>example.org or jo&#64;example.org", "<email> or <email>"),
        *(
            (text, text)
            for text in (
                "sudo <command> <3",
                "f**k s**t",
                "2 * 3 * 4",
                "a<b and c>d",
                "@5pm and/or",
            )
        ),
    ],
)
def test_markup(written, text):
    assert Rules().cleaned(written) == text


def test_both_can_be_turned_off():
    written = "<b>jo@example.org</b>"
    assert (
        Rules(cleaning=CleaningSettings(mask=False, strip_markup=False)).cleaned(written) == written
    )


def test_a_mask_is_one_token():
    assert tokenize("Mail <email>, 或<phone>。") == ["mail", "<email>", ",", "或", "<phone>", "。"]


def phrases_of(*phrases):
    found = Phrases("salt")
    for phrase in phrases:
        found.add_phrase(phrase)
    return Phrases.from_json(found.to_json())


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("At ELM  street's end", True),
        ("elm-street", True),
        ("Helm street", False),
        ("elm", False),
        ("我爱喝茶水", True),
    ],
)
def test_a_phrase_matches_whole_words(text, matches):
    assert phrases_of("Elm Street", "喝茶").match(text) == matches


@pytest.mark.parametrize(
    ("phrase", "held", "not_held"),
    [
        ("홍길동", ["홍길동님 안녕하세요", "저는홍길동입니다", "홍 길동"], ["홍길순"]),
        ("지수", ["지수가 왔어요"], ["물가지수"]),
        ("개", ["이 개 봐"], ["개발"]),
        ("İpek Örnek", ["ipek örnek", "İPEK ÖRNEK'in"], ["ipek"]),
        ("Işık Bey", ["IŞIK BEY", "ışık bey"], ["ışıklı bey"]),
        ("a$$", ["what an A$$!", "a$$hole"], ["a cat", "a $5 fee", "a $$ place"]),
        ("C++", ["I like c++.", "C++17"], ["vitamin c", "c + d", "C#"]),
        (".NET", ["use .net"], ["a net", "example.net"]),
        ("Don", ["Ask Don.", "Don's car"], ["I don't", "DON’T"]),
        ("+1 415 555 0134", ["1-415-555-0134"], ["415"]),
    ],
)
def test_a_phrase_matches_its_forms_and_no_others(phrase, held, not_held):
    assert [*filter(phrases_of(phrase).match, held + not_held)] == held


def test_what_an_earlier_release_hashed_stays_withheld():
    stored = Phrases.from_json(FIRST_FORMAT)
    stored.add_phrase("snarkle")
    for phrases in (Phrases.from_json(stored.to_json()), phrases_of("other") | stored):
        for text in ("İpek Örnek geldi", "저는 홍길동 입니다", "I DON'T KNOW ışık", "a snarkle"):
            assert phrases.match(text)
        assert not phrases.match("I don't know")
    assert Phrases.from_json(FIRST_FORMAT) <= stored
    assert not stored <= Phrases.from_json(FIRST_FORMAT)


_WORDS = st.lists(st.sampled_from(["ab", "b", "ba", "茶"]), min_size=1, max_size=6).map(" ".join)


@given(st.lists(_WORDS, max_size=3), _WORDS)
def test_hashed_phrases_match_as_plain_ones(phrases, text):
    assert phrases_of(*phrases).match(text) == any(f" {each} " in f" {text} " for each in phrases)
    assert units(text) == text.split()


def test_a_phrase_is_found_under_a_mask_and_under_markup():
    sides = ["call 415-555-0134", "elm&nbsp;<b>street</b>", "fine"]
    batch = pa.record_batch({"context": ["hi"] * 3, "response": sides})
    rules = Rules(blocked=phrases_of("elm street"), forgotten=phrases_of("415 555 0134"))
    assert screen(batch, rules)["dropped"].to_pylist() == ["forgotten", "blocked", None]
