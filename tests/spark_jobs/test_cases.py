"""Small made-up files in the shapes of real exports, each with its right reading."""

import json
from pathlib import Path

import pytest

from ml.text.phrases import Phrases
from ml.text.tokens import tokenize
from spark_jobs import inspection
from spark_jobs.cleaning.rules import Rules
from spark_jobs.readers import open_files
from spark_jobs.settings import ReadOptions

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_its_right_reading(name):
    expected, blocked = EXPECTED[name], Phrases()
    for phrase in expected.get("blocklist", ()):
        blocked.add_phrase(phrase)
    options = ReadOptions(role=expected.get("options", [None])[-1])
    found = inspection.inspect(open_files([CASES / name], options), Rules(blocked=blocked), 100)
    pairs = [[pair["context"], pair["response"]] for pair in found["sample"]]

    assert found["pairs"] == found["kept"] + sum(found["dropped"].values())
    assert found["kept"] == expected.get("kept", len(pairs)) > 0
    assert sorted(pairs) == sorted(expected.get("pairs", pairs))
    assert all(pair in pairs for pair in expected.get("must_have_pairs", ()))
    assert not any(pair in pairs for pair in expected.get("must_not_have_pairs", ()))
    assert not any(text in str(pairs) for text in expected.get("must_not_contain", ()))
    if "message" in expected:
        assert {*tokenize(expected["message"])} & {*tokenize(pairs[0][0])}
