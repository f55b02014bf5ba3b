"""The home's approved.csv, and the files that are added to it."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from assets.home import Home
from assets.home.approved import add_approved, approve, approved_in
from ml.runtime import UserError
from spark_jobs.readers import open_files
from spark_jobs.settings import ReadOptions
from tests.made_up import FAQ


@pytest.fixture
def home(tmp_path):
    return Home.create(tmp_path / "home", "tiny")


def add(home, file, rows=None, above=(("question", "answer"),), **dialect):
    if rows is not None:
        with file.open("w", newline="", encoding="utf-8") as opened:
            csv.writer(opened, **dialect).writerows([*above, *rows])
    return add_approved(home, open_files([file], ReadOptions()))[1]


def answers(home):
    return {each.question: each.answer for each in approved_in(home).entries}


@pytest.mark.parametrize("kind", ["csv", "semicolons", "tsv", "titled", "xlsx", "jsonl"])
def test_every_kind_of_table_gives_the_answers_as_written(home, tmp_path, kind):
    file, rows = tmp_path / "faq", FAQ
    if kind == "xlsx":
        with Workbook(file, {"strings_to_urls": False, "strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([("Q", "A"), *FAQ]):
                sheet.write_row(at, 0, row)
    elif kind == "jsonl":
        file.write_text("".join(json.dumps({"question": q, "answer": a}) + "\n" for q, a in FAQ))
    dialect = {
        "semicolons": {"delimiter": ";"},
        "tsv": {"delimiter": "\t"},
        "titled": {"above": [["Our FAQ"], [], ["Questions", " ANSWERS "], ["", ""]]},
    }
    add(home, file, None if file.exists() else rows, **dialect.get(kind, {}))
    assert answers(home) == dict(FAQ)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("Why?", "A"), ("How?", "B"), ("why", "C")], "'A' in line 2, and 'C' in line 4"),
        ([("Why?", "A"), ("How?", "")], "line 3 has 'How.', and no answer"),
        ([("Why?", "A"), ("How?", "B", "C"), ("Who?", "D")], "line 3 does not fit"),
    ],
)
def test_a_doubtful_row_is_refused_by_its_line_and_nothing_is_added(home, tmp_path, rows, cause):
    with pytest.raises(UserError, match=cause):
        add(home, tmp_path / "faq.csv", rows)
    assert not home.approved_file.exists()


def test_a_file_that_is_added_again_replaces_its_rows_but_not_their_corrections(home, tmp_path):
    add(home, file := tmp_path / "faq.csv", [("Why?", "A"), ("How?", "B"), ("Who?", "C")])
    (tmp_path / "other").mkdir()
    add(home, tmp_path / "other/faq.csv", [("When?", "D")])
    for question in "Why?", "How?":
        assert [row.question for row in approve(home, question, "Mended").before] == [question]
    change = add(home, file, [("Why?", "A"), ("How?", "New")])
    assert answers(home) == {"Why?": "Mended", "How?": "New", "When?": "D"}
    assert ([row.answer for row in change.before], change.removed) == (["Mended"], 1)


def test_a_persons_edits_are_kept(home):
    home.approved_file.write_text("Ours\nOwner;Answer;Question\nsales;A;Why?\n\n;;\n")
    approve(home, "How?", "=1+1")
    assert answers(home) == {"Why?": "A", "How?": "=1+1"}
    lines = home.approved_file.read_text("utf-8-sig").splitlines()
    assert lines == ["Ours", "Owner;Answer;Question;file", "sales;A;Why?;", "; =1+1;How?;"]


_TEXTS = st.text('ab,;"\t\n=-@ é', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(_TEXTS, _TEXTS)
def test_what_is_approved_is_read_back_as_it_was(tmp_path_factory, question, answer):
    home = Home.create(tmp_path_factory.mktemp("home"), "tiny")
    approve(home, question, answer)
    assert answers(home) == {question: answer}
