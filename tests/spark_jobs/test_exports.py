"""Platforms' exports, marks, labels and order, beyond the files in cases/. All is made up."""

import io
import json
import uuid
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from ml.runtime import UserError
from ml.text.phrases import Phrases
from spark_jobs import inspection
from spark_jobs.cleaning.rules import Rules
from spark_jobs.file_names import files_in
from spark_jobs.readers import open_files
from spark_jobs.readers.source import MAX_LINE
from spark_jobs.settings import ReadOptions
from tests.spark_jobs.test_formats import counted_or_refused, lines, parquet, saved, table, workbook

Q, A, X = "When?", "At noon.", "Not for them."
CASES = Path(__file__).with_name("cases")


@pytest.fixture
def found(tmp_path):
    """A file's pairs, and what is dropped."""

    def read(content, **options):
        if not isinstance(content, Path):
            content = saved(
                content if isinstance(content, str | bytes) else json.dumps(content, indent=1),
                tmp_path,
            )
        seen = inspection.inspect(open_files([content], ReadOptions(**options)), Rules(), 9)
        return [(pair["context"], pair["response"]) for pair in seen["sample"]], seen["dropped"]

    return read


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("column", "usual", "marked", "reason"),
    [
        ("Public", "WAHR", "FALSCH", "internal_note"),
        ("is_private", "0", "1", "internal_note"),
        ("Internal Note", "no", "Yes", "internal_note"),
        ("visibleToCustomer", "true", "false", "internal_note"),
        ("staff_only", "", "x", "internal_note"),
        ("visibility", "everyone", "agents only", "internal_note"),
        ("message_type", "reply", "Private note", "internal_note"),
        ("element", "comments", "work_notes", "internal_note"),
        ("channel", "final", "analysis", "internal_note"),
        ("type", "message", "status_change", "system_event"),
        ("author_type", "person", "system", "system_event"),
        ("author_type", "person", "bot", "automatic"),
        ("is_automated", "false", "true", "automatic"),
        ("via.channel", "web", "rule", "automatic"),
        ("status", "sent", "draft", "draft"),
        ("label", "1,0", "0E+00", "marked_bad"),
    ],
)
def test_however_a_message_is_marked(found, column, usual, marked, reason, nested):
    turns = [
        {"author": author, column: mark, "body": text}
        for author, mark, text in (("ana", usual, Q), ("bo", marked, X), ("bo", usual, A))
    ]
    content = (
        lines([{"messages": turns}]) if nested else table([{"ticket": 1} | each for each in turns])
    )
    assert found(content) == ([(Q, A)], {reason: 1})


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("category", "internal transfer"),
        ("note", "1"),
        ("type", "voice note"),
        ("label", "billing"),
    ],
)
def test_what_only_resembles_a_mark(found, column, value):
    rows = [
        {"chat": 1, "from": who, column: value, "text": text}
        for who, text in (("Memo", Q), ("Service", A))
    ]
    assert found(table(rows)) == ([(Q, A)], {})


def test_joined_messages_lose_each_their_signature_and_stay_forgotten(tmp_path, found):
    said = ("ana", Q), ("bo", "At\n-- \nBo"), ("bo", "noon.\n-- \nBo")
    path = saved(table([{"from": who, "text": text} for who, text in said]), tmp_path)
    assert found(path) == ([(Q, A)], {})
    (forgotten := Phrases()).add_whole("At -- Bo noon. -- Bo")  # as it was written
    seen = inspection.inspect(open_files([path], ReadOptions()), Rules(forgotten=forgotten), 9)
    assert seen["dropped"] == {"forgotten": 1}


def test_a_bot_that_alone_answers_is_no_automatic_message(found):
    assert found(f"chat,speaker,text\n1,ana,{Q}\n1,bot,{A}\n2,cy,Hi\n") == ([(Q, A)], {})


def ticket_xml(root, ticket):
    return f'<?xml version="1.0"?>\n<{root}s type="array"><{root}>{ticket}</{root}></{root}s>'


def part(kind, body, author="admin", time=2):
    return {"part_type": kind, "body": body, "author": {"type": author}, "created_at": time}


def mail(number, sender, to, body, *headers):
    head = [f"From: {sender}@example.org", f"To: {to}@example.org", f"Message-ID: <{number}@x>"]
    return "\n".join(["From - Mon Mar  2 09:00:00 2026", *head, *headers, "", body, "", ""])


def telegram(id_, who, text, **more):
    return {"id": id_, "type": "message", "from": who, "from_id": who, "text": text, **more}


EXPORTS = {
    "zendesk's API": (
        {
            "comments": [
                {"author_id": 9, "body": A, "public": True, "created_at": "2026-03-02T09:09:00Z"},
                {"author_id": -1, "body": X, "public": True, "created_at": "2026-03-02T09:01:00Z"},
                {"author_id": 5, "body": Q, "public": True, "created_at": "2026-03-02T09:00:00Z"},
            ],
            "next_page": None,
        },
        {"automatic": 1},
    ),
    "zendesk's XML": (
        ticket_xml(
            "ticket",
            '<comments type="array">'
            + "".join(
                f"<comment><author-id>{who}</author-id><is-public>{public}</is-public>"
                f"<value>{text}</value></comment>"
                for who, public, text in ((5, "true", Q), (9, "false", X), (9, "true", A))
            )
            + "</comments>",
        ),
        {"internal_note": 1},
    ),
    "freshdesk's API": (
        {
            "id": 1,
            "tags": ["a"],
            "description": f"<div>{Q}</div>",
            "conversations": [
                {"body_text": X, "private": True, "incoming": False},
                {"body_text": A, "private": False, "incoming": False},
            ],
        },
        {"internal_note": 1},
    ),
    "freshdesk's XML": (
        ticket_xml(
            "helpdesk-ticket",
            f"<description>{Q}</description><notes>"
            f"<helpdesk-note><body>{X}</body><private>true</private></helpdesk-note>"
            f"<helpdesk-note><body>{A}</body><private>false</private></helpdesk-note></notes>",
        ),
        {"internal_note": 1},
    ),
    "intercom": (
        {
            "id": "1",
            "source": {"body": Q, "author": {"type": "lead"}, "delivered_as": "customer_initiated"},
            "conversation_parts": {
                "conversation_parts": [
                    part("comment", X, "bot"),
                    part("note_and_reopen", X),
                    part("assignment", A),
                    part("close", None),
                ]
            },
        },
        {"automatic": 1, "internal_note": 1, "system_event": 1},
    ),
    "mbox": (
        (
            mail(
                2,
                "desk",
                "ana",
                f"{A}\n-- \nBo Müller",
                "In-Reply-To: <1@x>",
                "Content-Type: text/plain; charset=latin-1",
            )
            + mail(3, "desk", "ana", X, "In-Reply-To: <1@x>", "Auto-Submitted: auto-replied")
            + mail(4, "desk", "boss", X, "References: <0@x> <1@x>")
            + mail(
                5,
                "desk",
                "ana",
                X,
                "In-Reply-To: <1@x>",
                "X-Gmail-Labels: =?UTF-8?Q?Entw=C3=BCrfe?=",
            )
            + mail(1, "ana", "desk", "V2hlbj8=", "Content-Transfer-Encoding: base64")
        ).encode("latin-1"),
        {"automatic": 1, "internal_note": 1, "draft": 1},
    ),
    "twitter": (
        "tweet_id,author_id,inbound,text,in_response_to_tweet_id\n"
        f"1,5,True,{Q},\n2,Desk,False,@115712 {A} ^BE,1.0\n3,Desk,False,And more.,2.0\n",
        {},
    ),
    "telegram's whole account": (
        {
            "about": "Your data.",
            "contacts": {"list": [{"first_name": "Cy"}]},
            "chats": {
                "list": [
                    {
                        "id": 1,
                        "messages": [
                            telegram(1, "ana", Q),
                            telegram(2, "cy", "", type="service"),
                            telegram(3, "bo", A),
                        ],
                    },
                    {"id": 2, "messages": [telegram(1, "ana", X)]},
                    {"id": 3, "messages": []},
                ]
            },
        },
        {"system_event": 1},
    ),
    "messenger's encrypted chats": (
        {
            "participants": ["Ana", "Bo"],
            "messages": [
                {"senderName": "Ana", "text": Q, "timestamp": 1},
                {"senderName": "Ana", "text": "Ana named the group Trip.", "timestamp": 2},
                {"senderName": "Bo", "text": A, "timestamp": 3},
            ],
        },
        {"system_event": 1},
    ),
    "discord, answered by name": (
        [
            {
                "id": n,
                "channel_id": 1,
                "author": {"id": who, "username": who},
                "content": text,
                "mentions": [{"id": "a"}],
            }
            for n, (who, text) in enumerate((("a", Q), ("c", "A puppy!"), ("b", f"<@1> {A}")), 1)
        ],
        {},
    ),
    "dolly": (lines([{"instruction": Q, "context": "", "response": A, "category": "qa"}]), {}),
    "preferences as text": (table([{"prompt": Q, "chosen": A, "rejected": X}]), {"marked_bad": 1}),
    "preferences as whole conversations": (
        parquet(
            [{"prompt": Q, "chosen": [user(Q), assistant(A)], "rejected": [user(Q), assistant(X)]}]
        ),
        {"marked_bad": 1},
    ),
    "preferences as transcripts": (
        lines(
            [
                {
                    side: f"\n\nHuman: {Q}\n\nAssistant: {text}"
                    for side, text in (("chosen", A), ("rejected", X))
                }
            ]
        ),
        {"marked_bad": 1},
    ),
    "OpenAI's preferences": (
        {
            "input": {"messages": [user(Q)]},
            "preferred_output": [assistant(A)],
            "non_preferred_output": [assistant(X)],
        },
        {"marked_bad": 1},
    ),
    "KTO's turns": (
        parquet(
            [
                {"prompt": [user(Q)], "completion": [assistant(text)], "label": text == A}
                for text in (A, X)
            ]
        ),
        {"marked_bad": 1},
    ),
    "a null text beside a value": (
        lines(
            [
                {
                    "conversations": [
                        {"from": "human", "text": None, "value": Q},
                        {"from": "bing", "text": None, "value": A},
                    ]
                }
            ]
        ),
        {},
    ),
    "NaN": (lines([{"context": Q, "response": text} for text in (A, float("nan"))]), {"empty": 1}),
    "float ids": (
        parquet(
            [{"id": 10**12, "parent_id": None, "text": Q}, {"id": 7, "parent_id": 1e12, "text": A}]
        ),
        {},
    ),
    "UUIDs": (
        parquet(
            [
                {"conversation_id": uuid.UUID(int=2**127).bytes, "from": text, "text": text}
                for text in (Q, A)
            ]
        ),
        {},
    ),
    "escapes in a workbook": (workbook([["context", "response"], [Q, "At_x000D_\nnoon."]]), {}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_as_it_is_exported(found, name):
    content, dropped = EXPORTS[name]
    assert found(content) == ([(Q, A)], dropped)


@pytest.mark.parametrize(
    "start",
    [
        *("3/14/26, 9:01\u202fAM - ", "14.03.26, 09:01 - ", "14/03/2026 09:01 - "),
        *("14/3/26, 9:01 p. m. - ", "2026/3/14 下午9:01 - ", "2026. 3. 14. 오후 9:01 - "),
        *(
            "١٤\u200f/٣\u200f/٢٠٢٦، ٩:٠١ م - ",
            "[14.3.2026 klo 9.01.00] ",
            "[2026-03-14, 09:01:00] ",
        ),
        *("09:01, 14/03/2026 - ", "2026-03-14 09 h 01 - "),
    ],
)
def test_whatsapp_in_any_locale(found, start):
    said = [
        'Ana changed the subject to "Trip: March"',
        "Ana: This message was deleted",
        f"Ana: {Q} <This message was edited>",
        "Bo: IMG-20260314-WA0001.jpg (Datei angehängt)\nAt\nnoon.",
    ]
    assert found("".join(f"{start}{line}\n" for line in said)) == ([(Q, A)], {"system_event": 1})


def test_a_slack_thread_runs_through_its_days_and_quiet_channels_are_passed_over(found, tmp_path):
    def day(name, *messages):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        saved(
            json.dumps([{"type": "message", "text": X} | each for each in messages]), tmp_path, name
        )

    saved("[]", tmp_path, "channels.json")
    day("trip/2026-03-02.json", {"user": "a", "text": Q, "ts": "1.1", "thread_ts": "1.1"})
    day(
        "trip/2026-03-03.json",
        {"user": "c", "ts": "2.1"},
        {"user": "b", "text": A, "ts": "3.1", "thread_ts": "1.1"},
    )
    day("quiet/2026-03-02.json", {"user": "a", "ts": "1.2", "bot_id": "B1"})
    assert found(tmp_path) == ([(Q, A)], {"automatic": 1})


def test_only_an_exports_folder_has_files_that_are_passed_over(tmp_path):
    (export := tmp_path / "export").mkdir()
    for folder in (tmp_path, export):
        for name in ("conversations.json", "user.json", "groups.json"):
            (folder / name).touch()
    names = [path.relative_to(tmp_path).as_posix() for path in files_in(tmp_path)]
    assert {"user.json", "export/groups.json", "export/user.json"} - {*names} == {
        "export/user.json"
    }


def test_an_export_is_known_under_the_options_that_it_once_needed(found):
    pairs, _ = found(
        CASES / "messenger_message_1.json", format="json", speaker_column="sender_name"
    )
    assert pairs[0] == ("On va au café?", "Oui, à midi 😀")


def test_a_chat_may_be_longer_than_a_record(found):
    messages = [telegram(n, "ab"[n % 2], "word " * 2000) for n in range(MAX_LINE // 9000)]
    assert found({"chats": {"list": [{"messages": messages}]}})[1] == {
        "too_long": len(messages) - 1
    }


def test_a_strict_workbook(found):
    usual, strict = (
        zipfile.ZipFile(io.BytesIO(workbook([["context", "response"], [Q, A]]))),
        io.BytesIO(),
    )
    with zipfile.ZipFile(strict, "w") as book:
        for name in usual.namelist():
            content = usual.read(name)
            for kind in (b"spreadsheetml", b"officeDocument"):
                content = content.replace(
                    b"schemas.openxmlformats.org/%s/2006" % kind, b"purl.oclc.org/ooxml/" + kind
                )
            book.writestr(name, content)
    assert found(strict.getvalue()) == ([(Q, A)], {})


def test_pzstd_starts_with_a_frame_to_skip(found, tmp_path):
    with xopen(tmp_path / "packed", "wt", format="zst", threads=0) as file:
        file.write(f"context,response\n{Q},{A}\n")
    frame = (tmp_path / "packed").read_bytes()
    assert found(b"\x50\x2a\x4d\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame)[0] == [
        (Q, A)
    ]


@pytest.mark.parametrize(
    ("columns", "later", "earlier"),
    [
        ("ts", "20", "10"),
        ("Zeitpunkt", "02.03.2026 09:05", "02.03.2026 09:00"),
        ("Datum,Uhrzeit", "02.03.2026,09:05", "02.03.2026,09:00"),
        ("created_at,stamp", "2026-03-01,1772442001000", "2026-03-01,1772442000000"),
    ],
)
def test_newest_first_under_any_name_for_its_time(found, columns, later, earlier):
    rows = f"1,bo,noon.,{later}\n1,bo,At,{later}\n1,ana,{Q},{earlier}\n"
    assert found(f"chat,from,text,{columns}\n{rows}")[0] == [(Q, A)]


@pytest.mark.parametrize(
    ("content", "cause", "advice"),
    [
        (
            f"context,response,label\n{Q},{A},2\n{Q},{X},0\n",
            "could be classes",
            {"label_column": "label"},
        ),
        (
            f"context,response,label\n{Q},{A},0\n{Q},,2\n",
            "--label-column none",
            {"label_column": "none"},
        ),
        (
            f"from,text,mood\na,{Q},1\nb,{A},2\n",
            "--dialogue-column none",
            {"dialogue_column": "none"},
        ),
        (f"id,chat,from,text\n2,1,b,{A}\n1,1,a,{Q}\n", "its ids fall", {"time_column": "id"}),
        (
            f"chat,from,text,sent_time\n1,a,{Q},früh\n1,b,{A},spät\n",
            "--time-column none",
            {"time_column": "none"},
        ),
        (
            f"chat,from,text,seq,ts\n1,b,{A},2,1\n1,a,{Q},1,2\n",
            "different orders",
            {"time_column": "seq"},
        ),
        (
            f"question,context,response\n{Q},{X},{A}\n",
            "could be read as",
            {"context_column": "question"},
        ),
        (lines([{"turns": [{"said": Q}, {"said": A}]}]), "--text-column", {"text_column": "said"}),
    ],
    ids=range(8),
)
def test_a_refusals_advice_works(found, content, cause, advice):
    with pytest.raises(UserError, match=cause):
        found(content)
    assert found(content, **advice)[0] == [(Q, A)]


@pytest.mark.parametrize(
    "content",
    [
        "<!DOCTYPE html>\n<html><body><p>a, b</p></body></html>",
        "<smses><sms body='a'/></smses>",
        b"%PDF-1.7\n\xe2\xe3",
        "Dear diary,\nToday was long.\nIt rained, and rained, and rained.\n",
        "09:00\tAna\tWhen?\n09:01\tBo\tAt noon.\n",
        "[3/2/2026 9:00 AM] ana\nWhen?\n",
        [{"title": "a", "threads": [{"posts": [{"words": "When does it leave?"}]}]}],
    ],
    ids=range(7),
)
def test_a_format_that_is_not_read_gets_no_advice_on_columns(found, content):
    with pytest.raises(UserError, match="does not read") as refusal:
        found(content)
    assert "-column" not in str(refusal.value)


def test_a_flag_that_cannot_be_read_is_not_taken_for_public(found):
    with pytest.raises(UserError, match="'igaz' under 'private'"):
        found(f"chat,from,text,private\n1,a,{Q},\n1,b,{X},igaz\n")


def _places(value):
    for key in (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from _places(value[key])


_DOCUMENTS = [
    *(json.dumps(content) for content, _ in EXPORTS.values() if isinstance(content, dict | list)),
    *(file.read_text("utf-8") for file in sorted(CASES.rglob("*.json")) if file.stem != "expected"),
]


@settings(max_examples=500)
@given(
    st.sampled_from(_DOCUMENTS),
    st.integers(0, 999),
    st.sampled_from([None, 1, "a", [], [1], {}, [{}], True]),
)
def test_an_export_with_any_value_anywhere_is_counted_or_refused(document, place, value):
    places = [*_places(whole := json.loads(document))]
    holder, key = places[place % len(places)]
    holder[key] = value
    counted_or_refused(json.dumps(whole))
