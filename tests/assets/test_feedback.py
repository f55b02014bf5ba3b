import shutil

import pyarrow.parquet as pq
import pytest

from assets.home.feedback import Entry, Feedback, shares
from ml.runtime import UserError
from ml.text.phrases import Phrases

HELLO, OWL, BYE = ["Hi", "Hello."], ["An owl, please", "Zorblatt has one."], ["Thanks", "Bye."]


def gathered(store):
    store.gather()
    assert not store.has_news()
    return [[*row.values()] for row in pq.read_table(store.gathered_file).to_pylist()]


def test_a_ticket_counts_once_and_the_last_word_wins(tmp_path):
    store = Feedback(tmp_path / "feedback")
    assert (store.counts(), store.has_news()) == ({}, False)
    store.put(Entry("a", 1, "as_is", [HELLO]))
    store.put(Entry("b", 1, "as_is", [HELLO, BYE]))
    store.put(Entry("b", 1, "edited", [HELLO, OWL]))
    store.put(Entry("c", 2, "as_is", [["Where?", "At {place}."]]))
    store.put(Entry("d", 1, "unaided", []))
    assert store.has_news()
    assert gathered(store) == [["b", *HELLO], ["b", *OWL]]
    assert shares(store.counts()[1]) == {"as_is": 0.5, "edited": 0.5, "discarded": 0}


def test_what_is_purged_leaves_no_byte_even_in_another_servers_file(tmp_path):
    store, other, phrases = Feedback(tmp_path / "a"), Feedback(tmp_path / "b"), Phrases()
    store.put(Entry("a", 1, "edited", [OWL]))
    other.put(Entry("b", None, "edited", [HELLO, OWL, BYE] * 200))
    shutil.copy(other.folder / "feedback.db", store.folder / "other.db")
    assert len(gathered(store)) == 601
    phrases.add_phrase("zorblatt")
    store.purge(phrases)
    assert len(gathered(store)) == 400
    assert not any(b"Zorblatt" in file.read_bytes() for file in store.folder.iterdir())
    assert store.counts()[1]["edited"] == 1


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "odd.db").write_text("no database" * 20)
    with pytest.raises(UserError, match=r"odd\.db cannot be used"):
        Feedback(tmp_path).gather()
