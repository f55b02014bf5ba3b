"""A team's day, on a real MLflow server: new logs, a retrain, and serving throughout."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import mlflow
import pytest
import requests

from assets.build.store import Store
from assets.home import Home
from ml.data.corpus import Corpus
from ml.model_folder import seen_pair_ids
from tests import made_up
from tests.processes import BIN, addresses, eventually, free_port, is_listening, running

NEW = [(f"Any quokkas in room {number}?", f"Quokkas fill room {number}.") for number in range(60)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    store = "--backend-store-uri", f"sqlite:///{folder}/store.db"
    command = (
        BIN / "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
        *store,
    )
    with running(*command, cwd=folder, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}):
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def chat(built_home):
    command = BIN / "protoedit", "serve", "--all-systems", "--home", built_home
    with running(*command, stdout=subprocess.PIPE) as process:
        address = process.stdout.readline().strip()
        assert addresses(process) == {"127.0.0.1"}
        yield address


def weights(uri, tmp_path):
    root = mlflow.artifacts.download_artifacts(uri, dst_path=str(tmp_path / uri[-1]))
    return next((tmp_path / root).rglob("editor/weights.safetensors")).read_bytes()


def test_the_day(protoedit, server, home_copy, tmp_path):
    env = {"MLFLOW_TRACKING_URI": server, "PROTOEDIT_HOME": str(home_copy)}
    do = partial(protoedit, env=env)
    mlflow.set_tracking_uri(server)

    def listed():
        return {each["version"]: each for each in json.loads(do("models", "list", "--json"))}

    def ask():
        asked = {"context": "Any quokkas?", "system": "retrieval-default"}
        answer = requests.post(f"{address}/reply", json=asked, timeout=60)
        assert answer.status_code == 200
        return answer.json()

    def keep_asking():
        seen = []
        while not done.wait(0.25):
            seen.append(ask()["version"])
        return seen

    do("models", "register")
    done = Event()
    with (
        running(
            BIN / "protoedit", "serve", "--all-systems", env=env, stdout=subprocess.PIPE
        ) as process,
        ThreadPoolExecutor() as pool,
    ):
        address = process.stdout.readline().strip()
        client = pool.submit(keep_asking)
        try:
            assert ask()["fallback"]
            epoch = min(json.loads(do("models", "checkpoints", "--json"))["editor"], key=int)
            do("models", "register", "--editor", epoch)

            # New logs reach both titles and the home's own build, and nothing is trained.
            made_up.write_tsv(home_copy / "crawl/monday.tsv", NEW)
            do("refresh")
            eventually(lambda: ask()["reply"].startswith("Quokkas fill"))
            assert "fill room 3" in do("reply", "Any quokkas in room 3?")
            status = json.loads(do("status", "--json"))
            assert {status[name]["why"] for name in ("editor", "responder")} == {
                "trained on older data"
            }
            versions = listed()
            assert [versions[n]["aliases"] for n in (1, 2, 3, 4)] == [
                [],
                [],
                ["champion"],
                ["challenger"],
            ]
            assert (
                versions[3]["trained_on"]
                == versions[1]["data_version"]
                != versions[3]["data_version"]
            )
            stored = [weights(f"models:/protoedit/{n}", tmp_path) for n in (1, 2, 3, 4)]
            assert stored[0] == stored[2] != stored[1] == stored[3]

            # A retrained version waits for a person's word.
            do("run", "standings")
            *_, newest = (versions := listed()).values()
            assert (newest["aliases"], newest["against"], ask()["version"]) == (
                ["challenger"],
                3,
                3,
            )
            assert newest["scored_on"] == versions[3]["scored_on"] == newest["trained_on"]
            assert newest["tests"]["average"]["difference"] == pytest.approx(
                newest["scores"]["average"] - versions[3]["scores"]["average"]
            )
            for name, number in ("challenger", newest["version"]), ("1", 1):
                do("models", "promote", name)
                eventually(lambda number=number: ask()["version"] == number)
        finally:
            done.set()
        assert {1, 3} <= set(client.result())
    assert json.loads(do("status", "--json"))["standings"]["why"] == "the champion changed"
    assert "no version '99'" in do("models", "promote", "99", fails=True)


def test_a_refreshed_model_remembers_its_training_pairs_and_old_ones_go(protoedit, home_copy):
    store, at = Store(Home(home_copy)), ("--home", home_copy)
    trained_on = Corpus(store.require("corpus").folder).read(["pair_id"], "train")["pair_id"]
    Home(home_copy).override({"registry.keep": "1"})
    shutil.move(home_copy / "crawl/first.tsv", home_copy)
    protoedit("refresh", *at)
    assert store.require("context_index").facts["pairs"] < len(trained_on)
    assert set(trained_on) <= set(seen_pair_ids(store.require("responder").folder))
    shutil.move(home_copy / "first.tsv", home_copy / "crawl")
    protoedit("refresh", *at)
    versions = json.loads(protoedit("models", "list", "--json", *at))
    assert [(each["version"], each["aliases"]) for each in versions] == [(1, []), (3, ["champion"])]
    assert len(list(home_copy.glob("mlflow/**/prototypes/pairs.arrow"))) == 2
    assert "| 3       | champion | refreshed" in protoedit("models", "list", *at)


def test_the_api_answers_as_the_command_does(protoedit, chat, built_home):
    contexts = ["Who sells owls?", "", "你喜欢喝茶吗？"]
    said = protoedit("reply", "--json", "--top", 2, "--home", built_home, stdin="\n".join(contexts))
    batch = requests.post(f"{chat}/reply", json={"contexts": contexts, "top": 2}).json()
    for ours, theirs in zip(batch["replies"], map(json.loads, said.splitlines()), strict=True):
        assert ours.keys() == {*theirs, "id", "diff", "edit"}
        assert (ours["reply"], ours["prototype"]) == (theirs["reply"], theirs["prototype"])
        assert len(ours["alternatives"]) == len(theirs["alternatives"])
    one = requests.post(f"{chat}/reply", data=json.dumps({"context": contexts[0]})).json()
    assert (one["reply"], one["version"]) == (batch["replies"][0]["reply"], 1)
    health = requests.get(f"{chat}/health").json()
    assert "edit-default" in health["systems"]
    assert health["default_system"] == one["system"] == "edit-plus"
    assert "/reply" in requests.get(f"{chat}/openapi.json").json()["paths"]


def test_the_api_takes_histories_and_a_least_confidence(chat):
    def ask(**body):
        return requests.post(f"{chat}/reply", json=body).json()

    earlier = ["Tell me about owls from Lima."]
    alone, after = ask(contexts=["Who sells?"] * 2, histories=[[], earlier])["replies"]
    assert alone["score"] == ask(context="Who sells?")["score"] != after["score"]
    assert after["score"] == ask(context="Who sells?", history=earlier)["score"]
    unsure = ask(context="Who sells?", min_confidence=1)
    assert (unsure["abstained"], unsure["reply"], unsure["diff"]) == (True, "", [])


def test_concurrent_clients_each_get_their_own_reply(chat):
    def prototype_for(thing):
        asked = {"context": thing, "system": "edit-default" if len(thing) % 2 else "edit-n-rerank"}
        return requests.post(f"{chat}/reply", json=asked).json()["prototype"]["context"]

    things = made_up.THINGS.split()[1:] * 3
    with ThreadPoolExecutor(32) as pool:
        assert all(map(str.__contains__, pool.map(prototype_for, things), things))


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ('{"context": "a"', 422, "Invalid JSON"),
        ('{"context": "\\ud800"}', 422, "Invalid JSON"),
        ("[" * 100_000, 422, "recursion limit"),
        ({}, 422, "Give one of"),
        ({"text": "a"}, 422, "text: Extra inputs"),
        ({"context": 7}, 422, "context: Input should be a valid string"),
        ({"context": "a", "top": 21}, 422, "top"),
        ({"context": "a", "system": "edit"}, 422, "no system 'edit'"),
        ({"context": "a", "system": "cvae"}, 422, "no cvae network"),
        ({"contexts": ["a"], "history": ["b"]}, 422, "one for each"),
        ({"contexts": ["a"], "histories": []}, 422, "one for each"),
        ({"context": "a", "min_confidence": 2}, 422, "min_confidence"),
        ({"min_confidence": 0.5, "context": "a", "system": "edit-default"}, 422, "no confidence"),
        ({"context": "a" * 10_001}, 413, "at most 10000 characters"),
        ({"contexts": ["a"] * 257}, 413, "at most 256"),
        ({"contexts": ["a" * 10_000] * 101}, 413, "over 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_refused_by_its_cause(chat, body, status, message):
    answer = requests.post(
        f"{chat}/reply", data=body if isinstance(body, str) else json.dumps(body)
    )
    assert answer.status_code == status
    assert message in answer.json()["error"]


def test_only_a_local_name_reaches_a_local_server(protoedit, chat, built_home):
    assert requests.get(f"{chat}/health", headers={"Host": "example.com"}).status_code == 400
    taken = "--port", chat.rpartition(":")[2]
    assert "Cannot listen" in protoedit("serve", *taken, "--home", built_home, fails=True)
