import os
from contextlib import nullcontext
from itertools import count, pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest

from ml.data.corpus import SPLITS, Corpus
from ml.data.exchanges import EXCHANGES, Exchanges
from ml.details.finder import Finder
from ml.retrieval.engines import build_index
from ml.retrieval.mining import mine
from ml.runtime import UserError
from ml.settings import MiningSettings, RetrievalSettings
from spark_jobs import java
from spark_jobs.cleaning.job import STRETCH, clean, stage
from spark_jobs.cleaning.rules import Rules
from spark_jobs.conversations import build_exchanges
from spark_jobs.mining import build_quadruples
from spark_jobs.readers import PairFile
from spark_jobs.session import spark_session, stop_spark
from spark_jobs.settings import CorpusSettings, ReadOptions, SparkSettings
from spark_jobs.splitting import build_corpus
from spark_jobs.spreading import FEW, spread
from tests import made_up

SHARES = CorpusSettings(validation=0.25, test=0.25)
HEADER = ("dialogue_id", "context", "response")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session(SparkSettings(), tmp_path_factory.mktemp("spark") / "log") as session:
        yield session
    stop_spark()


@pytest.fixture
def cleaned(spark, tmp_path):
    names = count()

    def clean_rows(rows, header=HEADER, **options):
        folder = tmp_path / f"cleaned{next(names)}"
        file = made_up.write_tsv(folder.with_suffix(".tsv"), rows, header)
        folder.mkdir()
        clean(spark, stage(PairFile(file, ReadOptions(**options)), folder), Rules())
        return folder

    return clean_rows


@pytest.fixture
def exchanges_of(tmp_path):
    names = count()

    def build(*folders, earlier=None, shares=SHARES):
        (folder := tmp_path / f"exchanges{next(names)}").mkdir()
        build_exchanges(folders, shares, folder, earlier and earlier.read(["pair_id", "split"]))
        return folder

    return build


@pytest.fixture
def corpus_of(spark, tmp_path, exchanges_of):
    names = count()

    def build(*folders, earlier=None, shares=SHARES):
        parts = [part for folder in folders for part in folder.iterdir()]
        exchanges = exchanges_of(*folders, earlier=earlier, shares=shares)
        return build_corpus(spark, parts, exchanges, tmp_path / f"corpus{next(names)}", earlier)

    return build


def dialogues(numbers, prefix="", turns=4):
    return [
        (f"{prefix}{number}", context, response)
        for number in numbers
        for context, response in pairwise(f"Talk {number} turn {turn}" for turn in range(turns))
    ]


def splits(corpus):
    rows = corpus.read(["context", "response", "split"]).to_pylist()
    return {(row["context"], row["response"]): row["split"] for row in rows}


def test_a_conversation_stays_whole_even_if_exported_twice(cleaned, corpus_of):
    once = cleaned(dialogues(range(60)))
    copies = dialogues(range(59, -1, -1), "copy")
    again = cleaned([(id_, a.upper(), b.upper()) for id_, a, b in copies])
    alone, both = corpus_of(once), corpus_of(once, again)
    assert both.read(["pair_id", "split"]) == alone.read(["pair_id", "split"])
    assert len(splits(alone)) == 180
    assert len({(pair[0].split()[1], split) for pair, split in splits(alone).items()}) == 60
    rows = [
        (SPLITS.index(row["split"]), row["pair_id"])
        for row in both.read(["split", "pair_id"]).to_pylist()
    ]
    assert rows == sorted(set(rows))


def talks_in(found):
    """Each dialogue's splits."""
    return {
        (response.split()[1], split) for (_, response), split in found.items() if "Talk" in response
    }


def test_a_dialogue_keeps_its_split_as_it_grows(cleaned, corpus_of):
    before = splits(corpus_of(cleaned(dialogues(range(60)))))
    after = splits(corpus_of(cleaned(dialogues(range(60), turns=5))))
    assert before.items() < after.items()
    assert talks_in(after) == talks_in(before)


def test_pairs_keep_the_splits_of_an_earlier_corpus_whatever_is_drawn_now(cleaned, corpus_of):
    old = corpus_of(cleaned(dialogues(range(60))), shares=CorpusSettings(validation=0.4, test=0.1))
    # Exported again under other ids, without their first turns, and with two more.
    grown = [row for row in dialogues(range(90), "new", 6) if "turn 0" not in row[1]]
    new = corpus_of(folder := cleaned(grown), earlier=old)
    assert talks_in(splits(old)) < talks_in(splits(new))
    assert len(talks_in(splits(new))) == 90
    assert not talks_in(splits(old)) < talks_in(splits(corpus_of(folder)))


def test_a_greeting_takes_no_dialogues_with_it(cleaned, corpus_of):
    greeted = [r for n in range(60) for r in [(str(n), "Hi", "Hello"), *dialogues([n])]]
    old = corpus_of(cleaned(greeted[:160]))
    found = splits(corpus_of(cleaned(greeted), earlier=old))
    assert found["Hi", "Hello"] == "train"
    assert {split for talk, split in talks_in(found) if int(talk) >= 40} == {*SPLITS}
    assert len(talks_in(found)) == 60


def test_long_dialogues_split_in_stretches_and_lone_pairs_by_context(cleaned):
    lone = [("", f"Context {number % 7}", f"Response {number}") for number in range(21)]
    table = pq.read_table(cleaned(dialogues([0], turns=2 * STRETCH + 51) + lone)).sort_by("place")
    labels = table["stretch"].to_numpy()
    assert np.flatnonzero(np.diff(labels[:-21])).tolist() == [STRETCH - 1, 2 * STRETCH - 1]
    assert len(set(labels[-21:])) == 7
    assert labels[-21:-14].tolist() == labels[-7:].tolist()


@pytest.mark.parametrize("rows", [dialogues([0]), [("0", "Hi", "long " * 31)]])
def test_a_corpus_too_small_to_split(cleaned, corpus_of, rows):
    with pytest.raises(UserError, match=r"too small to split.*Add more conversations"):
        corpus_of(cleaned(rows))


def conversations(folder):
    table = Exchanges.read(folder)
    return sorted(table.turns(rows)[0] for rows in table.conversations)


def test_exchanges_are_whole_conversations_in_order(cleaned, exchanges_of, monkeypatch):
    monkeypatch.setattr("spark_jobs.conversations._PART", 70)
    long = [(str(n), f"Talk {n} turn 3", f"Talk {n} " + "long " * 40) for n in range(60)]
    unsaid = [(str(n), "", f"Talk {n} turn 0") for n in range(60)]
    folder = exchanges_of(cleaned(unsaid + dialogues(range(60)) + long), shares=SHARES)
    assert pq.read_table(folder).schema == EXCHANGES
    assert conversations(folder) == sorted(
        [*(f"Talk {n} turn {turn}" for turn in range(4)), long[n][2].strip()] for n in range(60)
    )
    rows = Exchanges.read(folder).table.to_pylist()
    order = [(SPLITS.index(row["split"]), row["stretch"]) for row in rows]
    assert order == sorted(order)
    assert (len({*order}), len({split for split, _ in order})) == (60, 3)


def test_a_conversation_is_kept_once_but_a_repeated_pair_stays(cleaned, exchanges_of):
    hello = [(name, "Hi", "Hello") for name in "ab"]
    links = [("", "Where?", f"At https://x.org/{page}") for page in "aab"]
    first = cleaned([*hello, *dialogues([0, 1]), *links, ("", "WHERE?", "at https://x.org/b")])
    shouted = [(name, a.upper(), b.upper()) for name, a, b in dialogues([0], "copy")]
    second = cleaned([*shouted, *dialogues([1], "grown", 5), *links])
    assert conversations(exchanges_of(first, second)) == [
        *[["Hi", "Hello"]] * 2,
        [f"Talk 0 turn {turn}" for turn in range(4)],
        [f"Talk 1 turn {turn}" for turn in range(5)],
        *(["Where?", f"At https://x.org/{page}"] for page in "ab"),
    ]


def test_a_thread_is_a_conversation_and_a_sibling_opens_another(cleaned, exchanges_of):
    rows = [
        ("4", "3", "Shop", "Then tomorrow."),
        ("3", "2", "ann", "Too late."),
        ("2", "1", "Shop", "At noon."),
        ("1", "", "Ann", "When?"),
        ("5", "1", "Bo", "Never."),
        ("6", "7", "customer", "A ring"),
        ("7", "6", "Shop", "of links"),
    ]
    header = "id", "reply_to", "author", "text"
    thread = ["When?", "At noon.", "Too late.", "Then tomorrow."]
    assert conversations(exchanges_of(cleaned(rows[:5], header))) == [thread, ["When?", "Never."]]
    folder = exchanges_of(cleaned(rows, header, role="shop"))
    assert conversations(folder) == [["A ring", "of links"], thread]
    askers = {row["context"]: row["asker"] for row in pq.read_table(folder).to_pylist()}
    assert askers["When?"] == askers["Too late."] != askers["A ring"] is None


def test_one_exchange_is_enough_and_none_is_not(cleaned, exchanges_of):
    for n in range(4):
        folder = exchanges_of(cleaned(dialogues([n], turns=2)), shares=SHARES)
        assert [len(Exchanges.read(folder, split)) for split in SPLITS] == [1, 0, 0]
    with pytest.raises(UserError, match="Cleaning leaves no pair"):
        exchanges_of(cleaned([("0", "", "nothing is kept")]))


@pytest.mark.parametrize("engine", ["kernel", "whoosh"])
def test_spark_mines_what_one_process_mines(spark, tmp_path, engine):
    pairs, folder = made_up.pairs()[:90], tmp_path / "corpus"
    whole = made_up.write_corpus(
        tmp_path / "whole", train=pairs[:70], validation=pairs[70:80], test=pairs[80:]
    )
    folder.mkdir()
    for start in (0, 30, 60):  # rows must run on across parts
        pq.write_table(
            pq.read_table(whole.path)[start : start + 30], folder / f"part-{start:02}.parquet"
        )
    retrieval, mining = RetrievalSettings(engine), MiningSettings(top=70)  # so ties decide nothing
    index = build_index(whole, "response", retrieval, tmp_path / "index")
    build_quadruples(spark, Corpus(folder), tmp_path / "index", mining, retrieval, tmp_path / "out")

    expected = mine(
        np.arange(80), whole.tokens("response")[:80].combine_chunks(), index, index.search, mining
    )
    order = [("row", "ascending"), ("prototype_row", "ascending")]
    assert len(expected) > 500
    assert (
        pq.read_table(tmp_path / "out").sort_by(order).to_pylist()
        == expected.sort_by(order).to_pylist()
    )


@pytest.mark.parametrize("script", [None, "echo 'openjdk version \"11.0.2\"' >&2"])
def test_a_missing_or_old_java_is_named(monkeypatch, tmp_path, script):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path))
    monkeypatch.setattr(java, "_HOMEBREW", ())
    if script:
        (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "java").chmod(0o755)
    with pytest.raises(UserError, match=r"needs Java 17.*openjdk-17-jre-headless"):
        java.require_java()

    (program := tmp_path / "opt/openjdk@17/bin/java").parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho 'openjdk version \"17.0.9\"' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", "")
    java.require_java()
    assert os.environ["JAVA_HOME"] == str(program.parent.parent)


def test_many_texts_are_spread_over_the_workers_and_keep_their_order(spark):
    finder, texts = Finder({}, frozenset({"order"})), [f"order {n}" for n in range(FEW + 1)]
    done = spread(lambda: nullcontext(spark), lambda text: (finder(text), os.getpid()), texts)
    found, processes = zip(*done, strict=True)
    assert os.getpid() not in processes
    assert [*found[:-1]] == [*spread(None, finder, texts[:-1])]
