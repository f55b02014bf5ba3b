"""Has old commits write the stored homes and model folders that the tests open.

usage: python -m tests.stored.make [NAME…]

All their data is made up. Run it only for a new format: the others must stay as they were written.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from itertools import pairwise
from pathlib import Path

from tests import made_up

HERE, PLACE = Path(__file__).parent, Path("/tmp/made-up")  # MLflow and Dagster store the path
COMMITS = {
    "model-1": "adf60c6",
    "model-2": "7c93b34",
    "model-3": "928bc4d",
    "model-4": "9a0ff29",
    "model-4-from-1": "9a0ff29",  # what `models register` made of a first release's build
    "model-5": "67d4ad8",
    "model-6": "15dae18",
    "home-1": "9a0ff29",
}
SETTINGS = (
    *("model.embedding=12", "model.hidden=12"),
    *("training.rate=0.02", "training.batch=32", "training.steps=400"),
)
ASKED = ["Who sells owls near Lima?", "Do you like zebras in Oslo?", "Any quokkas?", "xyzzy"]
FORGOTTEN = "snarkle pot"
ANSWER = """
import json, sys, ml
responder = ml.Responder.load(sys.argv[1], **{"seed": 0} if sys.argv[2] != "model-1" else {})
names = getattr(responder, "systems", None) or __import__("ml.systems").systems.SYSTEMS
asked, names = json.loads(sys.argv[3]), [name for name in names if name != "edit-lm"]
print(json.dumps({s: {t: responder.reply(t, s).to_dict() for t in asked} for s in names}))
"""
NO_DICTIONARY = """  # in place of wordfreq, so that none of its words are stored
get_frequency_dict = top_n_list = lambda *_: {}
available_languages = lambda _: ["en"]
"""
DERIVE = """
import sys, pathlib, ml.model_folder
ml.model_folder.derive_model_folder(*map(pathlib.Path, sys.argv[1:]), {})
"""


def talks(turns):
    """Dialogues, which grow with `turns`."""
    return [
        (f"talk-{number}", *pair)
        for number in range(80)
        for pair in pairwise(f"Room {number} has {turn} quokkas." for turn in range(turns))
    ]


def tiny_encoder(folder):
    """A BERT with random weights, so that no pretrained one is stored."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizerFast

    words = sorted({*re.findall(r"\w+|\S", str(made_up.pairs()).lower())})
    vocabulary = {
        w: at for at, w in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])
    }
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 1, "intermediate_size": 8}
    network = BertModel(
        BertConfig(vocab_size=len(vocabulary), max_position_embeddings=128, **sizes)
    )
    for part in network, BertTokenizerFast(vocab=vocabulary):
        part.save_pretrained(folder / "bert")
    SentenceTransformer(str(folder / "bert")).save(str(folder / "encoder"))
    return folder / "encoder"


def unpack(name, folder):
    """The model folder or home. Beside it is replies.json: what its commit answered."""
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def make(name):
    shutil.rmtree(PLACE, ignore_errors=True)
    (code := PLACE / "code").mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", COMMITS[name]])
    subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
    is_home, made, model = name.startswith("home"), PLACE / name, PLACE / "model"
    home = made if is_home else PLACE / "home"
    environment = os.environ | {"PYTHONPATH": str(code), "PROTOEDIT_HOME": str(home)}

    def python(program, *arguments):
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.check_output(command, cwd=PLACE, env=environment, text=True)

    def protoedit(*arguments):
        python("from pipeline.cli import main; main()", *arguments)

    if name == "model-4-from-1":
        python(DERIVE, model, unpack("model-1", PLACE))
    else:
        protoedit("init", "--preset", "tiny")
        pairs = [*made_up.pairs()[:400], ("Where is the key?", f"Under the {FORGOTTEN}.")]
        made_up.write_tsv(home / "crawl/pairs.tsv", pairs)
        made_up.write_tsv(
            home / "crawl/talks.tsv", talks(3), ("dialogue_id", "context", "response")
        )
        (home / "blocklist.txt").write_text("jazz\n")
        later = ["--set=evaluation.encoder=none"] + ["--all"] * (name in ("model-2", "model-4"))
        if name == "model-6":
            later += [
                f"--set=replies.encoder={tiny_encoder(PLACE)}",
                "--set=replies.recognizer=none",
            ]
            (code / "wordfreq.py").write_text(NO_DICTIONARY)
            protoedit("approve", ASKED[2], "Yes, {name}:\nsee https://example.org/quokkas")
        protoedit("run", *(f"--set={each}" for each in SETTINGS), *later * (name != "model-1"))
        if is_home:
            protoedit("forget", "--phrase", FORGOTTEN)
        protoedit("export", "model", model)
    (PLACE / "replies.json").write_text(python(ANSWER, model, name, json.dumps(ASKED)))
    if not is_home:
        model.rename(made)
    with tarfile.open(HERE / f"{name}.tar.xz", "w:xz", preset=9) as packed:
        for each in made, PLACE / "replies.json":
            packed.add(each, each.name, filter=lambda i: None if i.name.endswith(".log") else i)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or COMMITS:
        make(wanted)
