"""Model folders that old commits wrote. tests/stored/make.py says how."""

import json
import os
import shutil

import pytest

import ml
from ml.migrations import FORMAT
from ml.model_folder import derive_model_folder, held_pairs
from ml.parts import UPGRADED
from ml.retrieval.prototypes import build_prototypes
from ml.settings import RetrievalSettings
from ml.text.phrases import Phrases
from tests import made_up
from tests.stored.make import COMMITS, unpack

MODELS = [name for name in COMMITS if name.startswith("model")]
OLD_PLUS = ("selector", "joiner", "vector_index", "calibration")  # of formats 4 and 5


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def no_recognizer(monkeypatch):
    monkeypatch.setattr("ml.pretrained.recognizer.ENGLISH", "none")


def test_every_format_is_among_them(tmp_path):
    stored = (json.loads((unpack(name, tmp_path) / "model.json").read_bytes()) for name in MODELS)
    assert {each["format"] for each in stored} == {*range(1, FORMAT + 1)}


@pytest.mark.parametrize("name", MODELS)
def test_each_system_gives_the_replies_that_it_gave_then(tmp_path, name, monkeypatch):
    monkeypatch.delattr("ml.pretrained.encoder.converted")  # so that nothing can be fetched
    before = files_of(folder := unpack(name, tmp_path))
    responder = ml.Responder.load(folder, "cpu", seed=0)
    then = json.loads((tmp_path / "replies.json").read_bytes())
    assert responder.systems == [*dict.fromkeys([*then, "edit-plus", "edit-lm"])]
    if not (folder / "skeletons").exists():
        then.pop("edit-plus", None)  # which was another system
    for system, replies in then.items():
        for asked, reply in replies.items():
            now = responder.reply(asked, system).to_dict()
            assert now["prototype"] == reply.pop("prototype")
            for key, value in reply.items():
                # An 8-bit encoder rounds a little differently on each kind of processor.
                near = pytest.approx(value, abs=0.1 if system == "edit-plus" else 1e-3)
                assert now[key] == near, (system, asked, key)
    assert files_of(folder) == before


@pytest.mark.parametrize("name", MODELS)
def test_a_copy_that_withholds_more_is_in_todays_format(tmp_path, name):
    (withheld := Phrases()).add_phrase("owls")
    derive_model_folder(new := tmp_path / "new", old := unpack(name, tmp_path), {}, withheld)
    assert json.loads((new / "model.json").read_bytes())["format"] == FORMAT
    before, after = map(ml.Responder.load, (old, new))
    assert after.systems == before.systems
    said = [each.reply("Who sells owls?", "retrieval-default").reply for each in (before, after)]
    assert ["owls" in each for each in said] == [True, False]


def test_an_old_models_edit_plus_is_made_once_and_kept(tmp_path, no_recognizer):
    before = files_of(folder := unpack("model-3", tmp_path))
    assert ml.Responder.load(folder).reply("Who sells tea?").system == "edit-n-rerank"
    assert not (folder / UPGRADED).exists()
    first = ml.Responder.load(folder).reply("Who sells owls?", "edit-plus")
    assert "sells" in first.reply
    made = files_of(folder)
    assert ml.Responder.load(folder).reply("Who sells owls?", "edit-plus") == first
    assert files_of(folder) == made
    assert before.items() < made.items()

    # What is withheld since then is neither said, nor copied with it.
    (withheld := Phrases()).add_phrase("owls")
    replies = ml.Responder.load(folder, withheld=withheld).suggest("owls", 20, "edit-plus")
    assert "owls" not in str([(each.reply, each.prototype) for each in replies])
    derive_model_folder(new := tmp_path / "new", folder, {}, withheld)
    assert not (new / UPGRADED).exists()
    assert "owls" not in str(held_pairs(new).to_pylist())


def test_a_read_only_old_model_answers_with_edit_plus(tmp_path, monkeypatch, no_recognizer):
    before, access = files_of(folder := unpack("model-5", tmp_path)), os.access
    # Permissions do not bind root.
    monkeypatch.setattr("os.access", lambda at, *how, **more: at != folder and access(at, *how))
    reply = ml.Responder.load(folder).reply("Who sells owls?")
    assert (reply.system, "sells" in reply.reply) == ("edit-plus", True)
    assert files_of(folder) == before


@pytest.mark.parametrize("name", ["model-4", "model-5"])
def test_a_damaged_folder_is_refused_by_the_files_name(tmp_path, name):
    folder = unpack(name, tmp_path)
    for part in OLD_PLUS:  # which is passed over
        shutil.rmtree(folder / part)
    for file in files_of(folder):
        whole, shown = file.read_bytes(), file.relative_to(folder).as_posix()
        file.unlink()
        with pytest.raises(ml.UserError, match=shown):
            ml.Responder.load(folder)
        changed = [whole[:-1] + bytes([whole[-1] ^ 1])] if name == "model-5" else []
        for damaged in [whole[: len(whole) // 2], *changed]:
            file.write_bytes(damaged)
            with pytest.raises(ml.UserError, match=f"{shown} has been cut short or changed"):
                ml.Responder.load(folder)
        file.write_bytes(whole)


def test_a_model_goes_on_with_the_tokens_that_it_was_trained_on(tmp_path):
    pairs = [("Die Straße", "Ja."), ("เรือออกกี่โมง", "เที่ยงครับ"), *made_up.pairs()]
    corpus = made_up.write_corpus(tmp_path / "corpus.parquet", train=pairs)
    build_prototypes(corpus, RetrievalSettings(), new := tmp_path / "prototypes")
    derive_model_folder(tmp_path / "new", unpack("model-4", tmp_path), {"prototypes": new})
    refreshed = ml.Responder.load(tmp_path / "new")
    tokens = refreshed.model.parts["prototypes"].pairs["context_tokens"][:2].to_pylist()
    assert tokens == ["die straße", pairs[1][0]]
    for asked, reply in ("Straße", "Ja."), pairs[1]:
        assert refreshed.reply(asked, "retrieval-default").reply == reply
    assert refreshed.reply("strasse", "retrieval-default").fallback
