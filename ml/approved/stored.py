"""The part `approved`: the lists, and the encoder's vectors of their texts, to save time."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ml.data.approved import Approved, Entry
from ml.parts import Facts, PartBuild
from ml.plus.skeletons import PAIRS, WITHHELD, key_of, map_table, write_table
from ml.pretrained.encoder import Encoder

_HAND_OVER, _KEYS, _VECTORS = "hand-over.json", "keys.npy", "vectors.npy"
_PAIRS = pa.schema(
    dict.fromkeys(("pair_id", "context", "response"), pa.string()) | {"corrects": pa.bool_()}
)
Known = Mapping[int, np.ndarray]  # vectors, by a hash of the encoder and the text


class Stored(NamedTuple):
    lists: Approved
    known: Known


def encode(encoder: Encoder, texts: Sequence[str], known: Known) -> dict[int, np.ndarray]:
    """A vector for each of the different `texts`, in order. Only new ones take time."""
    keys = {key_of(encoder.mark + text): text for text in texts}
    new = {key: text for key, text in keys.items() if key not in known}
    made = dict(zip(new, encoder.all([*new.values()], np.float16), strict=True))
    return {key: made[key] if key in made else known[key] for key in keys}


def build(part: PartBuild) -> Facts:
    """A model from before there were encoders stores the lists alone."""
    lists, earlier = part.approved.without(part.withheld), part.earlier.get(part.name)
    rows = [dict(zip(_PAIRS.names, (e.pair_id, *e), strict=True)) for e in lists.entries]
    write_table(part.folder / PAIRS, pa.Table.from_pylist(rows, _PAIRS))
    (part.folder / _HAND_OVER).write_text(json.dumps(lists.hand_over))
    (part.folder / WITHHELD).write_text(part.withheld.to_json())
    vectors = {}
    if lists and (encoder := part.inputs.get("encoder")):
        vectors = encode(Encoder(encoder), lists.texts, load(earlier).known if earlier else {})
    np.save(part.folder / _KEYS, np.array([*vectors], np.int64))
    np.save(part.folder / _VECTORS, np.array([*vectors.values()], np.float16))
    answers = len({each.answer for each in lists.entries})
    return {"questions": len(rows), "answers": answers, "hand_over": len(lists.hand_over)}


def load(folder: Path) -> Stored:
    columns = map_table(folder / PAIRS).to_pydict()
    entries = map(Entry, *(columns[name] for name in _PAIRS.names[1:]))
    lists = Approved(tuple(entries), tuple(json.loads((folder / _HAND_OVER).read_bytes())))
    keys, vectors = (np.load(folder / name) for name in (_KEYS, _VECTORS))
    return Stored(lists, dict(zip(keys.tolist(), vectors, strict=True)))
