import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

from tests import commands, made_up
from tests.environment import ENVIRONMENT, QUICK_JAVA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
FIRST = ("tests/pipeline/test_ui", "tests/ml", "tests/pipeline", "")


def pytest_collection_modifyitems(items):
    """The slowest file starts, and while it builds the shared home, those that need none run."""
    items.sort(key=lambda item: [*map(item.nodeid.startswith, FIRST)].index(True))


@pytest.fixture(scope="session")
def users_folder(tmp_path_factory):
    """A working folder whose own modules have the names of ours."""
    folder = tmp_path_factory.mktemp("work")
    (folder / "ml").mkdir()
    for name in ("ml/__init__.py", "pipeline.py", "spark_jobs.py", "assets.py"):
        (folder / name).write_text("raise SystemExit('the wrong module was imported')")
    (folder / "pyproject.toml").write_text('[project]\nname = "theirs"\n')
    (folder / "uv.lock").write_text("version = 1\n")
    return folder


@pytest.fixture(scope="session")
def protoedit(users_folder):
    """Runs the installed command. With `fails`, expects one message and returns it.

    With unusual `env` it starts from nothing, since libraries read some as they are imported.
    """

    def run(*arguments, stdin="", fails=False, env=None):
        arguments = [*map(str, arguments)]
        environment = ENVIRONMENT | (env or {})
        if (env or {}).keys() - {"MLFLOW_TRACKING_URI", "PROTOEDIT_HOME", "JAVA_HOME", "TMPDIR"}:
            options = {
                "capture_output": True,
                "text": True,
                "cwd": users_folder,
                "env": environment,
            }
            done = subprocess.run([commands.PROGRAM, *arguments], input=stdin, **options)
        else:
            done = commands.run(arguments, stdin, users_folder, environment)
        run.said = done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        assert "UserWarning" not in done.stderr, done.stderr
        assert done.returncode == int(fails), done.stderr
        if fails:
            assert done.stdout == ""
            assert done.stderr.count("error: ") == 1
            return done.stderr.splitlines()[-1]
        return done.stdout

    return run


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """A folder that `make` has filled, whichever of the workers came first."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def made(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (done := root / f"{name}.done").exists():
                shutil.rmtree(root / name, ignore_errors=True)
                (root / name).mkdir()
                make(root / name)
                done.touch()
        return root / name

    return made


@pytest.fixture(scope="session")
def built_home(protoedit, once):
    """The whole pipeline, run once. Tests that change a home take `home_copy`."""
    folder = once("built", partial(build_home, protoedit))
    # Every later Java starts seconds sooner, from the classes that the first one loaded.
    options = f"{QUICK_JAVA} -XX:SharedArchiveFile={folder / 'classes.jsa'}"
    ENVIRONMENT["SPARK_SUBMIT_OPTS"] = os.environ["SPARK_SUBMIT_OPTS"] = options
    return folder / "a home [1]"


def build_home(protoedit, folder):
    home, pairs = folder / "a home [1]", made_up.pairs()
    chinese = [("你喜欢喝茶吗？", "我很喜欢喝茶。"), ("你喜欢喝茶么？", "我不喜欢喝茶。")]
    dropped = [("", "no context"), ("word " * 31, "too long")]
    first = made_up.write_tsv(folder / "first.tsv", pairs[:500] + chinese + dropped)
    second = made_up.write_tsv(folder / "第二 {file}.tsv", pairs[400:], ("Them", "Us"))
    protoedit("init", "--home", home, "--preset", "tiny")
    protoedit("add", first, "--home", home)
    protoedit("add", second, "--home", home, "--context-column", "them", "--response-column", "us")
    changes = ["training.rate=0.01", "training.batch=32", "evaluation.encoder=none"]
    changes += ["replies.recognizer=none"]
    java = {"SPARK_SUBMIT_OPTS": f"{QUICK_JAVA} -XX:ArchiveClassesAtExit={folder / 'classes.jsa'}"}
    protoedit("run", "--home", home, *(f"--set={change}" for change in changes), env=java)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A real sentence-transformers model that needs no download: a mean of random word vectors."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.WordLevel(unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(map(" ".join, made_up.pairs()), trainers.WordLevelTrainer())
    weights = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), 64), "f")
    folder = tmp_path_factory.mktemp("encoder")
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(str(folder))
    return folder


@pytest.fixture(scope="session")
def compared_home(protoedit, built_home, encoder, once):
    """With the baselines, the ablations and relevance too."""

    def compare(folder):
        home = shutil.copytree(built_home, folder / "home")
        protoedit(
            "run", "--all", "--ablations", "--home", home, f"--set=evaluation.encoder={encoder}"
        )

    return once("compared", compare) / "home"


@pytest.fixture
def home_copy(built_home, tmp_path):
    return Path(shutil.copytree(built_home, tmp_path / "home"))
