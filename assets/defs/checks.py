"""Asset checks. Each looks at a new output, and returns what is wrong with it, or ""."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from assets.build import Build
from ml.data.corpus import SIDES
from ml.plus import skeletons
from ml.retrieval.engines import indexed_pair_ids
from ml.retrieval.index import Index
from ml.retrieval.whoosh_index import WhooshIndex

_QUERIES = 3  # for each side; Whoosh takes seconds over each on a large corpus


def no_held_out_pair_is_indexed(build: Build) -> str:
    """The index holds no validation or test pair."""
    if build.key.asset == "search_index":
        indexed = pa.array(WhooshIndex(build.folder).pair_ids())
    else:
        indexed = indexed_pair_ids(build.folder)
    table = "corpus" if build.has("corpus") else "exchanges"
    pairs = pq.read_table(build.input(table), columns=["pair_id", "split"])
    trained = pc.field("split") == "train"
    held_out = pairs.filter(~trained & ~pc.field("pair_id").isin(pairs.filter(trained)["pair_id"]))
    leaked = pc.sum(pc.is_in(indexed, held_out["pair_id"].combine_chunks())).as_py()
    return f"{leaked:,} held-out pairs are indexed. Rebuild the {table}." if leaked else ""


def no_held_out_conversation_is_kept(build: Build) -> str:
    """The skeletons come from no validation or test conversation."""
    kept = skeletons.map_table(build.folder / skeletons.PAIRS)["stretch"].unique()
    held_out = ds.dataset(build.input("exchanges")).to_table(
        ["stretch"], pc.field("split") != "train"
    )
    leaked = pc.sum(pc.is_in(kept, held_out["stretch"].combine_chunks())).as_py()
    return f"{leaked:,} held-out conversations are kept. Rebuild the exchanges." if leaked else ""


def within_jaccard_bounds(build: Build) -> str:
    """Every quadruple's two responses overlap by no less and no more than the settings allow."""
    mining, jaccard = build.settings.mining, pc.field("jaccard")
    inside = (jaccard >= mining.min_jaccard) & (jaccard <= mining.max_jaccard)
    outside = ds.dataset(build.folder).count_rows(filter=~inside)
    return f"{outside:,} quadruples are out of bounds. Rebuild response_index." if outside else ""


def agrees_with_whoosh(build: Build) -> str:
    """The fast search gives Whoosh's scores on a few held-out sentences."""
    if not (sides := [side for side in SIDES if build.has(f"{side}_index")]):
        return ""
    whoosh, top = WhooshIndex(build.folder / "corpus"), build.settings.mining.top
    for side in sides:
        queries = build.corpus.tokens(side, "validation")[:_QUERIES]
        fast = Index.load(build.input(f"{side}_index")).search(queries, top)
        if not np.allclose(fast.scores, whoosh.search(side, queries, top).scores, rtol=1e-5):
            return f"Scores differ on {side}s. Rebuild {side}_index."
    return ""


def perplexity_has_fallen(build: Build) -> str:
    """Validation perplexity is finite, and lower than before training."""
    before, after = build.facts["untrained_perplexity"], build.facts["perplexity"]
    if math.isfinite(after) and after < before:
        return ""
    return f"perplexity did not fall below {before:,.0f}. Lower training.rate, or train for longer."
