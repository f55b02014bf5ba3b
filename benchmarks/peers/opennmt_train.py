"""Trains OpenNMT-py: FOLDER OPTIONS. Prints when each step ended, and the validation perplexity.

It is given its quickest options: no input feeding, no dropout, dot attention, length buckets.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from onmt.bin.train import main
from onmt.trainer import Trainer

folder = Path(sys.argv[1])
config = {
    "data": {
        name: {
            "path_src": str(folder / f"{split}.context"),
            "path_tgt": str(folder / f"{split}.response"),
        }
        for name, split in (("pairs", "train"), ("valid", "validation"))
    },
    "src_vocab": str(folder / "words"),
    "src_vocab_size": 10**6,
    "share_vocab": True,
    "share_embeddings": True,
    "save_model": str(folder / "model"),
    "encoder_type": "brnn",
    "rnn_type": "GRU",
    "layers": 1,
    "input_feed": 0,
    "global_attention": "dot",
    "dropout": [0.0],
    "optim": "adam",
    "learning_rate": 0.001,
    "batch_type": "sents",
    "valid_batch_size": 128,
    "bucket_size": 262_144,
    "num_workers": 0,
    "seed": 1,
} | json.loads(sys.argv[2])
(folder / "opennmt.yaml").write_text(json.dumps(config))

found: dict[str, Any] = {"times": [], "examples": []}
take_step, validate = Trainer._gradient_accumulation, Trainer.validate


def timed_step(self: Any, batches: list[Any], *rest: Any) -> None:
    take_step(self, batches, *rest)
    found["times"].append(time.perf_counter())
    found["examples"].append(sum(len(each["srclen"]) for each in batches))


def recorded_validation(*arguments: Any, **options: Any) -> Any:
    statistics = validate(*arguments, **options)
    found.update(perplexity=statistics.ppl(), tokens=statistics.n_words)
    return statistics


Trainer._gradient_accumulation, Trainer.validate = timed_step, recorded_validation
sys.argv = ["train", "-config", str(folder / "opennmt.yaml")]
main()
print(json.dumps(found))
