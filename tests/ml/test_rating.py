import csv
import io

import openpyxl
import pyarrow as pa
import pytest

from assets.sheets import read_sheet
from ml.evaluation.rating.key import draw_key
from ml.evaluation.rating.scales import SCALES
from ml.evaluation.rating.sheets import write_sheet
from ml.evaluation.rating.summary import add_ratings, current_rounds
from ml.runtime import UserError

ITEMS = {
    item: {"kind": "fluency", "shown": ["Well?", reply]}
    for item, reply in {"bbb": "=1+1", "ccc": 'Café; "so", yes', "ddd": "007"}.items()
}
ROWS = [
    ["item", "context", "reply", "rating"],
    *(
        [item, *row["shown"], rating]
        for (item, row), rating in zip(ITEMS.items(), ("2", "0", ""), strict=True)
    ),
]


def saved(rows=ROWS, encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def read(tmp_path, content):
    (tmp_path / "sheet").write_bytes(content)
    return {answer.item: answer.rating for answer in read_sheet(tmp_path / "sheet", ITEMS)}


def replies(*texts):
    prototype = {"response": "Before."}
    rows = [
        {"pair_id": str(number), "context": "Well?", "reply": text, "prototype": prototype}
        for number, text in enumerate(texts)
    ]
    return pa.Table.from_pylist(rows)


def test_every_cell_is_text_and_a_filled_workbook_comes_back(tmp_path):
    path = tmp_path / "sheet.xlsx"
    write_sheet(path, SCALES["fluency"], {item: row["shown"] for item, row in ITEMS.items()})
    sheet = (book := openpyxl.load_workbook(path)).active
    assert [(cell.value, cell.data_type) for cell in sheet["C"][1:]] == [
        (row[2], "s") for row in ROWS[1:]
    ]
    sheet["D2"], sheet["D3"] = 2, "0"
    sheet.insert_rows(1, 2)
    sheet["A1"] = "My ratings"
    book.save(path)
    assert read(tmp_path, path.read_bytes()) == {"bbb": 2, "ccc": 0, "ddd": None}


@pytest.mark.parametrize(
    "content",
    [
        saved(),
        saved(delimiter=";", encoding="cp1252"),
        saved(delimiter="\t", encoding="utf-8-sig", lineterminator="\r"),
        saved([["Round 1"], [], [name.upper() for name in ROWS[0]], [""] * 4, *ROWS[:0:-1]]),
        saved([[*row[::-1], "note"] for row in ROWS]),
        saved([*ROWS, ["mean", "", "", "1"]]),
        b"Item;Rating\nbbb;2,0\nCCC; Broken \nddd\n",
    ],
)
def test_a_sheet_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == {"bbb": 2, "ccc": 0, "ddd": None}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"item,rating\nbbb,3", "row 2: '3' is no rating. Give one of 0, 1, 2"),
        (b"item,rating\nbbb,1.5", "'1.5' is no rating"),
        (b"item,rating\nbbb,1,5", "more cells"),
        (b"item,rating\nzzzzzzzzzzzz,1", "no item 'zzzzzzzzzzzz'"),
        (b"item,reply,rating\n,007,1", "no item ''"),
        (b"item,reply,rating\nbbb,007,1", "another item's reply"),
        (b"item,rating,rating\nbbb,1,2", "two columns"),
        (b'item,reply,rating\nbbb,"a,1\nccc,b,2', "line 2 has a broken quoted field"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (saved(encoding="utf-16"), "UTF-8 CSV"),
        (b"", "no rows"),
    ],
)
def test_a_sheet_that_could_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_sheets_are_shuffled_apart_and_a_shared_reply_is_rated_once():
    texts = [f"Number {number}." for number in range(30)]
    both = {"a": replies(*texts), "b": replies("number 0 .", *map("No {}".format, range(29)))}
    key = draw_key("fluency", both, 30, 2).to_pylist()
    sheets = [{r["item"]: r["shown"][1] for r in key if r["rater"] == rater} for rater in (1, 2)]
    first, second = ([*sheet.values()] for sheet in sheets)
    assert len(first) == 59
    assert sorted(first) == sorted(second)
    assert first != second
    assert not sheets[0].keys() & sheets[1].keys()


def test_ratings_add_up_and_go_once_their_replies_change():
    both = {"a": replies("x", "y"), "b": replies("x", "z")}
    key = draw_key("fluency", both, 2, 2)
    given = {("x", 1): 2, ("x", 2): 2, ("y", 1): 0, ("y", 2): 1, ("z", 1): 0}
    ratings = {
        row["item"]: given[row["reply"], row["rater"]]
        for row in key.to_pylist()
        if (row["reply"], row["rater"]) in given
    }
    rows = {name: {"intervals": {}} for name in both}
    dialogues = pa.table({"pair_id": ["0", "1"], "stretch": [1, 2]})
    add_ratings(rows, current_rounds([key], both), ratings, dialogues)
    assert (rows["a"]["fluency"], rows["b"]["fluency"]) == (1.25, 1)
    assert rows["a"]["rated"]["fluency"] == {
        "replies": 2,
        "ratings": 4,
        "kappa": pytest.approx(0.2),
    }
    later = current_rounds([key], both | {"b": replies("x", "changed")})
    assert {row["system"] for row in later} == {"a"}
