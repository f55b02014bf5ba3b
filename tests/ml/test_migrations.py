"""Model folders that old commits wrote. tests/stored/make.py says how."""

import json
import shutil

import pytest

import ml
from ml.migrations import FORMAT
from ml.model_folder import derive_model_folder
from ml.retrieval.prototypes import build_prototypes
from ml.settings import RetrievalSettings
from ml.text.phrases import Phrases
from tests import made_up
from tests.stored.make import COMMITS, unpack

MODELS = [name for name in COMMITS if name.startswith("model")]


def test_every_format_is_among_them(tmp_path):
    stored = (json.loads((unpack(name, tmp_path) / "model.json").read_bytes()) for name in MODELS)
    assert {each["format"] for each in stored} == {*range(1, FORMAT + 1)}


@pytest.mark.parametrize("name", MODELS)
def test_each_system_gives_the_replies_that_it_gave_then(tmp_path, name):
    responder = ml.Responder.load(unpack(name, tmp_path), "cpu", seed=0)
    then = json.loads((tmp_path / "replies.json").read_bytes())
    assert responder.systems == [*then]
    for system, replies in then.items():
        for asked, reply in replies.items():
            now = responder.reply(asked, system).to_dict()
            assert now["prototype"] == reply.pop("prototype")
            for key, value in reply.items():
                assert now[key] == pytest.approx(value, abs=1e-3), (system, asked, key)


@pytest.mark.parametrize("name", MODELS)
def test_a_copy_that_withholds_more_is_in_todays_format(tmp_path, name):
    (withheld := Phrases()).add_phrase("owls")
    derive_model_folder(new := tmp_path / "new", old := unpack(name, tmp_path), {}, withheld)
    assert json.loads((new / "model.json").read_bytes())["format"] == FORMAT
    before, after = map(ml.Responder.load, (old, new))
    assert after.systems == before.systems
    said = [each.reply("Who sells owls?", "retrieval-default").reply for each in (before, after)]
    assert ["owls" in each for each in said] == [True, False]


def test_a_model_with_no_edit_plus_says_how_to_get_it(tmp_path):
    responder = ml.Responder.load(unpack("model-3", tmp_path))
    assert responder.reply("Who sells tea?").system == "edit-n-rerank"
    with pytest.raises(ml.UserError, match=r"no selector network.*protoedit run`"):
        responder.reply("Who sells tea?", "edit-plus")


@pytest.mark.parametrize("name", ["model-4", "model-5"])
def test_a_damaged_folder_is_refused_by_the_files_name(tmp_path, name):
    folder = unpack(name, tmp_path)
    for file in [file for file in folder.rglob("*") if file.is_file()]:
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
    for part in ("selector", "joiner", "vector_index", "calibration"):
        shutil.rmtree(folder / part)
    with pytest.raises(ml.UserError, match="is missing"):
        ml.Responder.load(folder)


def test_a_model_goes_on_with_the_tokens_that_it_was_trained_on(tmp_path):
    pairs = [("Die Straße", "Ja."), ("เรือออกกี่โมง", "เที่ยงครับ"), *made_up.pairs()]
    corpus = made_up.write_corpus(tmp_path / "corpus.parquet", train=pairs)
    build_prototypes(corpus, RetrievalSettings(), new := tmp_path / "prototypes")
    derive_model_folder(tmp_path / "new", unpack("model-4", tmp_path), {"prototypes": new})
    refreshed = ml.Responder.load(tmp_path / "new")
    tokens = refreshed.model.prototypes.pairs["context_tokens"][:2].to_pylist()
    assert tokens == ["die straße", pairs[1][0]]
    for asked, reply in ("Straße", "Ja."), pairs[1]:
        assert refreshed.reply(asked, "retrieval-default").reply == reply
    assert refreshed.reply("strasse").fallback
