"""One task for both `s2sa` and OpenNMT-py: the same pairs, vocabulary and widths."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from benchmarks.bench import run_peer
from ml.data.corpus import Corpus
from ml.data.encoded import EncodedCorpus
from ml.data.vocabulary import SPECIALS
from ml.models.seq2seq import Seq2Seq
from ml.settings import ModelSettings, TrainingSettings
from ml.training.examples import PairExamples

BATCH = TrainingSettings().batch


@dataclass(frozen=True)
class Race:
    folder: Path
    sizes: ModelSettings
    encoded: EncodedCorpus
    examples: PairExamples
    validation: PairExamples

    @classmethod
    def prepare(cls, pairs: pa.Table, sizes: ModelSettings, folder: Path) -> Self:
        """The last 2% of the pairs validate. The peer gets them all as text."""
        held_out = len(pairs) // 50
        splits = ["train"] * (len(pairs) - held_out) + ["validation"] * held_out
        folder.mkdir(exist_ok=True)
        pq.write_table(pairs.append_column("split", pa.array(splits)), folder / "pairs")
        corpus = Corpus(folder / "pairs")
        encoded, examples = EncodedCorpus.build(corpus, sizes.words, folder), []
        _write_lines(folder / "words", encoded.vocabulary.tokens[len(SPECIALS) :])
        for split in ("train", "validation"):
            examples.append(PairExamples(encoded.contexts, encoded.responses, corpus.rows(split)))
            for side in ("context", "response"):
                _write_lines(folder / f"{split}.{side}", corpus.tokens(side, split).to_pylist())
        return cls(folder, sizes, encoded, *examples)

    def network(self, seed: int = 0) -> Seq2Seq:
        torch.manual_seed(seed)
        return Seq2Seq(len(self.encoded.vocabulary), self.sizes)

    def train_peer(self, steps: int, validates: bool = False) -> dict[str, Any]:
        options = {
            "word_vec_size": self.sizes.embedding,
            "hidden_size": self.sizes.hidden,
            "batch_size": BATCH,
            "train_steps": steps,
            "valid_steps": steps if validates else 2 * steps,
        }
        return run_peer("opennmt_train.py", self.folder, json.dumps(options))


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join(lines) + "\n", "utf-8")
