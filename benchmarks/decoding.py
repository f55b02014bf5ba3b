"""Beam 20 of the `small` s2sa beside OpenNMT-py's, with every reply held to the same length."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import ROUNDS, cleaned_pairs, named_files, require, run_peer, show
from benchmarks.race import Race
from ml.data.corpus import Corpus
from ml.data.vocabulary import END
from ml.manifest import Manifest
from ml.responder import Responder
from ml.retrieval.prototypes import build_prototypes
from ml.settings import DecodingSettings, ModelSettings, RetrievalSettings, TrainingSettings
from ml.training.loop import train

BEAM, LENGTH, CONTEXTS = 20, 12, 1000


def trained_responder(race: Race) -> Responder:
    """Trained for an epoch, because our search skips what a network finds unlikely."""
    network, settings = race.network(), TrainingSettings(epochs=1, device="cpu")
    train("s2sa", network, race.examples, race.validation, settings, lambda *_: None)
    network.decoder.softmax.head.bias.data[END] = -100  # so that no reply ends early
    parts = {name: race.folder / name for name in ("s2sa", "prototypes")}
    network.save(parts["s2sa"])
    build_prototypes(Corpus(race.folder / "pairs"), RetrievalSettings(), parts["prototypes"])
    decoding = DecodingSettings(beam=BEAM, max_tokens=LENGTH)
    return Responder(parts | {"vocabulary": race.folder}, Manifest(decoding), "cpu")


def compare(race: Race) -> None:
    responder, file = trained_responder(race), race.folder / "asked"
    contexts = (race.folder / "validation.context").read_text("utf-8").splitlines()[:CONTEXTS]
    file.write_text("\n".join(contexts) + "\n", "utf-8")
    race.train_peer(steps := 100)  # its search costs the same whatever its weights
    ours, theirs, model = [], [], race.folder / f"model_step_{steps}.pt"
    for _ in range(ROUNDS):
        started = time.perf_counter()
        list(responder.answer(contexts, "s2sa"))
        ours.append(len(contexts) / (time.perf_counter() - started))
        peer = run_peer("opennmt_translate.py", model, file, BEAM, LENGTH)
        theirs.append(len(contexts) / peer["seconds"])
    show(f"replies a second, beam {BEAM}", "OpenNMT-py", ours, theirs)
    groups = responder.answerers["s2sa"].drafts(contexts[:32], 1)
    longest = max(peer["lengths"])
    shortest = min(len(each.tokens.split()) for group in groups for each in group)
    require(
        shortest == longest == LENGTH, f"tokens: ours at least {shortest}, its at most {longest}"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        compare(Race.prepare(cleaned_pairs(named_files()[:1]), ModelSettings(), Path(folder)))
