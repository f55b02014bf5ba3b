"""A new system with a stored part of its own is one module and two table rows."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import requests

import ml
from ml.parts import PARTS, WITH_TEXT
from ml.systems import SYSTEMS
from tests.processes import BIN, running

MODULE = '''
"""Replies with the response whose length is nearest to the message's. It knows of no guard."""

import json

from ml.retrieval.prototypes import stored_pairs
from ml.systems.answerer import Candidate


def build(part):
    responses = sorted({*stored_pairs(part.inputs["prototypes"])["response"].to_pylist()})
    (part.folder / "responses.txt").write_text(json.dumps(responses))
    return {"rows": len(responses)}


def load(folder):
    return json.loads((folder / "responses.txt").read_bytes())


class LikeLength:
    def __init__(self, model):
        self.responses = model.parts["phrasebook"]

    def propose(self, conversations, top):
        for each in conversations:
            scored = [Candidate(r, -abs(len(r) - len(each.message))) for r in self.responses]
            yield [Candidate("Call <phone>.", 1), *sorted(scored, key=lambda c: -c.score)]
'''
ROWS = {
    "parts.py": (
        '    "s2sa": _writer(',
        '"phrasebook": Part("Every response.", ("prototypes",), "ml.systems.length:build",'
        '"ml.systems.length:load"),',
    ),
    "systems/__init__.py": (
        '    "edit-default":',
        '"like-length": System("ml.systems.length:LikeLength", ("phrasebook",), "retrieves"),',
    ),
}


def test_it_is_built_registered_evaluated_reported_and_served(protoedit, home_copy, tmp_path):
    package = shutil.copytree(Path(ml.__file__).parent, tmp_path / "code/ml")
    (package / "systems/length.py").write_text(MODULE)
    for name, (before, row) in ROWS.items():
        (package / name).write_text((package / name).read_text().replace(before, row + before))
    env = {"PYTHONPATH": str(package.parent), "PROTOEDIT_HOME": str(home_copy)}
    do = partial(protoedit, env=env)

    do("run")
    assert "] phrasebook" in protoedit.said
    assert "] editor" not in protoedit.said
    assert json.loads(do("report", "--json"))["like-length"]["tests"].keys() >= {"average"}
    command = BIN / "protoedit", "serve", "--all-systems", "--model", "models:/protoedit@challenger"
    (home_copy / "blocklist.txt").write_text("figs\n")
    with running(*command, env=env, stdout=subprocess.PIPE) as server:
        address = server.stdout.readline().strip()
        asked = {"context": "x" * len("I really like figs."), "system": "like-length", "top": 20}
        said = requests.post(f"{address}/reply", json=asked, timeout=60)
    assert (len(said.json()["reply"]), said.json()["version"]) == (len(asked["context"]), 2)
    assert ["figs" in said.text, "<phone>" in said.text, "jazz" in said.text] == [
        False,
        False,
        True,
    ]


def test_every_row_names_code_that_is_there():
    names = [each for part in PARTS.values() for each in (part.build, part.load) if each]
    assert all(callable(resolve_name(n)) for n in (*names, *(s.answerer for s in SYSTEMS.values())))


def test_a_part_that_may_hold_text_follows_the_prototypes():
    """Or it would keep what is forgotten. The docs say that the vocabulary does."""
    others = {name for name, part in PARTS.items() if not (part.trained or part.follows_prototypes)}
    assert others == {*WITH_TEXT, "encoder", "vocabulary"}
