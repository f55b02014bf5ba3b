"""A converted model, run on texts of any lengths."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from ml.pretrained.hub import ABOUT, NETWORK, TOKENIZER
from ml.runtime import Progress

_TOKENS_AT_ONCE = 512  # more would fall out of the processor's cache
_SLOWER = ["SkipLayerNormFusion", "DynamicQuantizeMatMulFusion"]  # than the steps that they fuse


class Network:
    def __init__(self, folder: Path) -> None:
        self.about = json.loads((folder / ABOUT).read_bytes())
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokenizer.no_padding()
        # A batch for each thread is faster than threads for each batch, and none spins in wait.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            folder / NETWORK, options, disabled_optimizers=_SLOWER
        )
        self._threads = ThreadPoolExecutor(int(os.getenv("OMP_NUM_THREADS") or os.cpu_count() or 1))

    def each(self, texts: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """The output for each text's token ids, which no other text sways."""
        others = self._threads.map(self._run, [[ids] for ids in texts[1:]])
        return [outputs[0] for outputs in (*map(self._run, [texts[:1]] if texts else []), *others)]

    def batched(
        self, texts: Sequence[Sequence[int]], progress: Progress
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each text's place and output. A batch shares its rounding, so they differ a little."""
        batches: list[list[int]] = []
        for place in sorted(range(len(texts)), key=lambda place: len(texts[place])):
            if not batches or (len(batches[-1]) + 1) * len(texts[place]) > _TOKENS_AT_ONCE:
                batches.append([])
            batches[-1].append(place)
        done = self._threads.map(lambda batch: self._run([texts[at] for at in batch]), batches)
        for batch, outputs in zip(batches, done, strict=True):
            progress.advance(len(batch))
            yield from zip(batch, outputs, strict=True)

    def _run(self, texts: Sequence[Sequence[int]]) -> np.ndarray:
        lengths = np.array([*map(len, texts)])
        mask = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        ids = np.full(mask.shape, self.about["padding"], np.int64)
        ids[mask] = np.concatenate(texts)
        return self._session.run(None, {"ids": ids, "mask": mask.astype(np.int64)})[0]
