import csv
import gzip
import io
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.runtime import UserError
from spark_jobs import inspection
from spark_jobs.cleaning.rules import Rules
from spark_jobs.readers import PairFile
from spark_jobs.readers.source import MAX_LINE
from spark_jobs.settings import ReadOptions

PAIRS = [("007", "NA"), ("Ça va?", "None")]


def opened(folder, content, **options):
    path = Path(folder, "log")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return PairFile(path, ReadOptions(**options))


def read(folder, content, **options):
    rows = pa.Table.from_batches(opened(folder, content, **options).batches()).to_pylist()
    return [(row["context"], row["response"]) for row in rows]


def inspect(file, max_words):
    return inspection.inspect([file], Rules(max_words), 10_000)


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        "context,response\n007,NA\nÇa va?,None",
        "\ufeffContext;RESPONSE\r\n007;NA\r\nÇa va?;None\r\n",
        "sep=;\nMy chats, 2026;\n\n Answer ; Question ;;\nNA;007;;\n;;;\nNone;Ça va?;;\n\n",
        '"context", "response"\r"007", "NA"\r"Ça va?", "None"\r',
        "context|response\n007|NA\n\ufeffcontext|response\nÇa va?|None\n",
        "id\tprompt\tcompletion\tnote\n1\t007\tNA\n2\tÇa va?\tNone\tx\n",
        '"context"\t"response"\n"007"\t"NA"\n"Ça va?"\t"None"\n',
        '{"context": "007", "response": "NA"}\n\n{"Response": "None", "Context": "Ça va?"}\n',
        parquet(Input=["007", "Ça va?"], Output=["NA", "None"], other=[[1], [2]]),
    ],
    ids=range(9),
)
def test_one_table_however_it_is_saved(tmp_path, content, zipped):
    content = content.encode() if isinstance(content, str) else content
    assert read(tmp_path, gzip.compress(content) if zipped else content) == PAIRS


def test_a_quoted_line_break_is_one_row(tmp_path):
    assert read(tmp_path, 'context,response\n"a\nb, ""c""",d\n') == [('a\nb, "c"', "d")]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Hello', "a"), ("b", "c")],
        [('"Hello', "a"), ('there"', "c")],
        [("a", '"Jaws"'), ('"Jaws"', "b")],
        [('"a, b"', "c"), ('5" nails', "d")],
        [('"a', 'b"'), ("c", "d")],
    ],
)
def test_quotes_in_a_plain_tsv_are_text(tmp_path, rows):
    assert read(tmp_path, "context\tresponse\n" + "".join(f"{a}\t{b}\n" for a, b in rows)) == rows


cell = st.text('ab ,;"\n茶', min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(cell, cell), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_what_a_csv_writer_wrote_is_read_back(rows, separator, quote_all):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=int(quote_all))
    writer.writerows([("context", "response"), *rows])
    with tempfile.TemporaryDirectory() as folder:
        assert read(folder, text.getvalue()) == rows


@settings(max_examples=300)
@given(
    st.sampled_from(
        [b"", b"context,response\n", b"context\tresponse\n", b'{"context":', b"PAR1", b"\x1f\x8b"]
    ),
    st.binary() | st.text('",\t\n\r{}[]:a\0').map(str.encode),
)
def test_any_bytes_are_counted_or_refused(start, rest):
    with tempfile.TemporaryDirectory() as folder:
        try:
            found = inspect(opened(folder, start + rest), 30)
        except UserError:
            return
    assert found["pairs"] == found["kept"] + sum(found["dropped"].values()) > 0


def test_json_values_stay_as_written(tmp_path):
    lines = '{"context": 1.50, "response": true}\n{"context": null, "response": "cut \\ud83d"}'
    assert read(tmp_path, lines) == [("1.50", "true"), ("", "cut ")]


def test_a_comment_above_json_lines_is_one_malformed_row(tmp_path):
    found = inspect(opened(tmp_path, '# export\n{"context": "a", "response": "b"}\n'), 30)
    assert (found["format"], found["kept"], found["dropped"]) == ("jsonl", 1, {"malformed": 1})


def test_options_settle_columns_and_encoding(tmp_path):
    content = "Thread,Me,You\n7,007,NA\n,Ça va?,None\n".encode("utf-16")
    options = {"context_column": "me", "response_column": "you", "dialogue_column": "thread"}
    (batch,) = opened(tmp_path, content, encoding="utf-16", **options).batches()
    assert [tuple(row.values())[:5] for row in batch.to_pylist()] == [
        (0, 2, "7", *PAIRS[0]),
        (1, 3, None, *PAIRS[1]),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("context,response\n", "holds no pairs"),
        ("said,heard\na,b\n", "it has 'said', 'heard'.*--context-column"),
        ('{"said": "a"}\n', "it has 'said'.*--context-column"),
        (parquet(said=["a"]), "it has 'said'.*--context-column"),
        (parquet(context=[["a"]], response=["b"]), "lists or records in 'context'"),
        ("context,response,question,answer\na,b,c,d\n", "context/response or question/answer"),
        ("context,Context,response\na,b,c\n", "two columns named"),
        ('context,response\na,b\n"c,d\ne,f\n', "line 3 has a broken quoted field"),
        ("context,response\na,b,c\nd\ne,f\n", "2 malformed rows of 3, first at line 2, 3"),
        ("context,response\né,b\n".encode("cp1252"), "--encoding"),
        ("context,response\na,b\n".encode("utf-16"), "--encoding utf-16"),
        (gzip.compress(b"context,response\n" + b"a,b\n" * 999)[:-9], "is cut short"),
        (json.dumps([{"context": "a", "response": "b"}] * 3)[:-9], "cut short"),
        ('{"context": "a", "response": "b"}\n' * 3 + '{"context": "a", "re', "cut short in line 4"),
        ('{"context":' + "[" * 100_000, "over 100 deep"),
        (b"PK\x03\x04", "cannot be read"),
        ("context,response\n" + "a" * MAX_LINE + ",b", "line 2 is over"),
    ],
    ids=range(19),
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_every_dropped_pair_has_a_reason(tmp_path):
    rows = [
        "Hi  there!\t👍",
        "\u200b\tb",
        f"{'word, ' * 30}\tb",
        f"a\t{'word ' * 31}",
        f"a\t{'👍' * 91}",
        "one cell\n",
    ]
    found = inspect(opened(tmp_path, "\n".join(["context\tresponse", *rows])), 30)
    assert found["sample"][0] == {"context": "Hi there!", "response": "👍"}
    found = {key: found[key] for key in ("format", "pairs", "kept", "dropped")}
    dropped = {"empty": 1, "too_long": 2, "malformed": 1}
    assert found == {"format": "tsv", "pairs": 6, "kept": 2, "dropped": dropped}


def test_an_unclear_flag_is_named_in_parquet_too(tmp_path):
    table = pa.table({"context": ["a"], "response": ["b"], "private": ["perhaps"]})
    pq.write_table(table, tmp_path / "pairs.parquet")
    with pytest.raises(UserError, match="'perhaps' under 'private'"):
        [*PairFile(tmp_path / "pairs.parquet", ReadOptions()).batches()]
