"""An editor is trained on a made-up corpus, and asked about combinations that it never saw."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ml
from ml.evaluation.comparison import Comparison
from ml.evaluation.judge import Judge
from ml.evaluation.replies import answer_pairs, held_out_pairs
from ml.evaluation.vectors import WordVectors
from ml.model_folder import derive_model_folder, held_pairs
from ml.retrieval import prototypes
from ml.retrieval.index import Index
from ml.retrieval.mining import mine
from ml.settings import MiningSettings, RetrievalSettings
from ml.systems import SYSTEMS
from ml.text.phrases import Phrases
from tests import made_up
from tests.processes import eventually, running

RETRIEVING = [
    n for n, e in SYSTEMS.items() if e.family != "generates" and not (e.ablates or e.edits)
]
THINGS = made_up.THINGS.split()
# A sixth of the pairings of a frame and a thing occur nowhere in training.
UNSEEN = [each for each in made_up.COMBINATIONS if (each[0] + THINGS.index(each[1])) % 6 == 0]
# The command runs with none of the libraries that a bare training machine lacks.
BARE = (
    "import runpy, sys; sys.modules.update(dict.fromkeys("
    "'dagster pyspark mlflow whoosh gensim'.split()));"
    "runpy.run_module('ml.training', run_name='__main__')"
)


FILES = "corpus.parquet", "quadruples.parquet", "exchanges.parquet"
QUICK = "--preset=tiny", "--replies.recognizer=none"


def train(*arguments):
    command = [sys.executable, "-c", BARE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    seen = [each for each in made_up.COMBINATIONS if each not in UNSEEN]
    np.random.default_rng(0).shuffle(seen)
    pairs = [made_up.pair(*each) for each in seen]
    test = [made_up.pair(*UNSEEN[0]), ("xyzzy", "My aunt sells tea.")]
    splits = {"train": pairs[60:], "validation": pairs[:60], "test": test}
    corpus = made_up.write_corpus(folder / "corpus.parquet", **splits)
    made_up.write_exchanges(folder / "exchanges.parquet", **splits)
    responses = corpus.tokens("response", "train").combine_chunks()
    index, pair_ids = Index.build(responses), corpus.read(["pair_id"])["pair_id"]
    mined = mine(np.arange(len(index)), responses, index, index.search, MiningSettings(top=200))
    ids = {
        "pair_id": pair_ids.take(mined["row"]),
        "prototype_id": pair_ids.take(mined["prototype_row"]),
    }
    pq.write_table(pa.table(ids), folder / "quadruples.parquet")
    done = train(
        *(*(folder / name for name in FILES), folder / "model", *QUICK),
        *("--training.steps", 700, "--training.batch", 64, "--training.rate", 0.004),
    )
    assert done.returncode == 0, done.stderr
    return folder, corpus, json.loads(done.stdout)


@pytest.fixture(scope="module")
def responder(trained):
    return ml.Responder.load(trained[0] / "model")


def test_the_changed_word_reaches_the_reply_in_unseen_combinations(responder):
    contexts, responses = zip(*(made_up.pair(*each) for each in UNSEEN), strict=True)

    def accuracy(system):
        answers = responder.answer(contexts, system)
        return np.mean(
            [reply.reply == true for (reply,), true in zip(answers, responses, strict=True)]
        )

    assert accuracy("retrieval-default") == 0
    assert accuracy("edit-default") >= 0.9


def test_the_networks_use_their_inputs(trained):
    editor, matcher = trained[2]["editor"], trained[2]["matcher"]
    assert editor["perplexity"] < 1.1
    assert editor["perplexity_with_shuffled_edits"] > 1.5 * editor["perplexity"]
    assert editor["perplexity_with_shuffled_prototypes"] > 1.5 * editor["perplexity"]
    assert matcher["recall_at_2"] > 0.8


def test_a_reply_shows_its_prototype_and_its_edits(responder):
    reply = responder.reply("Do you like tea in Oslo?", "edit-default")
    assert reply.prototype["context"].startswith("Do you like")
    old = reply.prototype["context"].split()[3]
    assert (reply.inserted, reply.deleted) == ({"tea": 1.0}, {old: 1.0})
    assert str(reply) == "I really like tea."


@pytest.mark.parametrize("system", RETRIEVING)
def test_a_short_context_gets_the_same_reply_beside_a_long_one(responder, system):
    alone = responder.reply("like figs", system)
    _, (beside,), _ = responder.answer(["who sells owls " * 10, "like figs", "xyzzy"], system)
    assert (beside.reply, beside.prototype) == (alone.reply, alone.prototype)
    assert beside.score == pytest.approx(alone.score, abs=1e-4)


@pytest.mark.parametrize("system", RETRIEVING)
def test_suggestions_differ_and_are_ranked(responder, system):
    replies = responder.suggest("Who sells owls near Lima or tea to Oslo?", 2, system)
    assert len({reply.reply for reply in replies}) == 2
    assert replies[0].score >= replies[1].score


@pytest.mark.parametrize("text", ["", "  ", "???", "xyzzy plugh", "\ud800"])
def test_a_context_with_no_known_word_gets_a_marked_fallback(responder, trained, text):
    reply = responder.reply(text, "edit-n-rerank")
    assert (reply.fallback, reply.prototype, reply.score) == (True, None, None)
    assert reply.reply in trained[1].read(["response"], "train")["response"].to_pylist()


@pytest.mark.parametrize("text", ["  ", "xyzzy plugh \ud800"])
def test_edit_plus_quotes_nothing_for_an_empty_or_odd_message(responder, text):
    reply = responder.reply(text)
    assert (reply.fallback, reply.reply, reply.reason) == (False, "", "off-topic")


def test_the_end_of_a_very_long_context_is_answered(responder):
    assert not responder.reply("blah " * 1_000_000 + "who sells owls?", "edit-default").fallback


def test_a_fallback_counts_in_evaluation(responder, trained):
    corpus = trained[1]
    training = corpus.tokens("response", "train")
    table = answer_pairs(responder, "edit-default", held_out_pairs(corpus, "test"))
    judge = Judge(
        table["response"].to_pylist(), np.arange(2), WordVectors.train(training), training
    )
    scores = Comparison(judge, {"edit-default": table, "retrieval-default": table}, {}).rows()[
        "edit-default"
    ]
    assert (scores["contexts"], scores["fallbacks"], scores["originality"]) == (2, 1, 0.5)


def test_a_model_folder_holds_no_pickle_and_no_held_out_pair(trained):
    files = [path for path in (trained[0] / "model").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {
        ".json",
        ".npy",
        ".onnx",
        ".arrow",
        ".parquet",
        ".safetensors",
    }
    assert not [path for path in files if b"xyzzy" in path.read_bytes()]
    assert not [path for path in files if path.name.startswith("contexts")]


def test_what_is_withheld_later_reaches_no_reply(trained, tmp_path):
    (withheld := Phrases()).add_phrase("tea")
    asked = ["Who sells tea near Oslo?", "Do you like tea in Lima?"]
    derive_model_folder(tmp_path / "derived", trained[0] / "model", {}, withheld)
    assert (
        "tea" in ml.Responder.load(trained[0] / "model").reply(asked[0], "retrieval-default").reply
    )
    for responder in (
        ml.Responder.load(trained[0] / "model", withheld=withheld),
        ml.Responder.load(tmp_path / "derived"),
    ):
        for system in responder.answerers:
            replies = [each for some in responder.answer(asked, system, 20) for each in some]
            assert not any(each.fallback for each in replies)
            assert "tea" not in str([(each.reply, each.prototype) for each in replies])
    assert "tea" not in str(held_pairs(tmp_path / "derived")["response"].to_pylist())


def test_a_system_whose_network_is_absent_says_how_to_get_it(responder):
    with pytest.raises(ml.UserError, match=r"no s2sa network.*run --all"):
        responder.reply("hi", "s2sa-mmi")


def test_other_folders_are_refused(trained, tmp_path):
    with pytest.raises(ml.UserError, match="not a model folder"):
        ml.Responder.load(tmp_path)
    later = shutil.copytree(trained[0] / "model", tmp_path / "later")
    (later / "model.json").write_text('{"format": 99}')
    with pytest.raises(ml.UserError, match="later release"):
        ml.Responder.load(later)


def test_training_refuses_the_wrong_file_and_leaves_nothing(trained, tmp_path):
    done = train(*[trained[1].path] * 3, tmp_path / "model")
    assert done.returncode == 1
    assert done.stderr.endswith("`protoedit export quadruples PATH`.\n")
    assert not list(tmp_path.iterdir())


def test_training_called_without_exchanges_says_how_to_get_them(trained, tmp_path):
    done = train(*(trained[0] / name for name in FILES[:2]), tmp_path / "model", *QUICK)
    assert (done.returncode, "`protoedit export exchanges" in done.stderr) == (1, True)


def test_prototypes_in_several_batches(trained, responder, tmp_path, monkeypatch):
    monkeypatch.setattr(prototypes, "BATCH", 100)
    prototypes.build_prototypes(trained[1], RetrievalSettings(), tmp_path)
    batched, asked = prototypes.Prototypes(tmp_path, RetrievalSettings()), ["tea oslo", "?", "who"]
    assert len(batched.pairs.to_batches()) == 6
    assert batched.find(asked, 50) == responder.model.parts["prototypes"].find(asked, 50)


def test_training_that_was_killed_goes_on_where_it_stopped(trained, tmp_path):
    files = (trained[0] / name for name in FILES)
    arguments = *files, tmp_path / "model", *QUICK, "--training.steps=30"
    with running(sys.executable, "-c", BARE, *arguments):
        eventually(lambda: [*tmp_path.glob("*/*/.matcher/checkpoint.safetensors")], every=0.005)
    said = train(*arguments).stderr
    assert ("editor" in said, "matcher: resuming at step" in said) == (False, True)
    assert [*tmp_path.iterdir()] == [tmp_path / "model"]
    assert ml.Responder.load(tmp_path / "model").reply("Who sells tea?").system == "edit-plus"
