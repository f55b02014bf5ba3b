import pytest

from assets.build import ASSETS, Graph
from assets.build.store import Key, Output, Recipe, Store
from assets.home import Home
from assets.home.crawl import add_files, crawl_files
from assets.home.settings import assign
from ml.runtime import UserError
from spark_jobs.settings import ReadOptions
from tests import made_up

PLUS_PARTS = {"vector_index", "selector", "calibration", "adapter", "lm_calibration", "replay"}
EVALUATION = {"replies", "scores", "report", "standings"}


def planned(home, *names):
    graph = Graph(home)
    return graph.plan(graph.select(names))


def test_assets_are_listed_after_their_inputs():
    names = list(ASSETS)
    assert all(set(spec.inputs) <= set(names[: names.index(name)]) for name, spec in ASSETS.items())


@pytest.mark.parametrize(
    ("key", "value", "stale"),
    [
        ("spark.memory", "3g", set()),
        ("evaluation.contexts", "7", {"replay", *EVALUATION}),
        ("training.device", "cpu", set()),
        ("evaluation.vectors", "other.txt", {"word_vectors", "scores", "report", "standings"}),
        ("decoding.beam", "7", {"responder", *EVALUATION}),
        ("mining.top", "7", {"quadruples", "editor", "responder", *EVALUATION}),
        (
            "model.words",
            "70",
            {"vocabulary", "editor", "matcher", "responder", *EVALUATION},
        ),
        ("replies.details", "keep", {"skeletons", *PLUS_PARTS, "responder", *EVALUATION}),
        (
            "replies.encoder",
            "other",
            {"encoder", "approved", *PLUS_PARTS, "responder", *EVALUATION},
        ),
        (
            "corpus.test",
            "0.1",
            {name for name in ASSETS if not ASSETS[name].on_request} - {"cleaned_pairs"},
        ),
    ],
)
def test_a_setting_makes_stale_only_what_uses_it(home_copy, key, value, stale):
    with (home := Home(home_copy)).editing_settings() as document:
        assign(document, key, value)
    assert {key.asset for key in planned(home)} == stale


def test_only_the_changed_file_is_cleaned_again(home_copy):
    home = Home(home_copy)
    (home.crawl / "first.tsv").touch()
    assert not planned(home)
    made_up.write_tsv(home.crawl / "first.tsv", [("a", "b")])
    tables = [Key("exchanges"), Key("corpus")]
    assert planned(home, "corpus") == [Key("cleaned_pairs", "first.tsv"), *tables]
    assert Graph(home).asset_status("cleaned_pairs") == ("stale", "first.tsv: the file changed")
    (home.crawl / "first.tsv").unlink()
    assert Graph(home).asset_status("corpus") == ("stale", "cleaned_pairs[first.tsv] is gone")


def test_a_failed_build_leaves_the_last_one_and_old_builds_go(tmp_path):
    store, key = Store(Home(tmp_path)), Key("cleaned_pairs", "day/1%.csv")
    for version in "abc":
        with store.new_folder(key) as folder:
            store.publish(key, Output(folder, version, Recipe("1", {}, {}), {}, []))
    with pytest.raises(ZeroDivisionError), store.new_folder(key):
        _ = 1 / 0
    store.keep_partitions("cleaned_pairs", {key.partition})
    assert store.current(key).version == "c"
    assert sum(path.is_dir() for path in folder.parent.iterdir()) == 2
    store.keep_partitions("cleaned_pairs", [])
    assert store.current(key) is None


def test_adding_never_replaces_a_file_and_is_all_or_nothing(tmp_path):
    home, file = Home.create(tmp_path / "home", "tiny"), tmp_path / "log.tsv"
    for response in ("one", "one", "two"):
        add_files(home, [made_up.write_tsv(file, [("a", response)])], ReadOptions())
    assert sorted((home.crawl / name).read_text()[-4:] for name in crawl_files(home)) == [
        "one\n",
        "two\n",
    ]
    with pytest.raises(UserError, match="no file"):
        add_files(home, [made_up.write_tsv(file, [("a", "three")]), tmp_path / "no"], ReadOptions())
    assert len(crawl_files(home)) == 2


def test_adding_a_file_again_keeps_the_options_that_it_is_not_given(tmp_path):
    home = Home.create(tmp_path / "home", "tiny")
    file = made_up.write_tsv(
        tmp_path / "log.tsv", [("7", "a", "b")], ("chat", "context", "response")
    )
    add_files(home, [file], ReadOptions(dialogue_column="chat"))
    add_files(home, [file], ReadOptions())
    assert home.settings().files == {"log.tsv": ReadOptions(dialogue_column="chat")}
