"""A vector for each training pair, and the search for those nearest to a message's.

The search is exact, so a refresh has only to encode the new pairs, and `forget` leaves no trace.
"""

from collections.abc import Mapping
from pathlib import Path

import numkong
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from ml.data.corpus import has_masked_response
from ml.data.encoded import VOCABULARY
from ml.data.ragged import map_array
from ml.data.vocabulary import Vocabulary
from ml.models.selector import Selector
from ml.retrieval.prototypes import stored_pairs
from ml.runtime import Progress
from ml.runtime.devices import choose_device, has_bfloat16

_FILE = "vectors.npy"
_AT_ONCE = 2048  # pairs encoded


def _bytes(vectors: Tensor) -> np.ndarray:
    """No element of a unit vector is usually above 6 / √width, which becomes the largest byte."""
    scale = 127 / 6 * vectors.shape[1] ** 0.5
    return (vectors * scale).round().clamp(-127, 127).to("cpu", torch.int8).numpy()


@torch.inference_mode()
def build_vectors(
    parts: Mapping[str, Path],
    folder: Path,
    earlier: tuple[Path, Path] | None = None,
    on: str = "cpu",
) -> int:
    """Each is the mean of its two sides', so a near pair has a like context and a fit response.

    `earlier` are other prototypes and their vectors from this selector, which are reused.
    """
    pairs, device = stored_pairs(parts["prototypes"]), choose_device(on)
    selector = Selector.load(parts["selector"]).to(device)
    vocabulary = Vocabulary.load(parts["vocabulary"] / VOCABULARY)
    folder.mkdir(parents=True, exist_ok=True)
    shape = len(pairs), selector.width
    vectors = np.lib.format.open_memmap(folder / _FILE, "w+", np.int8, shape)
    places = np.full(len(pairs), -1)
    if earlier:
        places = pc.index_in(pairs["pair_id"], stored_pairs(earlier[0])["pair_id"])
        places = places.fill_null(-1).to_numpy()
        vectors[places >= 0] = map_array(earlier[1] / _FILE)[places[places >= 0]]
    new = (places < 0) & ~has_masked_response(pairs)  # the others stay zero, and are never near
    rows, progress = np.flatnonzero(new), Progress("pairs encoded", int(new.sum()))
    tokens = pairs.select(["context_tokens", "response_tokens"]).filter(pa.array(new))
    for start in range(0, len(rows), _AT_ONCE):
        contexts, responses = (
            torch.from_numpy(vocabulary.encode(side).padded()).to(device)
            for side in tokens.slice(start, _AT_ONCE).columns
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            both = selector.encode(contexts, "context") + selector.encode(responses, "response")
        vectors[rows[start : start + _AT_ONCE]] = _bytes(both / 2)
        progress.advance(len(both))
    vectors.flush()
    return len(pairs)


class Vectors:
    def __init__(self, folder: Path) -> None:
        self.vectors = map_array(folder / _FILE)

    def nearest(self, query: Tensor, k: int) -> np.ndarray:
        """The rows of the `k` highest positive products, best first."""
        products = numkong.cdist(_bytes(query[None]), self.vectors, "dot", out_dtype="float32")
        best = torch.from_numpy(np.asarray(products)[0]).topk(min(k, len(self.vectors)))
        return best.indices[best.values > 0].numpy()
