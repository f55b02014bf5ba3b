import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from whoosh.util.numeric import byte_to_length, length_to_byte

from ml.retrieval import bm25, kernel, postings
from ml.retrieval.index import Index
from ml.retrieval.mining import mine
from ml.retrieval.whoosh_index import WhooshIndex
from ml.runtime import UserError
from ml.settings import MiningSettings
from ml.text.tokens import tokenize, words

token = st.sampled_from(["a", "is", "it", "you", "茶", "not", "?", ".", *map(str, range(40))])
sentence = st.lists(token, min_size=1, max_size=35).map(" ".join)


def whoosh_of(contexts, folder, responses=None):
    responses = responses or ["x"] * len(contexts)
    columns = {"pair_id": list(map(str, range(len(contexts))))}
    for side, texts in ("context", contexts), ("response", responses):
        columns |= {side: texts, f"{side}_tokens": [" ".join(tokenize(text)) for text in texts]}
    return WhooshIndex.build(pa.table(columns), Path(folder))


def zipf_sentences(count, seed):
    rng = np.random.default_rng(seed)
    return [" ".join(map(str, rng.zipf(1.3, rng.integers(1, 31)) % 5000)) for _ in range(count)]


def exhaustive(index, query, k):
    """The plain version of the kernel: score every document."""
    arrays, asked = index.postings, index.terms.encode([query]).values
    sizes = np.diff(arrays.document_offsets)
    scores = np.zeros(len(sizes), np.float32)
    matched = np.isin(arrays.document_terms, asked)
    np.add.at(scores, np.arange(len(sizes)).repeat(sizes)[matched], arrays.document_scores[matched])
    scores = scores[arrays.documents]
    rows = np.argsort(-scores, kind="stable")[:k]
    return np.where(scores[rows] > 0, rows, -1), scores[rows]


@settings(max_examples=60)
@given(st.lists(sentence, min_size=1, max_size=60), st.lists(sentence, min_size=1, max_size=4))
def test_scores_equal_stock_whoosh(documents, queries):
    with tempfile.TemporaryDirectory() as folder:
        expected = whoosh_of(documents, folder).search("context", queries, 10)
    found = Index.build(documents).search(queries, 10)
    np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-5)
    assert ((found.rows < 0) == (expected.rows < 0)).all()


def test_scores_equal_whoosh_in_parts_where_rare_words_have_postings(tmp_path, monkeypatch):
    monkeypatch.setattr("ml.retrieval.whoosh_index.ONE_PART", 1000)
    documents, queries = zipf_sentences(3000, 0), zipf_sentences(40, 1)
    expected = whoosh_of(documents, tmp_path).search("context", queries, 30)
    found = Index.build(documents).search(queries, 30)
    np.testing.assert_allclose(found.scores, expected.scores, 1e-5)
    assert (found.rows == expected.rows).mean() > 0.8  # ties may fall differently


def test_kernel_equals_exhaustive_search_across_blocks_and_groups(tmp_path):
    # So many copies of a long, rare sentence that byte sums saturate above the 30th score.
    rare = " ".join(f"w{number}" for number in range(30))
    documents = [rare + " extra"] * 40 + zipf_sentences(postings.BLOCK + 9000, 2) + [rare] * 5
    documents += documents[100:400] * 3  # equal sentences tie, and the earliest wins
    queries = [*zipf_sentences(kernel.GROUP, 3), *documents[100:120], rare, "unknown", ""]
    Index.build(documents).save(tmp_path)
    index = Index.load(tmp_path)
    found = index.search(queries, 30)
    assert len(index.postings.row_bits) == 2
    assert found.scores[-3, -1] * postings.STEPS > 255
    for number in range(kernel.GROUP - 60, len(queries)):
        rows, scores = exhaustive(index, queries[number], 30)
        assert found.rows[number].tolist() == rows.tolist()
        assert found.scores[number].tolist() == scores.tolist()


def test_lengths_pass_through_whooshs_byte():
    lengths = np.arange(2000)
    assert bm25.stored_length(lengths).tolist() == [
        byte_to_length(length_to_byte(n)) for n in lengths
    ]


@pytest.fixture(params=["kernel", "whoosh"])
def search(request, tmp_path):
    def search(documents, query, k):
        queries = [" ".join(tokenize(query))]
        if request.param == "whoosh":
            rows = whoosh_of(documents, tmp_path).search("context", queries, k).rows[0]
        else:
            rows = (
                Index.build([" ".join(tokenize(d)) for d in documents]).search(queries, k).rows[0]
            )
        return rows[rows >= 0].tolist()

    return search


@pytest.mark.parametrize(("query", "row"), [("茶", 0), ("is it you", 1), ("really? NOT me", 2)])
def test_a_query_is_plain_words(search, query, row):
    assert search(["好 茶", "Is it you?", "Really not me", "other words"], query, 3) == [row]


def test_thirty_of_forty_matches_are_thirty(search):
    assert len(set(search([f"tea {n}" for n in range(40)] + ["coffee"], "tea", 30))) == 30


def test_no_match_is_no_row(search):
    assert search(["tea ?"], "coffee ?", 3) == []


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('"star wars"', {"0"}),
        ("star wars", {"0", "1"}),
        ("STAR NOT response:yes", {"1"}),
        ("context:wars OR 喜欢", {"0", "1", "2"}),
        ("喜欢喝茶", {"2"}),
        ("Seen Star Wars?", {"0"}),
        ("don't it's", {"1"}),
        ("?", set()),
        ("NOT", set()),
    ],
)
def test_query_syntax(tmp_path, query, found):
    contexts = ["Seen Star Wars?", "Wars of a star", "我喜欢喝茶"]
    index = whoosh_of(contexts, tmp_path, ["Yes!", "Don't, it's bad", "好"])
    assert {pair.pair_id for pair in index.find(query, 10)} == found


def test_plain_queries_and_limits(tmp_path):
    index = whoosh_of(["really not me", "really"], tmp_path)
    assert [pair.matched for pair in index.find("really? NOT me", 5, plain=True)] == [
        ["me", "not", "really"]
    ]
    with pytest.raises(UserError, match="shorten"):
        index.find("(" * 500, 5)


@pytest.fixture(scope="module")
def small_whoosh(tmp_path_factory):
    return whoosh_of(["a b", "b c"], tmp_path_factory.mktemp("whoosh"))


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [*'ab ()"~:*?^2', " OR ", " NOT ", " AND ", " ANDNOT ", "context:", "pair:"]
        )
    )
)
def test_any_query_is_answered_or_refused(small_whoosh, parts):
    query, documents = "".join(parts), {"0": {"a", "b"}, "1": {"b", "c"}}
    asked = {*words(tokenize(query))}
    holding = {id_ for id_, has in documents.items() if asked and asked <= has}
    assert {pair.pair_id for pair in small_whoosh.find(query, 5, plain=True)} == holding
    try:
        found = {pair.pair_id for pair in small_whoosh.find(query, 5)}
    except UserError:
        assert {" OR ", " NOT ", " AND "} & {*parts}
    else:
        assert found == holding or not {*parts} <= {*"ab ?"}  # the rest is syntax


@given(st.lists(sentence, min_size=2, max_size=25), sentence, st.sampled_from([0.7, 1.0]))
def test_mining_keeps_the_top_matches_within_both_bounds(responses, held_out, most):
    index, queries = Index.build(responses), [*responses, held_out + " unseen"]
    bounds = MiningSettings(top=5, max_jaccard=most)
    expected = []
    for row, found in enumerate(index.search(queries, 5).rows.tolist()):
        for other in (other for other in found if other not in (row, -1)):
            mine_, theirs = set(queries[row].split()), set(responses[other].split())
            if 0.3 <= (overlap := len(mine_ & theirs) / len(mine_ | theirs)) <= most:
                expected.append({"row": row, "prototype_row": other, "jaccard": overlap})
    mined = mine(np.arange(len(queries)), pa.array(queries), index, index.search, bounds)
    assert mined.to_pylist() == expected


def test_both_jaccard_bounds_are_included():
    responses = ["a b c d e f g h i j", "a b c", "a b c d e f g", "a b", "a b c d e f g h"]
    index = Index.build(responses)
    mined = mine(np.array([0]), pa.array(responses[:1]), index, index.search, MiningSettings())
    assert sorted(mined["jaccard"].to_pylist()) == [0.3, 0.7]


def test_a_masked_response_is_never_found_and_changes_no_score(tmp_path):
    contexts = zipf_sentences(300, 4)
    responses = ["call <phone>" if row % 3 else "fine" for row in range(300)]
    expected = whoosh_of(contexts, tmp_path, responses).search("context", contexts[:20], 30)
    found = Index.build(contexts, np.arange(300) % 3 > 0).search(contexts[:20], 30)
    np.testing.assert_allclose(found.scores, expected.scores, 1e-5)
    for rows in (found.rows, expected.rows):
        assert {*(rows[rows >= 0] % 3)} == {0}
