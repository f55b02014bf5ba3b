"""The replay's rules, and the whole of it on the made-up desk."""

import json
from copy import deepcopy

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ml
from examples import make_desk
from ml.data.exchanges import Exchanges
from ml.evaluation.replay.foreign import ForeignDetails
from ml.evaluation.replay.measures import is_hit, words_to_type
from ml.evaluation.replay.ratings import add_send_ratings, send_key
from ml.evaluation.replay.search import SEARCH
from ml.evaluation.replay.summary import summarize
from ml.evaluation.replay.turns import answer_turns, replay
from ml.evaluation.replay.unseen import unseen_conversations
from ml.evaluation.report.advice import advise
from ml.evaluation.report.findings import Findings
from ml.evaluation.report.replay import markdown_cases, worst_cases
from ml.manifest import Manifest
from ml.parts import PartBuild
from ml.settings import DecodingSettings, MethodSettings, RepliesSettings, TrainingSettings
from ml.systems import PLUS, SYSTEMS

TICKETS = make_desk.tickets(150)
TRAINING, HELD_OUT = TICKETS[:120], TICKETS[120:]
SENT = [
    *(f"Hi {name}. We open at 9. See https://example.com/help." for name in ("Al", "Bo", "Cy")),
    *(f"It ships in {days} days, and your order is safe." for days in (2, 2, 2, 5)),
    "Your code is 7731.",
]


def exchanges_of(tickets, split):
    texts = ([text for _, text in ticket.turns] for ticket in tickets)
    return Exchanges.of([[*zip(said[::2], said[1::2], strict=True)] for said in texts], split)


def answered(replies, sent="Yes."):
    """A conversation for each reply and its confidence."""
    asked = Exchanges.of([[(str(number), sent)] for number in range(len(replies))])

    def answer(turns):
        reply, confidence = replies[int(turns[-1])]
        return {"reply": reply, "confidence": confidence, "alternatives": ["Yes"], "blanks": []}

    return answer_turns({PLUS: answer, SEARCH: answer}, asked)


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    pq.write_table(exchanges_of(TRAINING, "train").table, folder / "exchanges")
    parts = {name: folder / name for name in SYSTEMS[PLUS].parts}
    settings = MethodSettings(
        training=TrainingSettings(steps=50), replies=RepliesSettings(recognizer="none")
    )
    for name, part in parts.items():
        PartBuild(name, part, parts | {"exchanges": folder / "exchanges"}, settings).run()
    return replay(ml.Responder(parts, Manifest(DecodingSettings())), exchanges_of(HELD_OUT, "test"))


@pytest.mark.parametrize(
    ("reply", "said", "found"),
    [
        ("Hi Bo. We open at 9. See https://example.com/help.", "this is bo", []),
        ("Hi Bo.", "about my boots", ["Bo"]),
        ("Bo, I'm told that it is with Dr. Lee.", "my dr", ["Bo", "Lee"]),
        ("We open at 8.", "", ["8"]),
        ("It ships in 2 days, and your order is safe.", "order 1234", ["2"]),
        ("Your code is 7731.", "", ["7731"]),
        ("See https://example.com/r/abc.", "", ["https://example.com/r/abc"]),
        ("Come at 2pm with AB-12, Mr McCoy.", "mr mc coy, ab12. at 2 PM?", []),
        ("Your Order goes to {name} at <email>.", "", []),
        ("Do this: 1. Pack it.\n2) Post it to box 3.", "", ["3"]),
        ("您的订单4471已发货。", "订单号是4470", ["4471"]),
    ],
)
def test_a_detail_is_foreign_unless_it_was_said_or_always_is(reply, said, found):
    foreign = ForeignDetails(Exchanges.of([[("Well?", sent)] for sent in SENT]))
    assert foreign(reply, [said]) == found


def test_one_conversation_makes_no_standing_fact():
    foreign = ForeignDetails(Exchanges.of([[("Well?", "Your code is 7731.")] * 5]))
    assert foreign("Your code is 7731.", ["Well?"]) == ["7731"]


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        ("it goes to ann lee today!", 0),
        ("It goes to {name} today.", 2),
        ("Well, it went to Ann Lee.", 3),
        ("", 6),
    ],
)
def test_words_left_to_type(reply, count):
    assert words_to_type(reply, "It goes to Ann Lee today.") == count


def test_no_reply_is_no_hit_and_a_threshold_trades_coverage_for_precision():
    assert not is_hit("", "4471")
    table = answered([("Yes!", 0.85), ("No.", 0.3), ("Never.", 0.45), ("", 0)])
    row = summarize(table)["systems"][PLUS]
    assert (row["hit_first"], row["hit_top_three"]) == (0.25, 1)
    found = {at["threshold"]: (at["coverage"], at["precision"]) for at in row["thresholds"]}
    assert [found[at] for at in (0, 0.3, 0.4, 0.8, 0.9)] == [
        *[(0.75, 1 / 3)] * 2,
        *((0.5, 0.5), (0.25, 1), (0, None)),
    ]
    assert [case["reply"] for case in row["worst"]["misses"]] == ["Never.", "No."]


def test_the_rule_catches_semantic_search_quoting_other_customers(turns):
    others = {each for ticket in TRAINING for each in ticket.details if len(each) > 4}
    searched = [turn for turn in turns.to_pylist() if turn["system"] == SEARCH]
    leaks = [turn for turn in searched if any(each in turn["reply"] for each in others)]
    assert len(leaks) > 10
    assert all(turn["foreign"] for turn in leaks)
    assert {turn["reply"] for turn in searched} <= {*exchanges_of(TRAINING, "train").responses}
    assert all(len({turn["reply"], *turn["alternatives"]}) == 3 for turn in searched)
    ours, theirs = summarize(turns)["systems"].values()
    assert ours["foreign"] < theirs["intervals"]["foreign"][0]
    assert theirs["hit_top_three"] >= theirs["hit_first"] > 0.1
    assert "thresholds" not in theirs


def test_a_sheet_gives_nothing_away_and_its_ratings_add_up(turns):
    key, conversations = send_key(turns, 20, 2)
    rows, summary = key.to_pylist(), summarize(turns)
    assert len(conversations) == 20
    assert all(text.startswith("customer: ") for text in conversations.values())
    assert len({text[:80] for text in conversations.values()}) == 20  # a turn of each
    assert not any(ticket.turns[0][1] in str(rows) for ticket in HELD_OUT)
    true = {row["item"] for row in rows if row["system"] == "true-responses"}
    ratings = {row["item"]: 2 if row["item"] in true else 1 for row in rows}
    used = add_send_ratings(found := deepcopy(summary), turns, [key], ratings)
    assert used == ratings.keys()
    shares = {name: row["send"] for name, row in found["rated"].items()}
    assert shares[SEARCH] < shares["true-responses"] == 1
    assert found["rated"][PLUS]["ratings"] == 2 * found["rated"][PLUS]["replies"] == 40

    add_send_ratings(found := deepcopy(summary), turns, [key], dict.fromkeys(ratings, 2))
    assert found["rated"][SEARCH]["sendable"] < found["rated"][SEARCH]["send"] == 1
    changed = [t | {"reply": "New."} if t["system"] == PLUS else t for t in turns.to_pylist()]
    add_send_ratings(summary, pa.Table.from_pylist(changed), [key], ratings)
    assert [*summary["rated"]] == [SEARCH, "true-responses"]


def test_a_shared_goodbye_does_not_make_a_conversation_seen():
    talks = Exchanges.of([[("a", "b")] * 2] * 3)
    ids = pa.array(["new", "bye", "old", "newer", "bye", "bye"])
    talks = Exchanges(talks.table.set_column(0, "pair_id", ids))
    unseen = unseen_conversations(talks, pa.array(["bye", "old"]), talks.table["pair_id"])
    assert unseen.table["pair_id"].to_pylist() == ["new", "bye"]


def test_a_report_of_the_replay_alone_keeps_users_text_as_text(tmp_path):
    summary = summarize(answered([("<marquee>\n# \x1b[31mNo", 0.9)], "<blink>"))
    Findings({}, {}, {}, [("read", 1, "")], {"selector": {}}, None, {}, summary).write(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("&lt;marquee" in page, "<marquee" in page, "<blink" in page) == (True, False, False)
    assert (tmp_path / "report.md").read_text("utf-8").startswith("## Replay")
    rows = json.loads((tmp_path / "report.json").read_bytes())
    assert rows == {PLUS: {"kind": "system", "replay": summary}}
    assert "    reply      <marquee> # No\n" in markdown_cases(worst_cases(summary)[0])


def test_the_advice_gives_the_lowest_threshold_that_reaches_each_precision():
    sure, unsure = [("Yes", 0.85)] * 30, [("Yes", 0.25)] * 10 + [("No", 0.25)] * 20
    advice = advise(summarize(answered(sure + unsure, "Yes")), None)
    assert advice.headline == "Use edit-plus."
    assert "really sent in 67%" in advice.reasons[0]
    (rows,) = advice.table().groups
    assert [[cell.text for cell in rows[wanted]] for wanted in ("60%", "70%")] == [
        ["--min-confidence 0.0", "1.000", ".667"],
        ["--min-confidence 0.3", ".500", "1.000"],
    ]
    few = advise(summarize(answered(sure[:5] + unsure, "Yes")), None)
    assert few.table().groups[0]["70%"][0].text == "out of reach"
    chat = advise(summarize(answered([("No", 0.1)] * 30, "Yes")), None)
    assert (chat.headline.startswith("Try edit-lm"), chat.thresholds) == (True, ())
