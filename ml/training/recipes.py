"""How each network is trained, measured and saved."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from ml.corpus import Corpus
from ml.evaluation.networks import recall, shuffled_perplexities
from ml.models.editor import Editor
from ml.models.matcher import Matcher
from ml.models.weights import save_network
from ml.retrieval.mining import require_quadruples
from ml.settings import ModelSettings, TrainingSettings
from ml.training.encoded import EncodedCorpus
from ml.training.examples import EditorExamples, MatcherExamples
from ml.training.loop import Record, train


def train_editor(
    corpus: Corpus,
    encoded: EncodedCorpus,
    quadruples: pa.Table,
    sizes: ModelSettings,
    settings: TrainingSettings,
    folder: Path,
    record: Record = lambda points, step: None,
) -> dict[str, Any]:
    examples = EditorExamples.of(encoded, quadruples, corpus.rows("train"))
    validation = EditorExamples.of(encoded, quadruples, corpus.rows("validation"))
    require_quadruples(len(examples), len(validation))
    torch.manual_seed(settings.seed)
    editor = Editor(len(encoded.vocabulary), sizes)
    outcome = train(editor, examples, validation, settings, record)
    save_network(editor, len(encoded.vocabulary), sizes, folder)
    return {
        "perplexity": math.exp(outcome.best_loss),
        "untrained_perplexity": math.exp(outcome.first_loss),
        **shuffled_perplexities(editor, validation),
        **asdict(outcome),
    }


def train_matcher(
    corpus: Corpus,
    encoded: EncodedCorpus,
    sizes: ModelSettings,
    settings: TrainingSettings,
    folder: Path,
    record: Record = lambda points, step: None,
) -> dict[str, Any]:
    examples = MatcherExamples(encoded, corpus.rows("train"))
    validation = MatcherExamples(encoded, corpus.rows("validation"))
    torch.manual_seed(settings.seed)
    matcher = Matcher(len(encoded.vocabulary), sizes)
    outcome = train(matcher, examples, validation, settings, record)
    save_network(matcher, len(encoded.vocabulary), sizes, folder)
    return {**recall(matcher, validation), **asdict(outcome)}
