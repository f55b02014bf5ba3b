"""Times OpenNMT-py's training: FOLDER EMBEDDING HIDDEN BATCH WARM_UP STEPS.

It is given its quick options: no input feeding, no dropout, bilinear attention, length buckets.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from onmt.bin.train import main
from onmt.trainer import Trainer

folder = Path(sys.argv[1])
embedding, hidden, batch, warm_up, steps = map(int, sys.argv[2:])
config = {
    "data": {"pairs": {"path_src": str(folder / "context"), "path_tgt": str(folder / "response")}},
    "src_vocab": str(folder / "words"),
    "share_vocab": True,
    "share_embeddings": True,
    "save_model": str(folder / "model"),
    "encoder_type": "brnn",
    "rnn_type": "GRU",
    "layers": 1,
    "word_vec_size": embedding,
    "hidden_size": hidden,
    "input_feed": 0,
    "global_attention": "general",
    "dropout": [0.0],
    "optim": "adam",
    "learning_rate": 0.001,
    "batch_size": batch,
    "batch_type": "sents",
    "bucket_size": 262_144,
    "num_workers": 0,
    "train_steps": warm_up + steps,
}
(folder / "opennmt.yaml").write_text(json.dumps(config))

finished: list[tuple[float, int]] = []  # when each step ended, and its examples
take_step = Trainer._gradient_accumulation


def timed_step(self: Any, batches: list[Any], *rest: Any) -> None:
    take_step(self, batches, *rest)
    finished.append((time.time(), sum(len(each["srclen"]) for each in batches)))


Trainer._gradient_accumulation = timed_step
sys.argv = ["train", "-config", str(folder / "opennmt.yaml")]
main()
seconds = finished[-1][0] - finished[warm_up - 1][0]
print(sum(examples for _, examples in finished[warm_up:]) / seconds)
