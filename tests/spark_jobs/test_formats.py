"""Each format of dialogues and of reply links, and what `inspect` makes of a file."""

import bz2
import csv
import gzip
import io
import json
import random
import tempfile
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from ml.runtime import UserError
from spark_jobs import inspection
from spark_jobs.cleaning.rules import Rules
from spark_jobs.readers import open_files
from spark_jobs.readers.source import MAX_LINE, MAX_NESTING
from spark_jobs.settings import ReadOptions

TALKS = [["007", "NA", "Ça va?"], ["None", "1.50"]]
PAIRS = [pair for talk in TALKS for pair in pairwise(talk)]
MESSAGES = [
    {"conversation": f"c{c}", "speaker": "AB"[n % 2], "text": text, "time": f"2026-01-31 9:0{n}"}
    for c, talk in enumerate(TALKS)
    for n, text in enumerate(talk)
]
OPENAI = [
    {"messages": [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(talk)]}
    for talk in TALKS
]
SHAREGPT = [
    {
        "id": 7,
        "conversations": [
            {"from": ("human", "gpt")[n % 2], "value": t} for n, t in enumerate(talk)
        ],
    }
    for talk in TALKS
]
REDDIT = [
    {
        "id": f"{c}x{n}",
        "link_id": f"t3_{c}",
        "parent_id": f"t1_{c}x{n - 1}" if n else f"t3_{c}",
        "body": text,
    }
    for c, talk in enumerate(TALKS)
    for n, text in enumerate(talk)
]
CONVOKIT = [  # its ids are unique only within a conversation
    {"id": n, "conversation_id": c, "speaker": "A", "text": text}
    | ({"reply-to": n - 1} if n else {})
    for c, talk in enumerate(TALKS)
    for n, text in enumerate(talk)
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(records, separator=","):
    writer = csv.DictWriter(text := io.StringIO(), records[0], delimiter=separator)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), sink := io.BytesIO())
    return sink.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for cell in (cell for row in book.worksheets[-1].rows for cell in row):
        cell.number_format = {7: "000", 1.5: "0.00"}.get(cell.value, "General")
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def saved(content, folder, name="log"):
    Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder, name)


def rows_of(paths, **options):
    files = open_files(paths, ReadOptions(**options))
    return [row for file in files for batch in file.batches() for row in batch.to_pylist()]


def read(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        rows = rows_of([saved(content, folder)], **options)
    return [(row["context"], row["response"]) for row in rows]


def inspect(content):
    with tempfile.TemporaryDirectory() as folder:
        return inspection.inspect(open_files([saved(content, folder)], ReadOptions()), Rules(), 3)


TEXT_FORMATS = {
    "openai": lines(OPENAI),
    "sharegpt": lines(SHAREGPT),
    "lists": lines(TALKS),
    "reddit": lines(REDDIT),
    "convokit": lines(CONVOKIT),
    "messages": lines(MESSAGES),
    "document": json.dumps(SHAREGPT, indent=2),
    "document on a line": json.dumps(OPENAI),
    "document of lists": json.dumps({"version": 1, "train": TALKS[:1], "test": TALKS[1:]}),
    "document of messages": json.dumps(
        {n: each["messages"] for n, each in enumerate(OPENAI)}, indent=1
    ),
    "eou": "".join(" __eou__ ".join(talk) + " __eou__\n" for talk in TALKS),
    "douban": "".join(f"1\t{turns}\n0\t{turns}\tfalse\n" for turns in map("\t".join, TALKS)),
    "csv": table(MESSAGES),
    "titled csv": "Chats;;\n\n" + table(MESSAGES, ";"),
    "linked tsv": table(REDDIT, "\t"),
}
BINARY_FORMATS = {
    "parquet": parquet(OPENAI),
    "parquet of messages": parquet(MESSAGES),
    "xlsx": workbook(
        [["Notes"]],
        [["Chats"], [], ["Answer", "Question"], ["NA", 7], [], ["Ça va?", "NA"], [1.5, "None"]],
    ),
}


@pytest.mark.parametrize("name", [*TEXT_FORMATS, *BINARY_FORMATS])
def test_every_format_gives_the_same_pairs(name):
    assert read((TEXT_FORMATS | BINARY_FORMATS)[name]) == PAIRS


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_as_windows_saves_it(name):
    text = TEXT_FORMATS[name].replace("\r", "")
    assert read("\ufeff\r\n" + text.replace("\n", "\r\n\r\n")) == PAIRS
    assert read(text.rstrip("\n")) == PAIRS
    assert read(text.encode("utf-16"), encoding="utf-16") == PAIRS
    with pytest.raises(UserError, match="--encoding utf-16"):
        read(text.encode("utf-16"))


@pytest.mark.parametrize("kind", ["gz", "bz2", "zst"])
def test_compression_is_told_by_content_and_a_cut_is_noticed(tmp_path, kind):
    with xopen(tmp_path / "packed", "wt", format=kind, threads=0) as file:
        file.write(lines(REDDIT))
    packed = (tmp_path / "packed").read_bytes()
    assert len(rows_of([saved(packed, tmp_path, "RC_2019-05.gz")])) == len(PAIRS)
    with pytest.raises(UserError, match=r"log .*cut short"):
        read(packed[:-6])


@pytest.mark.parametrize("records", [REDDIT, CONVOKIT, MESSAGES], ids=range(3))
@given(random=st.randoms())
@settings(max_examples=20)
def test_rows_in_any_order(records, random):
    assert sorted(read(lines(random.sample(records, len(records))))) == sorted(PAIRS)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["user", "assistant", "system", "tool"]), st.text("ab", min_size=1)
        )
    )
)
def test_one_speakers_messages_are_joined_and_tools_are_no_dialogue(turns):
    turns += [("user", "last"), ("assistant", "word")]
    spoken = [turn for turn in turns if turn[0] in ("user", "assistant")]
    joined = [
        (role, " ".join(text for _, text in run)) for role, run in groupby(spoken, lambda t: t[0])
    ]
    messages = [{"role": role, "content": text} for role, text in turns]
    for content in (lines([{"messages": messages}]), table(messages)):
        assert read(content) == [(a[1], b[1]) for a, b in pairwise(joined)]
        assert read(content, role="GPT") == [
            (a[1], b[1]) for a, b in pairwise(joined) if b[0] == "assistant"
        ]


def test_content_parts_and_tool_calls():
    parts = [
        {"type": "text", "text": "Seen"},
        {"type": "image_url"},
        {"type": "text", "text": "it?"},
    ]
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": parts},
        {"role": "assistant", "tool_calls": [{"id": 1}]},
        {"role": "tool", "content": {"found": True}},
        {"role": "assistant", "content": "Yes."},
    ]
    assert inspect(lines([{"messages": messages}]))["sample"] == [
        {"context": "Seen it?", "response": "Yes."}
    ]


def test_links_leave_out_deleted_messages_posts_and_quotes():
    comments = [
        ("a", "t3_b", "First"),  # a post may have a comment's id
        ("b", "t1_a", "&gt; First\n\nSecond"),
        ("c", "t1_b", "[deleted]"),
        ("d", "t1_c", "Orphan"),
        ("e", "t1_gone", "Lost"),
        ("f", "t1_a", "Third"),
    ]
    records = [dict(zip(("id", "parent_id", "body"), each, strict=True)) for each in comments]
    assert read(lines(records)) == [("First", "\nSecond"), ("First", "Third")]


def test_links_that_pandas_wrote():
    assert read("id,parent_id,text\n1,,a\n2,1.0,b\n") == [("a", "b")]


def test_a_chat_with_the_odd_link_is_read_in_order():
    chat = [each | {"id": n, "reply_to": 0 if n == 2 else None} for n, each in enumerate(MESSAGES)]
    assert read(lines(chat)) == PAIRS


@pytest.mark.parametrize(
    ("times", "order"),
    [
        (["10", "9", "11"], "bac"),
        (["2026-01-01T10:00+02:00", "2026-01-01T09:00Z", ""], "abc"),
        (["1/2/2026 10:00 AM", "1/2/2026 9:00 AM", "1/2/2026 1:00 PM"], "bac"),
        (["01.02.2026", "31.01.2026", "02.02.2026"], "bac"),
        (["2/1/2026", "1/31/2026", "2/2/2026"], "bac"),
        (["1/2/2026", "2/1/2026", "3/3/2026"], "could start with the day or the month"),
        (["1", "soon", "3"], "line 3: 'soon' is no time"),
    ],
)
def test_times(times, order):
    content = table(
        [
            {"from": name, "text": name, "time": time}
            for name, time in zip("abc", times, strict=True)
        ]
    )
    if len(order) == 3:
        assert read(content) == list(pairwise(order))
    else:
        with pytest.raises(UserError, match=order):
            read(content)


def test_a_date_and_a_time_in_two_columns():
    assert read("date,time,from,text\n2026-01-02,00:01,b,b\n2026-01-01,23:59,a,a\n") == [("a", "b")]


def test_chinese_is_put_back_together():
    talk = ["是 哪 年 ？", "2 0 0 4 年 。", "我 喜欢 star wars 啊"]
    expected = [("是哪年？", "2004年。"), ("2004年。", "我喜欢star wars啊")]
    assert read(lines([talk])) == read("1\t" + "\t".join(talk)) == expected


def test_two_aligned_files_by_either_name_a_folder_or_a_pattern(tmp_path):
    first = saved(gzip.compress(b"a\n\nb\n"), tmp_path, "src-train.txt")
    second = saved(bz2.compress(b"c\n\nd\n\n"), tmp_path, "tgt-train.txt")
    saved("junk", tmp_path, ".DS_Store")
    for names in ([first], [second], [second, first], [tmp_path], [tmp_path / "*.txt"]):
        assert [(row["context"], row["response"]) for row in rows_of(names)] == [
            ("a", "c"),
            ("b", "d"),
        ]
    other = saved("c\n\nd\ne\n", tmp_path, "heard")
    with pytest.raises(UserError, match=r"src-train.txt has no line 4, and .*heard has"):
        rows_of([saved(first.read_bytes(), tmp_path, "my_src-train.txt"), other], format="parallel")


def test_tables_with_the_names_of_aligned_files_stay_tables(tmp_path):
    for name in ("source.csv", "target.csv"):
        saved(f"context,response\n{name},b\n", tmp_path, name)
    assert [row["context"] for row in rows_of([tmp_path])] == ["source.csv", "target.csv"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("case,speaker,text\n1,a,b\n", {}, "--dialogue-column"),
        ("who,said\na,b\n", {"text_column": "said"}, "--speaker-column"),
        (
            lines(OPENAI),
            {"role": "agent"},
            "no reply by 'agent'. Its speakers are: user, assistant",
        ),
        (lines(TALKS), {"role": "agent"}, "speakers are: not named"),
        ("context,response\na,b\n", {"role": "agent"}, "Leave out --role"),
        ("speaker,text\nUSER,a\nSYSTEM,b\n", {}, "only if --role names it"),
        (TEXT_FORMATS["eou"][:-12], {}, "cut short"),
        (BINARY_FORMATS["xlsx"][:-50], {}, "cut short"),
        (workbook([["said", "heard"], ["a", "b"]]), {}, "it has 'said', 'heard'"),
        ("a\nb\n", {"format": "parallel"}, "no second file"),
        (
            lines([TALKS[0], {"a": json.loads("[" * MAX_NESTING + "]" * MAX_NESTING)}]),
            {},
            "line 2 nests",
        ),
        ("[\n" * 10**6, {}, "over 100 deep"),
        ('[["' + "a" * 2 * MAX_LINE + '"]]', {}, "record over 10,000,000"),
        (parquet([{"context": "a" * (MAX_LINE + 1), "response": "b"}]), {}, "a field over"),
    ],
    ids=range(14),
)
def test_refusals_name_the_cause(content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)


def test_options_name_a_tables_columns():
    content = "case,at,who,said\n1,2,SYSTEM,b\n1,1,USER,a\n2,1,SYSTEM,c\n"
    names = {
        "dialogue_column": "case",
        "time_column": "at",
        "speaker_column": "who",
        "text_column": "said",
    }
    assert read(content, role="system", **names) == [("a", "b")]


def test_a_document_may_be_longer_than_a_line_can():
    assert len(read(json.dumps([["a" * 1000, "b"]] * (MAX_LINE // 1000)))) == MAX_LINE // 1000


_KEY = st.sampled_from(
    [
        "messages",
        "role",
        "content",
        "text",
        "id",
        "parent_id",
        "speaker",
        "time",
        "context",
        "response",
        "conversation",
    ]
)
_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.sampled_from(["", "a", "user", "1/2/3", "\ud83d", "\ude00"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_KEY, inner, max_size=6),
    max_leaves=15,
)


def counted_or_refused(content):
    try:
        found = inspect(content)
    except UserError as error:
        # That is how a fault of ours would show, if it were raised while the file is open.
        if isinstance(error.__cause__, TypeError | AttributeError | LookupError | RuntimeError):
            raise
        return
    assert found["pairs"] == found["kept"] + sum(found["dropped"].values()) > 0


@settings(max_examples=300)
@given(st.lists(_JSON, max_size=4), st.sampled_from([lines, json.dumps]))
def test_any_json_is_counted_or_refused(values, dump):
    counted_or_refused(dump(values))


@settings(max_examples=400)
@given(
    st.sampled_from([*TEXT_FORMATS.values()]),
    st.integers(0, 999),
    st.integers(0, 9),
    st.text('",\t\n{}[]:1\0', max_size=3),
)
def test_a_damaged_file_is_counted_or_refused(text, place, lost, added):
    place %= len(text)
    counted_or_refused(text[:place] + added + text[place + lost :])


def test_inspect_tells_whether_a_corpus_is_fit():
    found = inspect("context,response\na b,a\nA  B,a\na b c d,a\nbroken\nmail x@y.org,a\n")
    assert [*found["malformed_lines"].values()] == [[5]]
    assert (found["kept"], found["duplicates"], found["distinct_responses"]) == (4, 1, 1)
    assert found["masked"] == {"email": 1}
    assert found["lengths"]["context"] == {"mean": 2.5, "median": 2, "90th": 4, "longest": 4}
    assert found["coverage"] == 11 / 14
    assert [warning.split()[-1] for warning in found["warnings"]] == [
        "works.",
        "formulaic.",
        "model.words.",
    ]


def test_workers_inspect_a_large_file_in_order():
    rng = random.Random(0)
    numbers = [rng.randrange(50_000) for _ in range(90_000)]
    found = inspect("context,response\n" + "".join(f"n{number},b\n" for number in numbers))
    assert (found["kept"], found["duplicates"]) == (90_000, 90_000 - len({*numbers}))
    assert found["sample"][0]["context"] == f"n{numbers[0]}"


def test_many_distinct_values_are_estimated(monkeypatch):
    monkeypatch.setattr(inspection, "_EXACT", 10_000)
    distinct, hashes = (
        inspection._Distinct(),
        np.random.default_rng(0).integers(2**64, size=200_000, dtype="u8"),
    )
    for some in np.split(np.tile(hashes, 2), 200):
        distinct.add(some)
    assert distinct.count() == pytest.approx(200_000, rel=0.03)


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_messages_around_a_malformed_row_are_not_paired(newest_first):
    rows = [f"{'AB'[n % 2]},turn {n},2026-01-31 9:0{n}" for n in range(7)]
    rows[2] += ",a,stray,comma"
    found = read("\n".join(["speaker,text,time", *rows[:: -1 if newest_first else 1], ""]))
    assert found == [(None, None), *((f"turn {n}", f"turn {n + 1}") for n in (0, 3, 4, 5))]
