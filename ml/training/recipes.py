"""How each network is trained, measured and saved. All get the same sizes and budget."""

import math
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import torch

from ml.corpus import SPLITS, Corpus
from ml.evaluation.networks import recall, shuffled_perplexities
from ml.model_folder import CHECKPOINTS, PARTS, RESUME_FILE
from ml.models.cvae import CVAE
from ml.models.editor import Editor
from ml.models.joiner import Joiner
from ml.models.matcher import Matcher
from ml.models.network import Network
from ml.models.selector import Selector
from ml.models.seq2seq import Seq2Seq
from ml.plus.openings import openings_of
from ml.progress import log
from ml.retrieval.mining import require_quadruples
from ml.settings import ModelSettings, TrainingSettings
from ml.systems import ABLATIONS, Ablation
from ml.training.encoded import EncodedCorpus
from ml.training.examples import (
    ContrastExamples,
    EditorExamples,
    Examples,
    MatcherExamples,
    PairExamples,
)
from ml.training.loop import Outcome, Record, train, validation_batches
from ml.training.steps import measure

Measures = dict[str, Any]
KEPT_EPOCHS = 5  # whose weights can be registered in place of the best
_SURVEYED = 500_000  # responses, from which the selector learns what is usual
_FEWEST_JOINS, _JOINS_JUDGED = 10, 512
_MOST_JOINED = 2_000_000  # responses, from which the joiner learns
_Kind = TypeVar("_Kind", bound=Network)


@dataclass(frozen=True)
class Training:
    """The training of the network called `name`, into `folder`."""

    name: str
    corpus: Corpus
    encoded: EncodedCorpus
    sizes: ModelSettings
    settings: TrainingSettings
    folder: Path
    record: Record = lambda points, step: None
    scratch: Path | None = None  # outlives a broken run, which then resumes

    def editor(self, quadruples: pa.Table) -> Measures:
        """The editor, or an ablation of it."""
        examples, validation = (
            EditorExamples.of(self.encoded, quadruples, rows) for rows in self._splits
        )
        require_quadruples(len(examples), len(validation))
        uses = ABLATIONS.get(self.name, Ablation())
        editor, outcome = self._fit(
            Editor, examples, validation, inserts=uses.inserts, deletes=uses.deletes
        )
        return _perplexities(outcome) | shuffled_perplexities(editor, validation) | asdict(outcome)

    def matcher(self) -> Measures:
        sides = self.encoded.contexts, self.encoded.responses
        examples, validation = (MatcherExamples(*sides, rows) for rows in self._splits)
        matcher, outcome = self._fit(Matcher, examples, validation)
        return recall(matcher, validation) | asdict(outcome)

    def selector(self) -> Measures:
        sides = self.encoded.contexts, self.encoded.responses
        examples, validation = (ContrastExamples(*sides, rows) for rows in self._splits)
        selector, outcome = self._fit(Selector, examples, validation)
        sample = sides[1].padded(np.arange(min(len(examples), _SURVEYED)))
        selector.cpu().survey(torch.from_numpy(sample))
        selector.save(self.folder)
        return recall(selector, MatcherExamples(*sides, validation.split)) | asdict(outcome)

    def joiner(self) -> Measures:
        examples, validation = map(self._joins, SPLITS[:2])
        if min(len(examples), len(validation)) < _FEWEST_JOINS:
            log.info("joiner: too few responses have an opening, so edit-plus will add none")
            Joiner(len(self.encoded.vocabulary), self.sizes).save(self.folder)
            return {}
        joiner, outcome = self._fit(Joiner, examples, validation)
        joiner.cpu().set_bar(next(validation.batches(_JOINS_JUDGED, np.random.default_rng(0))))
        joiner.save(self.folder)
        return {"bar": float(joiner.bar)} | asdict(outcome)

    def baseline(self) -> Measures:
        """`s2sa`, `cvae`, or `reverse`, which is `s2sa` from responses to contexts."""
        sides = self.encoded.contexts, self.encoded.responses
        source, target = sides[::-1] if self.name == "reverse" else sides
        examples, validation = (PairExamples(source, target, rows) for rows in self._splits)
        network, outcome = self._fit(CVAE if self.name == "cvae" else Seq2Seq, examples, validation)
        measures = _perplexities(outcome) | asdict(outcome)
        if self.name == "cvae":
            kept = measure(network, validation_batches(network, validation))
            measures["kl"] = kept["validation_kl"]
        return measures

    def _joins(self, split: str) -> ContrastExamples:
        """Each opening of the split's responses, with what follows it."""
        responses = self.corpus.tokens("response", split)[:_MOST_JOINED].to_pylist()
        joins = [
            (opening, rest)
            for response in responses
            for opening in openings_of(response)
            if (rest := response[len(opening) + 1 :])
        ]
        openings, rests = (self.encoded.vocabulary.encode([j[at] for j in joins]) for at in (0, 1))
        return ContrastExamples(openings, rests, range(len(joins)))

    @property
    def _splits(self) -> tuple[range, range]:
        return self.corpus.rows("train"), self.corpus.rows("validation")

    def _fit(
        self, kind: type[_Kind], examples: Examples, validation: Examples, **options: bool
    ) -> tuple[_Kind, Outcome]:
        torch.manual_seed(self.settings.seed)
        network = kind(len(self.encoded.vocabulary), self.sizes, **options)
        epochs = self.scratch / CHECKPOINTS if self.scratch and self.name in PARTS else None

        def keep(epoch: int) -> None:
            if epochs:
                network.save(epochs / f"epoch-{epoch}")
                shutil.rmtree(epochs / f"epoch-{epoch - KEPT_EPOCHS}", ignore_errors=True)

        resume = self.scratch and self.scratch / RESUME_FILE
        outcome = train(
            self.name, network, examples, validation, self.settings, self.record, resume, keep
        )
        network.save(self.folder)
        if epochs:
            shutil.copytree(epochs, self.folder / CHECKPOINTS)
        return network, outcome


def _perplexities(outcome: Outcome) -> Measures:
    return {
        "perplexity": math.exp(outcome.best_loss),
        "untrained_perplexity": math.exp(outcome.first_loss),
    }
