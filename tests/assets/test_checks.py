"""Each check passes on a real build, and fails on an output that is made wrong."""

import math
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assets.build import Build, Graph, Key
from assets.defs import checks
from assets.home import Home
from ml.data.corpus import PAIR_COLUMNS, Corpus
from ml.plus.skeletons import PAIRS, write_table
from ml.retrieval.engines import build_index
from ml.retrieval.whoosh_index import WhooshIndex


def built(home, asset):
    graph = Graph(Home(home))
    output = graph.store.require(asset)
    return Build(graph, Key(asset), output.recipe, output.folder, output.facts)


@pytest.mark.parametrize("asset", ["response_index", "context_index", "search_index"])
def test_an_indexed_held_out_pair_is_caught(home_copy, asset):
    build = built(home_copy, asset)
    assert not checks.no_held_out_pair_is_indexed(build)
    pairs = build.corpus.read(PAIR_COLUMNS)[: build.corpus.sizes["train"] + 2]
    shutil.rmtree(build.folder)
    if asset == "search_index":
        WhooshIndex.build(pairs, build.folder)
    else:
        leaky = pairs.append_column("split", pa.repeat("train", len(pairs)))
        pq.write_table(leaky, home_copy / "leaky")
        build_index(Corpus(home_copy / "leaky"), "context", build.settings.retrieval, build.folder)
    assert checks.no_held_out_pair_is_indexed(build).startswith("2 held-out pairs")


def test_a_held_out_conversation_among_the_skeletons_is_caught(home_copy):
    build = built(home_copy, "skeletons")
    assert not checks.no_held_out_conversation_is_kept(build)
    write_table(build.folder / PAIRS, pq.read_table(build.input("exchanges"))[-1:])
    assert checks.no_held_out_conversation_is_kept(build).startswith("1 held-out conversation")


def test_a_quadruple_out_of_bounds_is_caught(home_copy):
    build = built(home_copy, "quadruples")
    assert not checks.within_jaccard_bounds(build)
    wrong = pa.table({"jaccard": [0.29, 0.3, 0.7, 0.71, math.nan]})
    pq.write_table(wrong, build.folder / "z.parquet")
    assert checks.within_jaccard_bounds(build).startswith("3 quadruples")


def test_a_disagreement_with_whoosh_is_caught(home_copy):
    build = built(home_copy, "search_index")
    assert not checks.agrees_with_whoosh(build)
    shutil.rmtree(build.folder)
    WhooshIndex.build(build.corpus.read(PAIR_COLUMNS, "train")[1:], build.folder / "corpus")
    assert "Scores differ" in checks.agrees_with_whoosh(build)


@pytest.mark.parametrize("perplexity", [math.nan, math.inf, 1e9])
def test_a_perplexity_that_did_not_fall_is_caught(built_home, perplexity):
    build = built(built_home, "editor")
    assert not checks.perplexity_has_fallen(build)
    build.facts["perplexity"] = perplexity
    assert "did not fall" in checks.perplexity_has_fallen(build)
