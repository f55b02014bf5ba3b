"""How each of the paper's networks is trained and measured. All get the same sizes and budget."""

import math
import shutil
from dataclasses import asdict
from typing import TypeVar

import pyarrow.parquet as pq
import torch

from ml.data.corpus import SPLITS
from ml.data.encoded import EncodedCorpus
from ml.models.cvae import CVAE
from ml.models.editor import Editor
from ml.models.matcher import Matcher
from ml.models.network import Network
from ml.models.seq2seq import Seq2Seq
from ml.parts import CHECKPOINTS, PARTS, RESUME_FILE, Facts, PartBuild
from ml.retrieval.mining import require_quadruples
from ml.runtime import TooLittle
from ml.training.examples import EditorExamples, Examples, MatcherExamples, PairExamples
from ml.training.loop import Outcome, train, validation_batches
from ml.training.measures import recall, shuffled_perplexities
from ml.training.steps import measure

KEPT_EPOCHS = 5  # whose weights can be registered in place of the best
_FEWEST = 100  # training pairs. From fewer, a loss falls or rises by chance
_Kind = TypeVar("_Kind", bound=Network)
_Pairs = TypeVar("_Pairs", bound=PairExamples)


class Training:
    def __init__(self, part: PartBuild, keeps_epochs: bool = False) -> None:
        self.part, self.encoded = part, EncodedCorpus.load(part.inputs["vocabulary"])
        self.splits = [*map(part.corpus.rows, SPLITS[:2])]
        if (count := len(self.splits[0])) < _FEWEST:
            raise TooLittle(
                f"The corpus has {count} training pairs, and the paper's networks need {_FEWEST}. "
                "Add more conversations, or raise corpus.max_words."
            )
        self.epochs = part.unfinished / CHECKPOINTS if part.unfinished and keeps_epochs else None

    def pairs(self, kind: type[_Pairs], backwards: bool = False) -> list[_Pairs]:
        """For training, and for validation."""
        sides = self.encoded.contexts, self.encoded.responses
        source, target = sides[::-1] if backwards else sides
        return [kind(source, target, rows) for rows in self.splits]

    def fit(
        self, kind: type[_Kind], examples: Examples, validation: Examples, **options: bool
    ) -> tuple[_Kind, Outcome]:
        """The network is saved in the part's folder."""
        part, settings = self.part, self.part.settings.training
        torch.manual_seed(settings.seed)
        network = kind(len(self.encoded.vocabulary), part.settings.model, **options)

        def keep(epoch: int) -> None:
            if self.epochs:
                network.save(self.epochs / f"epoch-{epoch}")
                shutil.rmtree(self.epochs / f"epoch-{epoch - KEPT_EPOCHS}", ignore_errors=True)

        resume = part.unfinished and part.unfinished / RESUME_FILE
        outcome = train(
            part.name, network, examples, validation, settings, part.record, resume, keep
        )
        network.save(part.folder)
        if self.epochs:
            shutil.copytree(self.epochs, part.folder / CHECKPOINTS)
        return network, outcome


def vocabulary(part: PartBuild) -> Facts:
    encoded = EncodedCorpus.build(part.corpus, part.settings.model.words, part.folder)
    known = encoded.responses.values < len(encoded.vocabulary)
    return {"tokens": len(encoded.vocabulary), "coverage": float(known.mean())}


def editor(
    part: PartBuild, keeps_epochs: bool = False, inserts: bool = True, deletes: bool = True
) -> Facts:
    training, (_, mined, _) = Training(part, keeps_epochs), PARTS[part.name].inputs
    quadruples = pq.read_table(part.inputs[mined], columns=["row", "prototype_row"])
    examples, validation = (
        EditorExamples.of(training.encoded, quadruples, rows) for rows in training.splits
    )
    require_quadruples(len(examples), len(validation))
    network, outcome = training.fit(Editor, examples, validation, inserts=inserts, deletes=deletes)
    return _perplexities(outcome) | shuffled_perplexities(network, validation)


def matcher(part: PartBuild) -> Facts:
    training = Training(part, keeps_epochs=True)
    examples, validation = training.pairs(MatcherExamples)
    network, outcome = training.fit(Matcher, examples, validation)
    return recall(network, validation) | asdict(outcome)


def seq2seq(part: PartBuild, backwards: bool = False) -> Facts:
    training = Training(part)
    return _perplexities(training.fit(Seq2Seq, *training.pairs(PairExamples, backwards))[1])


def cvae(part: PartBuild) -> Facts:
    training = Training(part)
    examples, validation = training.pairs(PairExamples)
    network, outcome = training.fit(CVAE, examples, validation)
    kept = measure(network, validation_batches(network, validation))
    return _perplexities(outcome) | {"kl": kept["validation_kl"]}


def _perplexities(outcome: Outcome) -> Facts:
    after, before = map(math.exp, (outcome.best_loss, outcome.first_loss))
    return {"perplexity": after, "untrained_perplexity": before} | asdict(outcome)
