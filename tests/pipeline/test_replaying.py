"""`replay`, the report and the registry in a desk's home, through the installed command."""

import json
import shutil

import openpyxl
import pytest

from examples import make_desk
from tests import made_up

TICKETS = make_desk.tickets(110)


@pytest.fixture(scope="module")
def home(protoedit, once):
    """Its replies are too long for the paper's corpus, so it has none."""

    def build(folder):
        make_desk.write(folder / "desk.csv", TICKETS[:100])
        own = "--home", folder / "home"
        protoedit("init", "--preset", "tiny", *own)
        protoedit("add", folder / "desk.csv", "--role", "agent", *own)
        protoedit("run", "--set=corpus.max_words=1", "--set=replies.recognizer=none", *own)

    return once("replayed", build) / "home"


def test_the_replay_heads_the_report_and_the_versions(protoedit, home):
    assert protoedit("report", "--home", home).startswith("## Replay\n")
    reported = json.loads(protoedit("report", "--json", "--home", home))["edit-plus"]["replay"]
    again = json.loads(protoedit("replay", "--json", "--home", home))
    assert again["turns"] == reported["turns"] > again["conversations"]
    for name, row in again["systems"].items():
        assert row["hit_first"] == reported["systems"][name]["hit_first"]
    assert "| Hit first | Hit in three |" in protoedit("models", "compare", "1", "--home", home)
    (version,) = json.loads(protoedit("models", "list", "--json", "--home", home))
    assert [*version["scores"]] == ["hit_first", "hit_top_three"]
    assert version["turns"]


def test_a_file_is_read_as_the_homes_were(protoedit, home, tmp_path):
    make_desk.write(file := tmp_path / "new.csv", TICKETS[100:])
    found = json.loads(protoedit("replay", file, "--json", "--home", home))
    turns = sum(len(ticket.turns) // 2 for ticket in TICKETS[100:])
    assert (found["turns"], found["conversations"]) == (turns, 10)
    pairs = made_up.write_tsv(tmp_path / "pairs.tsv", [("Hello?", "Write to ann@example.com.")])
    assert "sent       Write to <email>." in protoedit("replay", pairs, "--home", home)
    assert "no reply by 'bot'" in protoedit(
        "replay", file, "--role=bot", "--home", home, fails=True
    )
    assert "Name one" in protoedit("replay", "--role=agent", "--home", home, fails=True)


def test_ratings_of_what_could_be_sent_reach_the_report(protoedit, home, tmp_path):
    own = "--home", shutil.copytree(home, tmp_path / "home")
    protoedit("rate", "export", tmp_path / "sheets", "--kind=send", "--raters=1", *own)
    book = openpyxl.load_workbook(path := tmp_path / "sheets" / "send-rater-1.xlsx")
    for _, conversation, _, rating in book.active.iter_rows(min_row=2):
        assert conversation.value.startswith("customer: ")
        rating.value = 2
    book.save(path)
    protoedit("rate", "import", path, *own)
    rated = json.loads(protoedit("report", "--json", *own))["edit-plus"]["replay"]["rated"]
    assert [*rated] == ["edit-plus", "semantic-search", "true-responses"]
    assert {row["send"] for row in rated.values()} == {1}
    assert "## Rated: send" in protoedit("report", *own)
