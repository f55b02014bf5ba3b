"""A model folder behind a key, with only the libraries of the serving install."""

import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files, requires
from pathlib import Path

import openai
import pytest
import requests
from packaging.requirements import Requirement
from prometheus_client.parser import text_string_to_metric_families

from assets.home.feedback import Feedback
from pipeline.serving.feedback import outcome_of
from tests.desks import desk_model
from tests.processes import eventually, served

ROOT = Path(__file__).parents[2]
KEY, SITE = "a-made-up-key", "https://desk.example"
ENV, BEARER = {"PROTOEDIT_API_KEY": KEY}, {"Authorization": f"Bearer {KEY}"}
WHERE, OFF_TOPIC = "Hi, I'm Ada. Where is my order 448812?", "Who won the world cup?"
BATCH = {"contexts": [f"{WHERE} It is parcel {n}. " * 30 for n in range(256)], "top": 20}


def serving_install(folder):
    """A Python that has only the libraries that serving.txt brings."""
    lines = (ROOT / "serving.txt").read_text().splitlines()
    waiting, brought = [line for line in lines if not line.startswith("#")], {"protoedit"}
    while waiting:
        needed = Requirement(waiting.pop())
        if (not needed.marker or needed.marker.evaluate()) and needed.name not in brought:
            brought.add(needed.name)
            waiting += requires(needed.name) or ()
    places = {Path(f.dist.locate_file(f.parts[0])) for name in brought for f in files(name)}
    for place in places:
        if place.name != "..":
            (folder / place.name).symlink_to(place)
    assert not {"torch", "pyspark", "dagster", "mlflow", "numba"} & {p.name for p in places}
    path = f"import sys; sys.path += {[str(ROOT), str(folder)]}"
    return sys.executable, "-IS", "-c", f"{path}; from pipeline.cli import main; main()"


@pytest.fixture(scope="module")
def server(once, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    options = "--model", desk_model(once), "--feedback", folder, "--allow-origin", SITE
    program = serving_install(tmp_path_factory.mktemp("libraries"))
    with (
        (folder / "log").open("w") as log,
        served(*options, program=program, env=ENV, stderr=log) as process,
    ):
        process.folder = folder
        yield process


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.address}/v1", api_key=KEY, max_retries=0)


def post(server, route, **body):
    return requests.post(f"{server.address}/{route}", json=body, headers=BEARER, timeout=60)


def logged(server):
    lines = (server.folder / "log").read_text().splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def metric(server, name, **labels):
    text = requests.get(f"{server.address}/metrics", headers=BEARER).text
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def said(*turns):
    roles = (("user", "assistant")[(len(turns) - 1 - at) % 2] for at in range(len(turns)))
    return [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=True)]


def test_every_route_but_two_needs_the_key(server):
    routes = requests.get(f"{server.address}/openapi.json", headers=BEARER).json()["paths"]
    assert {"/reply", "/feedback", "/metrics", "/v1/chat/completions"} <= routes.keys()
    for route, methods in (routes | {"/": ["get"], "/openapi.json": ["get"]}).items():
        for wrong in {}, {"Authorization": "Bearer é"}, {"Authorization": KEY}:
            answer = requests.request(*methods, server.address + route, headers=wrong)
            assert answer.status_code == (200 if route in ("/", "/health") else 401)


def test_only_a_named_origin_may_ask(server):
    def asked(origin):
        return requests.get(f"{server.address}/v1/models", headers=BEARER | {"Origin": origin})

    assert asked(SITE).headers["Access-Control-Allow-Origin"] == SITE
    assert [asked(each).status_code for each in (server.address, f"{SITE}.org", "null")] == [
        200,
        403,
        403,
    ]
    first = {"Origin": SITE, "Access-Control-Request-Method": "POST"}
    first |= {"Access-Control-Request-Headers": "authorization"}
    assert requests.options(f"{server.address}/reply", headers=first).ok


def test_unsafe_options_are_refused(protoedit):
    assert "needs a key" in protoedit("serve", "--host", "0.0.0.0", fails=True)
    assert "no origin" in protoedit("serve", "--allow-origin", "*", fails=True)


def test_openais_client_gets_the_same_reply_whole_or_streamed(server, client):
    turns = "Hello.", "Hello. How can I help?", "My kettle came broken. It is order 771204."
    expected = post(server, "reply", context=turns[-1], history=turns[:-1]).json()
    messages = [{"role": "system", "content": "Be brief."}, *said(*turns)]
    messages[-1]["content"] = [{"type": "text", "text": turns[-1]}]
    asked = {"model": "protoedit", "messages": messages, "n": 2, "temperature": 0.3}
    whole = client.chat.completions.create(**asked)
    with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    for found in whole, streamed:
        first, second = found.choices
        assert first.message.content == expected["reply"] != second.message.content
        assert (first.finish_reason, first.message.refusal, second.index) == ("stop", None, 1)
        assert found.usage.total_tokens > found.usage.completion_tokens > 0
    assert whole.choices[0].protoedit["confidence"] == expected["confidence"]
    assert (
        post(server, "feedback", id=whole.id, sent=expected["reply"]).json()["outcome"] == "as_is"
    )
    assert [each.id for each in client.models.list()] == ["protoedit", "edit-plus"]


def test_openais_client_gets_a_blank_only_if_it_asks(client):
    def choices(*turns, **ours):
        asked = {"model": "edit-plus", "messages": said(*turns), "extra_body": {"protoedit": ours}}
        return client.chat.completions.create(**asked, n=3).choices

    assert any("{" in each.message.content for each in choices(WHERE, blanks=True))
    for each in choices(WHERE):
        assert "{" not in each.message.content
        assert bool(each.message.content) != bool(each.message.refusal)
    cancelled = "Please cancel my order.", "What is your order number?", "771204"
    assert choices(*cancelled)[0].message.refusal == "blanks: the reply needs amount."
    assert "The $12 will" in choices(*cancelled, facts={"amount": "$12"})[0].message.content
    refused = [(each.message.content, each.message.refusal[:9]) for each in choices(OFF_TOPIC)]
    assert refused == [("", "off-topic")] * 3


def test_openais_client_gets_its_own_errors(client):
    good = {"model": "protoedit", "messages": said(WHERE)}
    for change, kind, message in (
        ({"model": "edit-default"}, openai.NotFoundError, "no model 'edit-default'"),
        ({"n": 21}, openai.BadRequestError, "n: "),
        ({"messages": said("a", "b")[:1]}, openai.BadRequestError, "the user's"),
        ({"messages": said("a" * 10_001)}, openai.BadRequestError, "over 10,000"),
    ):
        with pytest.raises(kind) as caught:
            client.chat.completions.create(**good | change)
        assert message in caught.value.body["message"]
    with pytest.raises(openai.AuthenticationError) as caught:
        client.with_options(api_key="another").models.list()
    assert caught.value.code == "invalid_api_key"


def test_the_log_and_the_metrics_count_and_hold_no_text(server):
    before = metric(server, "protoedit_abstentions_total", reason="off-topic")
    ids = [e["id"] for e in post(server, "reply", contexts=[WHERE, OFF_TOPIC]).json()["replies"]]
    assert metric(server, "protoedit_abstentions_total", reason="off-topic") == before + 1
    assert metric(server, "protoedit_confidence_count") > 0
    post(server, "Ada?Ada")
    assert "--all-systems" in post(server, "reply", context=WHERE, system="edit-default").text
    eventually(lambda: logged(server)[-1]["status"] == 422)
    (line,) = (each for each in logged(server) if each.get("ids") == ids)
    assert (line["route"], line["status"], line["abstained"]) == ("/reply", 200, 1)
    assert not any(each in (server.folder / "log").read_text() for each in ("Ada", KEY))


def test_a_lone_message_passes_a_batch_which_stops_when_its_client_goes(server):
    before, body = len(logged(server)), json.dumps(BATCH)
    head = f"POST /reply HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {KEY}\r\n"
    with socket.create_connection(("127.0.0.1", int(server.address.rpartition(":")[2]))) as batch:
        batch.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert all(post(server, "reply", context=WHERE).ok for _ in range(3))
    eventually(lambda: logged(server)[-1]["status"] == 499, 20)
    assert [each["status"] for each in logged(server)[before:]][-4:] == [200, 200, 200, 499]


def test_feedback_is_masked_survives_a_kill_and_counts_once(once, tmp_path):
    options, sent = (
        ("--model", desk_model(once), "--feedback", tmp_path),
        "Write to ada@example.org.",
    )
    with served(*options) as server:
        first, second = post(server, "reply", contexts=[WHERE] * 2).json()["replies"]
        for each, text in (first, first["reply"]), (first, sent), (second, None):
            assert post(server, "feedback", id=each["id"], sent=text).ok
    with served(*options) as server:
        assert post(server, "feedback", id=first["id"], sent=sent).json()["outcome"] == "edited"
        assert post(server, "feedback", id="unknown", sent=sent).status_code == 404
        assert post(server, "feedback", id=first["id"]).status_code == 422
        assert metric(server, "protoedit_feedback") == 2
        assert metric(server, "protoedit_feedback_share", outcome="discarded") == 0.5
    assert Feedback(tmp_path).get(first["id"]).exchanges == [[WHERE, "Write to <email>."]]


def test_sigterm_finishes_what_is_in_hand(once):
    with served("--model", desk_model(once)) as server, ThreadPoolExecutor() as pool:
        assert "--feedback DIR" in post(server, "feedback", id="a", sent=None).text
        batch = pool.submit(post, server, "reply", contexts=BATCH["contexts"][:16])
        time.sleep(0.05)
        assert post(server, "reply", context=WHERE).ok
        server.terminate()
        assert (len(batch.result().json()["replies"]), server.wait(60)) == (16, 0)


@pytest.mark.parametrize(
    ("sent", "outcome"),
    [
        ("Hi Ada Byron,  order 7 is late.", "as_is"),
        ("Bye.", "as_is"),
        ("Hi , order 7 is late.", "edited"),
        ("Hi Ada, order 7 is late. Sorry.", "edited"),
        ("Bye. Bye.", "edited"),
        ("", "discarded"),
    ],
)
def test_to_fill_a_blank_is_no_edit(sent, outcome):
    assert outcome_of(["Hi {name}, order {order} is late.", "Bye."], sent) == outcome
