"""From an FAQ to replies, and from a correction to a running server."""

import csv
import json
import shutil
import subprocess
import time
from functools import partial

import pytest
import requests

import ml
from tests.made_up import FAQ
from tests.pipeline.test_forgetting import holders
from tests.processes import BIN, running

PHONE, ASKED = FAQ[3], "is there a number I can ring?"


@pytest.fixture(scope="module")
def faq_home(protoedit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faq")
    with (folder / "faq.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *FAQ])
    for command in ["init"], ["add", "--approved", folder / "faq.csv"], ["run"]:
        protoedit(*command, "--home", folder / "home")
    assert (protoedit.said.count("left out"), "champion" in protoedit.said) == (1, True)
    return folder / "home"


@pytest.fixture
def home(faq_home, tmp_path):
    return shutil.copytree(faq_home, tmp_path / "home")


@pytest.fixture
def do(protoedit, home):
    return partial(protoedit, env={"PROTOEDIT_HOME": str(home)})


def test_an_faq_alone_answers_reports_and_shows_its_gaps(do, tmp_path):
    reply = json.loads(do("reply", ASKED, "--json"))
    assert (reply["reply"], reply["source"]) == (PHONE[1], "approved")
    assert json.loads(do("report", "--json"))["edit-plus"]["approved"]["questions"] == len(FAQ)
    (file := tmp_path / "messages.txt").write_text(f"{PHONE[0]}\nWell, who won the world cup?\n")
    groups = json.loads(do("gaps", file, "--json"))["groups"]
    assert groups == [{"messages": 1, "examples": ["Well, who won the world cup?"]}]


def test_a_server_follows_a_correction_and_its_undoing(do, home):
    def comes_to(key, expected):
        for _ in range(300):
            answer = requests.post(f"{address}/reply", json={"context": ASKED}, timeout=60).json()
            if answer[key] == expected:
                return True
            time.sleep(0.2)
        return False

    before = (home / "approved.csv").read_bytes()
    with running(BIN / "protoedit", "serve", "--home", home, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().strip()
        assert "replaces the earlier answer" in do("approve", PHONE[0], "We have no phone.")
        assert comes_to("reply", "We have no phone.")
        (home / "approved.csv").write_bytes(before)
        assert comes_to("reply", PHONE[1])
        (home / "hand-over.txt").write_text("Is there a number that I could ring?\n")
        assert comes_to("example", "Is there a number that I could ring?")


def test_a_correction_holds_for_a_rollback_and_an_export(do, protoedit, tmp_path):
    do("approve", PHONE[0], "We have no phone.")
    assert do("reply", ASKED).startswith("We have no phone.")
    assert "stale" not in protoedit.said
    do("export", "model", tmp_path / "model")
    assert ml.Responder.load(tmp_path / "model").reply(ASKED).reply == "We have no phone."
    do("models", "promote", "1")
    assert "Version 2 is the champion" in protoedit.said


def test_the_blocklist_and_forget_say_which_answer_they_remove(do, protoedit, home):
    (home / "blocklist.txt").write_text("Europe\n")
    assert "blocked" in do("approve", "Where?", "In Europe.", fails=True)
    do("refresh")
    assert "approved.csv, line 12" in protoedit.said
    assert "Europe" not in do("reply", "Do you ship abroad?")

    pair_id = json.loads(do("reply", ASKED, "--json"))["prototype"]["pair_id"]
    found = json.loads(do("forget", pair_id, "--delete-versions", "--json"))
    assert found["approved_lines"] == [11]
    assert "7946" not in do("reply", PHONE[0])
    assert [each.name for each in holders(home, "7946 0958")] == ["approved.csv"]


def test_the_commonest_past_replies_can_be_approved(protoedit, home_copy, tmp_path):
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home_copy)})
    replies = json.loads(do("gaps", "--json", "--faq", tmp_path / "faq.csv"))["replies"]
    assert [each["times"] for each in replies] == sorted(each["times"] for each in replies)[::-1]
    do("add", "--approved", tmp_path / "faq.csv")
    reply = json.loads(do("reply", replies[0]["questions"][0], "--json"))
    assert (reply["source"], reply["prototype"]["response"]) == ("approved", replies[0]["answer"])
