import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from ml.evaluation import formulas
from ml.evaluation.controls import most_generic
from ml.evaluation.outside import read_aligned, score_sentences
from ml.evaluation.vectors import WordVectors
from ml.runtime import UserError
from ml.text.tokens import tokenize

FOLDER = Path(__file__).with_name("oracle")
ORACLE = json.loads((FOLDER / "metrics.json").read_bytes())


@pytest.fixture(scope="module")
def vectors():
    return WordVectors.read(FOLDER / "vectors.txt")


def score(replies, references, vectors):
    return score_sentences(replies, references, [], vectors, None, "none")


@pytest.mark.parametrize("case", ORACLE["pairs"], ids=lambda case: case["case"])
def test_each_case(case, vectors):
    if case["average"] is None:
        with pytest.raises(UserError, match="nothing can be scored"):
            score([case["reply"]], [case["reference"]], vectors)
        return
    scores = score([case["reply"]], [case["reference"]], vectors)
    for name in formulas.EMBEDDING_METRICS:
        assert scores[name] == pytest.approx(case[name], abs=1e-6)


def test_means_skip_and_count_a_reference_with_no_vector(vectors):
    sides = ([case[side] for case in ORACLE["pairs"]] for side in ("reply", "reference"))
    expected = ORACLE["means"] | {"skipped_references": 1}
    scores = score(*sides, vectors)
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_an_empty_reply_scores_zero_and_still_counts(vectors):
    assert score(["i like tea", ""], ["i like tea"] * 2, vectors)["average"] == pytest.approx(0.5)


def test_distinct_is_pooled():
    assert formulas.distinct([["i", "see"]] * 100, 1, np.arange(100)).value == 0.01
    assert formulas.distinct([["i", "see"]] * 100, 2, np.arange(100)).value == 0.005


def test_originality_compares_tokens():
    replies = [tokenize(reply) for reply in ("I SEE.", "i see .", "I see", "new")]
    assert formulas.originality(replies, pa.chunked_array([["i see .", "no"]])).value == 0.5


def test_repetition_is_within_a_reply():
    assert formulas.repetition([[*"ababa"], [*"ab"], []]).value == 2 / 5


def test_the_generic_control_is_the_reply_with_the_best_average(vectors):
    responses = [case["reference"] for case in ORACLE["pairs"]]
    averages = {
        each: score([each] * len(responses), responses, vectors)["average"] for each in responses
    }
    assert averages[most_generic(responses, vectors)] == pytest.approx(max(averages.values()))


def test_lines_stay_aligned_however_they_end(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffone\u2028two\r\n\r\nthree".encode())
    (tmp_path / "b").write_bytes(b"1\n2\n\n")
    assert read_aligned(tmp_path / "a", tmp_path / "b") == [
        ["one two", "", "three"],
        ["1", "2", ""],
    ]


def test_glove_files_and_letter_case(tmp_path):
    path = tmp_path / "glove.txt.gz"
    path.write_bytes(gzip.compress(b"Tea 9 9\ntea 1 2\nOslo 3 4\n. 5 6\nhm 0 0\n"))
    assert WordVectors.read(path).of(["tea", "oslo", ".", "hm"]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "content", [b"", b"not vectors at all\n", b"3 2\na 1 2\n", b"\xff\xfe\x00"]
)
def test_a_file_that_is_not_vectors_is_refused(tmp_path, content):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(UserError, match="word2vec or GloVe"):
        WordVectors.read(tmp_path / "bad.txt")
