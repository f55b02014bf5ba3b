"""Times OpenNMT-py's beam search: MODEL CONTEXTS BEAM STEPS. Loading is left out."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from onmt.bin.translate import main
from onmt.translate.translator import Inference

model, contexts, beam, steps = sys.argv[1:]
replies, seconds = Path(f"{contexts}.replies"), []
translate = Inference._translate


def timed(*arguments: Any, **options: Any) -> Any:
    started = time.perf_counter()
    found = translate(*arguments, **options)
    seconds.append(time.perf_counter() - started)
    return found


Inference._translate = timed
options = {"model": model, "src": contexts, "output": replies, "beam_size": beam}
options |= {"min_length": steps, "max_length": steps, "batch_size": 20}
sys.argv = ["translate", *(f"--{name}={value}" for name, value in options.items())]
main()
lengths = [len(line.split()) for line in replies.read_text("utf-8").splitlines()]
print(json.dumps({"seconds": sum(seconds), "lengths": lengths}))
