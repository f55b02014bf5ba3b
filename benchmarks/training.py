"""Examples a second of the `small` editor, beside OpenNMT-py's attention model of that size."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from benchmarks.bench import ROUNDS, cleaned_pairs, run_peer, show
from ml.corpus import Corpus
from ml.devices import has_bfloat16
from ml.models.editor import Editor
from ml.retrieval.index import Index
from ml.retrieval.mining import mine
from ml.settings import MiningSettings, ModelSettings, TrainingSettings
from ml.training.encoded import EncodedCorpus
from ml.training.examples import EditorExamples
from ml.training.loop import train

WARM_UP, STEPS = 100, 200  # the loop records its curve at both ends of the timed steps
SIZES = ModelSettings()
SETTINGS = TrainingSettings(epochs=0, steps=WARM_UP + STEPS, device="cpu")


def prepare(pairs: pa.Table, scratch: Path) -> tuple[EditorExamples, EditorExamples]:
    """Our examples, and for the peer the same pairs and vocabulary as text."""
    pq.write_table(pairs.append_column("split", pa.repeat("train", len(pairs))), scratch / "pairs")
    encoded = EncodedCorpus.build(Corpus(scratch / "pairs"), SIZES.words, scratch)
    responses = pairs["response_tokens"].combine_chunks()
    index = Index.build(responses)
    mined = pa.table(mine(np.arange(len(pairs)), responses, index, index.search, MiningSettings()))
    examples = EditorExamples.of(encoded, mined, range(len(pairs)))
    for side in ("context", "response"):
        lines = pairs[f"{side}_tokens"].take(examples.rows).to_pylist()
        (scratch / side).write_text("\n".join(lines) + "\n", "utf-8")
    (scratch / "words").write_text("\n".join(encoded.vocabulary.tokens[4:]) + "\n", "utf-8")
    return examples, EditorExamples.of(encoded, mined, range(100))


def our_rate(examples: EditorExamples, validation: EditorExamples, bfloat16: bool) -> float:
    times: dict[int, float] = {}
    editor = Editor(len(examples.encoded.vocabulary), SIZES)
    with patch("ml.training.steps.has_bfloat16", return_value=bfloat16):
        train(
            "editor",
            editor,
            examples,
            validation,
            SETTINGS,
            lambda _, at: times.setdefault(at, time.time()),
        )
    return STEPS * SETTINGS.batch / (times[WARM_UP + STEPS] - times[WARM_UP])


if __name__ == "__main__":
    precisions = {"float32": False} | (
        {"bfloat16": True} if has_bfloat16(torch.device("cpu")) else {}
    )
    ours: dict[str, list[float]] = {name: [] for name in precisions}
    theirs = []
    with TemporaryDirectory() as folder:
        prepared = prepare(cleaned_pairs(), Path(folder))
        for _ in range(ROUNDS):
            for name, bfloat16 in precisions.items():
                ours[name].append(our_rate(*prepared, bfloat16))
            sizes = SIZES.embedding, SIZES.hidden, SETTINGS.batch, WARM_UP, STEPS
            theirs.append(run_peer("opennmt_training.py", folder, *sizes))
    for name, rates in ours.items():
        show(f"examples a second, ours in {name}", "OpenNMT-py", rates, theirs)
