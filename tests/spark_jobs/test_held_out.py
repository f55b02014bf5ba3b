from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.data.corpus import SPLITS
from spark_jobs.cleaning.rules import pair_id_of
from spark_jobs.held_out import drawn_ranks, held_out, held_out_shares
from spark_jobs.settings import CorpusSettings

SHARES = CorpusSettings(validation=0.25, test=0.25)


def exchanges_of(talks, earlier=None, shares=SHARES):
    """A talk is a list of numbers, which stand for pairs."""
    said = [(label, pair_id_of(str(n), "")) for label, talk in enumerate(talks) for n in talk]
    labels, ids = zip(*said, strict=True)
    rows = pa.table({"pair_id": ids, "stretch": labels, "place": range(len(ids))})
    ranks = drawn_ranks(rows, earlier, shares)
    return rows.append_column("split", pa.array(SPLITS).take(ranks)).take(ranks.argsort())


def ranks_of(talks, before=None, shares=SHARES):
    """Of each pair in the corpus."""
    earlier = before and pa.table(
        {"pair_id": [*before], "split": [SPLITS[r] for r in before.values()]}
    )
    exchanges = exchanges_of(talks, earlier, shares)
    found, ids = held_out(exchanges, earlier).to_pydict(), exchanges.sort_by("place")["pair_id"]
    ranks = dict(zip(found["pair_id"], found["rank"], strict=True))
    assert not any(
        row["pair_id"] in ranks for row in exchanges.to_pylist() if row["split"] == "train"
    )
    return dict.fromkeys(ids.to_pylist(), 0) | ranks


TALKS = st.lists(st.lists(st.integers(0, 200), min_size=1, max_size=4), min_size=1, max_size=40)


@given(TALKS, TALKS)
def test_no_data_moves_a_pair_away_from_training_and_the_same_data_moves_none(talks, others):
    before = ranks_of(talks)
    assert ranks_of(talks, before, CorpusSettings(validation=0.4, test=0.4)) == before
    after = ranks_of([*others, *talks], before)
    assert all(after[pair] <= rank for pair, rank in before.items())


@given(TALKS)
def test_the_same_conversations_keep_their_splits_whatever_pairs_they_share(talks):
    before = exchanges_of(talks)
    assert exchanges_of(talks, before, CorpusSettings(validation=0.4, test=0.4)) == before


@pytest.mark.parametrize(("count", "turns", "some"), [(49, 4, 0), (50, 4, 1), (45, 100, 1)])
def test_nothing_is_held_out_of_a_few_short_conversations(count, turns, some):
    talks = np.arange(count * turns).reshape(count, turns).tolist()
    assert bool(held_out(exchanges_of(talks, shares=CorpusSettings()), None)) == some


@given(st.integers(0, 10**8), st.integers(0, 10**8))
def test_held_out_shares_never_grow_with_the_corpus(pairs, more):
    settings = CorpusSettings(min_held_out=10_000)
    assert np.less_equal(
        held_out_shares(settings, pairs + more), held_out_shares(settings, pairs)
    ).all()


def test_each_split_gets_its_share_of_whole_dialogues_though_all_open_alike():
    talks = [[0, 2 * n + 1, 2 * n + 2] for n in range(4000)]
    greeting, *ranks = ranks_of(talks, shares=CorpusSettings(validation=0.1, test=0.3)).values()
    assert (greeting, ranks[::2]) == (0, ranks[1::2])
    assert [Counter(ranks)[n] / 8000 for n in range(3)] == pytest.approx([0.6, 0.1, 0.3], abs=0.02)
