import json
import re

import dagster as dg
import pytest

from assets.build import Graph
from assets.build.backfills import named, wanting
from assets.build.store import Key, Store
from assets.history import open_instance
from assets.home import Home
from ml.runtime import UserError
from tests import made_up
from tests.processes import BIN, running

DAYS = ["2024-02-29.tsv", "2024-03-01.tsv", "2024-03-31.csv", "2024-04-01.tsv"]


@pytest.mark.parametrize(
    ("asset", "first", "last", "patterns", "expected"),
    [
        ("cleaned_pairs", "2024-03", "2024-03", [], DAYS[1:3]),
        ("cleaned_pairs", DAYS[1], None, ["*.tsv"], [DAYS[1], DAYS[3]]),
        ("cleaned_pairs", None, None, [], DAYS),
        ("replies", "cvae", "retrieval-default", [], ["cvae", "retrieval-default"]),
        ("replies", None, None, ["s2sa*"], ["s2sa", "s2sa-mmi"]),
    ],
)
def test_ranges_and_patterns(tmp_path, asset, first, last, patterns, expected):
    home = Home.create(tmp_path, "tiny")
    for day in DAYS:
        (home.crawl / day).touch()
    assert [key.name for key in named(Graph(home), asset, first, last, patterns)] == expected
    assert len(named(Graph(home), "replies", None, None, [])) == 6  # no baseline is trained unasked
    with pytest.raises(UserError, match="No partition"):
        named(Graph(home), asset, first, last, ["1999*"])


def test_a_bad_file_fails_its_own_partition_and_no_other(protoedit, home_copy):
    home, store = Home(home_copy), Store(Home(home_copy))
    bad, good, old = (Key("cleaned_pairs", name) for name in ("a.tsv", "b.tsv", "first.tsv"))
    (home.crawl / bad.name).write_text("no\theader\n")
    made_up.write_tsv(home.crawl / good.name, [("Hi", "Hello")])
    before = store.require(old)
    assert "a.tsv has no columns" in protoedit(
        "backfill", "--missing", "--home", home_copy, fails=True
    )
    assert (store.current(bad), store.require(good).facts["kept"]) == (None, 1)
    assert store.require(old) == before
    why = json.loads(protoedit("status", "--json", "--home", home_copy))["cleaned_pairs"]["why"]
    assert re.match(r"a.tsv: it failed. .*a.tsv has no columns", why)
    with open_instance(home) as instance:
        partitions = dg.DynamicPartitionsDefinition(name="crawl_files")
        shown = instance.get_status_by_partition(
            dg.AssetKey(bad.asset), ["a.tsv", "b.tsv"], partitions
        )
    assert [each.name for each in shown.values()] == ["FAILED", "MATERIALIZED"]
    assert wanting(Graph(home), [bad, good, old], missing=False, failed=True) == [bad]

    # Dagster's own command takes the range in one run, and fails the same way.
    before = store.require(good)
    env = {"PROTOEDIT_HOME": str(home_copy), "DAGSTER_HOME": str(home.dagster)}
    select = "-m", "pipeline.definitions", "--select", "cleaned_pairs"
    with running(
        BIN / "dagster",
        "asset",
        "materialize",
        *select,
        "--partition-range",
        "a.tsv...b.tsv",
        env=env,
    ) as run:
        assert run.wait() == 1
    assert store.require(good).folder != before.folder
    assert wanting(Graph(home), [bad, good, old], missing=False, failed=True) == [bad]


def test_a_backfill_rebuilds_fresh_partitions_too(protoedit, home_copy):
    store = Store(Home(home_copy))
    keys = [Key("replies", name) for name in ("edit-default", "retrieval-default", "edit-n-rerank")]
    before = [*map(store.require, keys)]
    protoedit("backfill", "replies", "--pattern", "*-default", "--home", home_copy)
    assert [store.require(key) != old for key, old in zip(keys, before, strict=True)] == [
        True,
        True,
        False,
    ]
