"""The paper's size on a GPU: an epoch of the paper's length, and each system's replies a second.

usage: python -m benchmarks.gpu corpus.parquet [MODEL]

The corpus is from `protoedit export corpus`, and MODEL is a model folder to decode with.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import torch

from ml.data.corpus import Corpus
from ml.data.encoded import EncodedCorpus
from ml.models.editor import Editor
from ml.responder import Responder
from ml.retrieval.index import Index
from ml.retrieval.mining import mine
from ml.settings import PRESETS, MiningSettings, ModelSettings, TrainingSettings
from ml.training.examples import EditorExamples
from ml.training.loop import train
from ml.training.steps import Steps

PAPER_EPOCH = 19_623_374
SIZES, BATCH = ModelSettings(**PRESETS["paper"]["model"]), TrainingSettings().batch
CONTEXTS = 1000


def paper_length_epoch(corpus: Corpus, scratch: Path) -> tuple[EditorExamples, EditorExamples]:
    """The corpus's pairs over and over, and a few to validate on."""
    encoded = EncodedCorpus.build(corpus, SIZES.words, scratch)
    responses = corpus.tokens("response", "train").combine_chunks()
    index = Index.build(responses)
    mined = pa.table(mine(np.arange(len(index)), responses, index, index.search, MiningSettings()))
    once = EditorExamples.of(encoded, mined, range(len(index)))
    columns = {name: getattr(once, name) for name in ("rows", "starts", "counts")}
    repeated = {name: np.resize(column, PAPER_EPOCH) for name, column in columns.items()}
    return replace(once, **repeated), EditorExamples.of(encoded, mined, range(100))


def time_training(how: str, examples: EditorExamples, few: EditorExamples, steps: int) -> None:
    """The first half of the steps counts as it ran, and the rest at the second half's rate."""
    times, started = dict[int, float](), time.perf_counter()
    editor = Editor(len(examples.encoded.vocabulary), SIZES)
    settings = TrainingSettings(steps=steps, device="cuda")
    train(
        how,
        editor,
        examples,
        few,
        settings,
        lambda _, at: times.setdefault(at, time.perf_counter()),
    )
    step = (times[steps] - times[steps // 2]) / (steps // 2)
    epoch = times[steps] - started + (PAPER_EPOCH / BATCH - steps) * step
    print(
        f"{how}: {BATCH / step:,.0f} examples a second; an epoch projects to {epoch / 60:.1f} min"
    )


def time_decoding(responder: Responder, contexts: list[str]) -> None:
    for name in responder.answerers:
        list(responder.answer(contexts[:100], name))
        started, alone = time.perf_counter(), []
        list(responder.answer(contexts, name))
        rate = len(contexts) / (time.perf_counter() - started)
        for context in contexts[:50]:
            started = time.perf_counter()
            responder.reply(context, name)
            alone.append(time.perf_counter() - started)
        print(f"{name}: {rate:,.0f} replies a second; one alone {np.median(alone) * 1000:.0f} ms")


if __name__ == "__main__":
    if not (torch.cuda.is_available() and sys.argv[1:]):
        sys.exit(f"This needs a CUDA device.\n{__doc__}")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    corpus = Corpus(Path(sys.argv[1]))
    with TemporaryDirectory() as folder:
        prepared = paper_length_epoch(corpus, Path(folder))
        time_training("recorded graphs", *prepared, steps=16_000)
        print(f"peak memory: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB")
        with patch("ml.training.loop.GraphedSteps", Steps):
            time_training("plain steps", *prepared, steps=1000)
    for model in sys.argv[2:]:
        contexts = corpus.read(["context"], "validation")["context"][:CONTEXTS].to_pylist()
        time_decoding(Responder.load(model, "cuda"), contexts)
