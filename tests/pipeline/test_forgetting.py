"""What is private, from the crawl files to the replies."""

import json
import shutil
import subprocess
from functools import partial

import mlflow
import pyarrow.parquet as pq
import pytest
import requests

import ml
from assets.build.store import Store
from assets.home import Home
from assets.registry import versions as registry
from ml.data.corpus import Corpus
from ml.pretrained.hub import NETWORK, TOKENIZER
from ml.text.tokens import MASKS
from tests import made_up
from tests.processes import BIN, eventually, running

TALKS = {
    "by-id": ["Which vault is yours?", "Mine is at zorblatt grove.", "Fine."],
    "whole": ["I am wendolyn quirke", "Fine.", "grimsby " * 40, "Thanks from thistledown"],
    "long": ["Any word yet?", "Dear fizzwick,\n\n" + "all is well. " * 20],
    "phrase": ["Where is the key?", "Under the snarkle pot, dear."],
    **{f"t{n}": [f"How is room {n}?", "Fine.", f"Room {n} it is."] for n in range(15)},
    **{
        f"p{n}": [f"What is the phone of shop {n}?", f"Call 415-555-01{n:02} now."]
        for n in range(40)
    },
}
SECRETS = ("zorblatt", "wendolyn", "snarkle", "grimsby", "fizzwick")
WORD_LISTS = {"vocabulary.json", "words.json"}  # the networks' own, and the language's


@pytest.fixture(scope="module")
def private_home(protoedit, built_home, tmp_path_factory):
    """Retrained, with details to mask, a blocklist, and two aligned files."""
    folder = tmp_path_factory.mktemp("private")
    home = shutil.copytree(built_home, folder / "home")
    records = (json.dumps({"id": name, "dialog": turns}) for name, turns in TALKS.items())
    (folder / "talks.jsonl").write_text("\n".join(records))
    (folder / "said").write_text("Any quokkas?\n")
    (folder / "heard").write_text("Not one quokka.\n")
    (home / "blocklist.txt").write_text("\ufeffJAZZ\r\n\r\naunt sells tea\r\n")
    protoedit("add", folder / "*.jsonl", "--home", home)
    protoedit("add", folder / "said", folder / "heard", "--format", "parallel", "--home", home)
    protoedit("run", "--home", home)
    return home


def corpus_of(home):
    return (
        Corpus(Store(Home(home)).require("corpus").folder)
        .read(["pair_id", "context", "response"])
        .to_pylist()
    )


def holders(home, word):
    """The files outside crawl/ that hold a word. Parquet is compressed, so it is read.

    The pretrained encoder's hold any short word.
    """
    files = (path for path in home.rglob("*") if path.is_file() and path.parent.name != "crawl")
    files = (path for path in files if path.name not in (NETWORK, TOKENIZER))
    return [
        path
        for path in files
        if word.encode()
        in (
            str(pq.read_table(path).to_pydict()).encode()
            if path.suffix == ".parquet"
            else path.read_bytes()
        ).lower()
    ]


def test_no_reply_holds_a_detail_a_mask_or_a_blocked_phrase(private_home):
    responses = {pair["response"] for pair in corpus_of(private_home)}
    assert {"Call <phone> now.", "Not one quokka."} <= responses
    assert not holders(private_home, "415-555")
    responder = ml.Responder.load(Store(Home(private_home)).require("responder").folder)
    assert "<phone>" in responder.model.parts["vocabulary"].vocabulary.ids
    asked = [
        "What is the phone of shop 3?",
        "Who sells tea near Oslo?",
        "Do you like jazz in Lima?",
        "?",
    ]
    for system in responder.systems:
        for reply in (each for some in responder.answer(asked, system, 20) for each in some):
            said = f"{reply.reply} {reply.prototype and reply.prototype['response']}".lower()
            assert not any(each in said for each in (*MASKS, "jazz", "aunt sells tea"))
    mined = pq.read_table(Store(Home(private_home)).require("quadruples").folder)
    pairs = corpus_of(private_home)
    assert not any("<" in pairs[row]["response"] for row in mined["prototype_row"].to_pylist())


def test_forgetting(protoedit, private_home, tmp_path):
    home = shutil.copytree(private_home, tmp_path / "home")
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home)})
    do("rate", "export", tmp_path / "sheets")
    before = corpus_of(home)
    (pair_id,) = (pair["pair_id"] for pair in before if "zorblatt" in pair["response"])
    assert all(holders(home, word) for word in SECRETS)
    assert "No crawl file or version holds" in do("forget", "--phrase", "snorkle pot", fails=True)
    assert not (home / "forgotten.json").exists()

    long = json.loads(do("search", "fizzwick", "--json"))
    assert long["response"] == TALKS["long"][1].strip()

    request = pair_id, long["pair_id"], "--dialogue", "whole", "--phrase", "Snarkle  pot", "--json"
    found = json.loads(do("forget", *request))
    assert found["crawl_files"] == {"talks.jsonl": 7}
    assert found["removed_assets"] == [
        "word_vectors",
        "replies",
        "scores",
        "replay",
        "report",
    ]
    assert (found["versions_with_prototypes"], found["versions_with_weights"]) == ([2], [2, 4])
    after = corpus_of(home)
    assert len(before) - len(after) == 4
    assert sum(pair["response"] == "Fine." for pair in after) == 15  # a commonplace stays
    assert do("search", "zorblatt OR snarkle OR fizzwick") == ""

    # A rollback brings nothing back, in protoedit or in MLflow's own model.
    asked = "Where is the key?\nWhich vault is yours?\nWhich one?\n"
    said = do("reply", "--model", "models:/protoedit/2", "--top", 9, stdin=asked).lower()
    assert "prototype" in said
    assert not any(word in said for word in SECRETS)
    do("models", "promote", 2)
    mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow/mlflow.db")
    with registry.downloaded("models:/protoedit@champion", None) as champion:
        assert {path.name for word in SECRETS for path in holders(champion, word)} == {
            "vocabulary.json"
        }
    assert registry.find("champion").origin.parent == "2"

    assert json.loads(do("forget", "--delete-versions", "--json"))["deleted_versions"] == [2, 5]
    for word in SECRETS:  # what is left is the weights' own list of words
        assert {path.name for path in holders(home, word)} <= {"vocabulary.json"}

    made_up.write_tsv(
        home / "crawl" / "again.tsv", [("Else?", TALKS["by-id"][1].upper()), ("New?", "Yes.")]
    )
    do("run", "corpus", "--set", "corpus.max_words=50")
    said = str(corpus_of(home)).lower()
    assert "new?" in said
    assert not any(word in said for word in (*SECRETS, "thistledown"))


def test_nothing_that_was_killed_keeps_it(protoedit, home_copy, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    env = {"PROTOEDIT_HOME": str(home_copy), "TMPDIR": str(temporary)}
    do = partial(protoedit, env=env)
    models = home_copy / "mlflow/artifacts/models"
    with running(BIN / "protoedit", "models", "register", env=env):
        eventually(lambda: len([*models.rglob("prototypes/pairs.arrow")]) > 1, every=0.002)
    (backup := home_copy / "mlflow/backups/mlflow-1.db").parent.mkdir()
    backup.write_text("owls")
    assert holders(home_copy / ".scratch", "owls")

    with running(
        BIN / "protoedit", "serve", "--all-systems", env=env, stdout=subprocess.PIPE
    ) as server:
        address = server.stdout.readline().strip()

        def says_it():
            asked = {"context": "Who sells owls?", "system": "retrieval-default"}
            return "owls" in requests.post(f"{address}/reply", json=asked, timeout=60).text

        assert says_it()
        with running(BIN / "protoedit", "forget", "--phrase", "owls", "--delete-versions", env=env):
            eventually(lambda: [*home_copy.glob("forgetting/*.json")], every=0.01)
        eventually(lambda: not says_it())
    assert "interrupted" in json.loads(do("status", "--json"))["forget"]["why"]
    assert holders(home_copy / "dagster", "banned")
    do("refresh")
    assert "forget" not in json.loads(do("status", "--json"))
    assert {path.name for path in holders(home_copy, "owls")} <= WORD_LISTS
    assert not holders(temporary, "owls")

    do("forget", "--phrase", "banned", "--delete-versions")
    assert {path.name for path in holders(home_copy, "banned")} <= WORD_LISTS
