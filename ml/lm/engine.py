"""Greedy drafts from a converted language model, by ONNX Runtime."""

import json
import threading
from itertools import takewhile
from operator import eq
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from ml.lm.conversion import GIVEN, NETWORK, SIZES

_ROOM = 512  # tokens, by which the cache grows


class Engine:
    """It keeps the keys and values of its last prompt, with which the next begins."""

    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls
        self._session = onnxruntime.InferenceSession(folder / NETWORK, options)
        sizes = json.loads((folder / SIZES).read_bytes())["model"]["decoder"]
        self._heads, self._width = sizes["num_key_value_heads"], sizes["head_size"]
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._pasts = [name for name in self._inputs if name not in GIVEN]
        self._cache, self._read, self._lock = self._room(0, 0), list[int](), threading.Lock()

    def __call__(self, prompt: list[int], count: int, tokens: int, end: int) -> list[list[int]]:
        """Each of the likeliest first tokens, and then greedily."""
        with self._lock:
            scores = self._read_prompt(prompt, count, len(prompt) + tokens)
            said, step = [np.argsort(-scores, kind="stable")[:count]], self._binding(count)
            while len(said) < tokens and not (np.array(said) == end).any(0).all():
                scores = self._run(step, said[-1][:, None], len(prompt) + len(said))
                said.append(scores.argmax(1))
        return np.transpose(said).tolist()

    def _read_prompt(self, prompt: list[int], count: int, longest: int) -> np.ndarray:
        """Once, for all the drafts. Returns each token's score as the next."""
        if count > self._cache.shape[1] or longest > self._cache.shape[3]:
            self._cache, self._read = self._room(count, longest + -longest % _ROOM), []
        known, length = len([*takewhile(bool, map(eq, self._read, prompt[:-1]))]), len(prompt)
        self._read = []  # should it fail
        (scores,) = self._run(self._binding(1), np.array([prompt[known:]]), length)
        for draft in range(1, count):
            self._cache[:, draft, :, :length] = self._cache[:, 0, :, :length]
        self._read = prompt
        return scores

    def _room(self, count: int, tokens: int) -> np.ndarray:
        return np.zeros((len(self._pasts), count, self._heads, tokens, self._width), np.float32)

    def _binding(self, count: int) -> onnxruntime.IOBinding:
        """Attention adds to the cache in place, when that is both its input and its output."""
        binding = self._session.io_binding()
        binding.bind_output("logits")
        for name, cache in zip(self._pasts, self._cache, strict=True):
            value = OrtValue.ortvalue_from_numpy(cache[:count])
            binding.bind_ortvalue_input(name, value)
            binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)
        return binding

    def _run(self, binding: onnxruntime.IOBinding, ids: np.ndarray, length: int) -> np.ndarray:
        """The `ids` [drafts, new] bring each draft to that `length`."""
        places = np.tile(np.arange(length - ids.shape[1], length), (len(ids), 1))
        for name, given in zip(GIVEN, (ids, np.ones((len(ids), length)), places), strict=True):
            if name in self._inputs:
                binding.bind_cpu_input(name, np.ascontiguousarray(given, np.int64))
        self._session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()[:, -1]
