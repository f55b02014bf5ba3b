import re
import tomllib

import pytest

from assets.home import Home
from assets.home.settings import KEYS, SECTIONS, assign, parse_settings, template
from ml.runtime import UserError
from ml.settings import PRESETS


@pytest.mark.parametrize("preset", PRESETS)
def test_the_template_shows_every_key_at_its_presets_value(preset):
    uncommented = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", template(preset)))
    assert {f"{section}.{key}" for section in SECTIONS for key in uncommented[section]} == set(KEYS)
    assert parse_settings(uncommented) == parse_settings({"preset": preset})


def test_the_paper_preset_is_the_papers():
    settings = parse_settings({"preset": "paper"})
    assert list(settings.pick("model").values()) == [512, 1024, 30_000, "full"]
    assert (settings.training.batch, settings.training.rate, settings.training.epochs) == (
        128,
        0.001,
        0,
    )
    assert (settings.decoding.beam, settings.decoding.rerank_beam) == (20, 20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training.epoch = 2", "Did you mean 'training.epochs'"),
        ("[trainig]", "Did you mean 'training'"),
        ("preset = 'smal'", "Did you mean 'small'"),
        ("training.epochs = 'many'", "training.epochs is 'many'.*integer"),
        ("training.rate = nan", "training.rate is nan"),
        ("decoding.beam = 0", "decoding.beam is 0; set it to at least 1"),
        ("retrieval.engine = 'lucene'", "'kernel' or 'whoosh'"),
        ("mining.min_jaccard = 0.9", "above mining.max_jaccard"),
        ("spark.memory = '2'", "spark.memory is '2'"),
        ("files.'a.csv'.encodng = 'x'", "Did you mean 'encoding'"),
        ("format = 2", "later release"),
        ("[training", "is not TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    (tmp_path / "protoedit.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        Home(tmp_path).settings()


def test_an_override_is_saved_beside_the_comments_unless_it_is_wrong(tmp_path):
    home = Home.create(tmp_path, "tiny")
    with home.editing_settings() as document:
        assign(document, "decoding.fallback", "007")
        assign(document, "training.minutes", "5")
    saved = home.settings_file.read_text()
    assert set(template("tiny").splitlines()) < set(saved.splitlines())
    assert (home.settings().decoding.fallback, home.settings().training.minutes) == ("007", 5)
    with pytest.raises(UserError), home.editing_settings() as document:
        assign(document, "training.batch", "-1")
    assert home.settings_file.read_text() == saved
