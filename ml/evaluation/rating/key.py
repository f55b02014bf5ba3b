"""The key to a round of rating: which system's reply each item of each rater's sheet is."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from ml.evaluation.rating.scales import scale_named
from ml.runtime import UserError
from ml.text.spelling import learn_casing, write
from ml.text.tokens import tokenize

# No digits, which a spreadsheet may take for a number or a date, and no vowels, so no words.
_LETTERS, _LENGTH = "bcdfghjklmnpqrstvwxz", 12
ITEM = re.compile(f"[{_LETTERS}]{{{_LENGTH}}}")
_Item = Sequence[Mapping[str, Any]]  # a row for each system that gave its reply


def rated_text(kind: str, row: Mapping[str, Any]) -> tuple[str, str] | None:
    """What stands beside a row's reply, and the reply. A fallback has no edit to rate."""
    if scale_named(kind).beside == "context":
        return row["context"], row["reply"]
    return row["prototype"] and (row["prototype"]["response"], row["reply"])


def draw_key(kind: str, replies: Mapping[str, pa.Table], contexts: int, raters: int) -> pa.Table:
    """A row for each rater, system and context, in the order of the sheets.

    Systems that gave a context the same reply share one item. Every reply is shown in one style of
    case and spacing, or a retrieved one could be told from a generated one by its look.
    """
    rated = [
        {"system": system, "pair_id": row["pair_id"], "beside": text[0], "reply": text[1]}
        for system, table in replies.items()
        for row in table[:contexts].to_pylist()
        if (text := rated_text(kind, row))
    ]
    if not rated:
        raise UserError("Every reply is a fallback, so there is no edit to rate.")
    texts = [row[column] for row in rated for column in ("beside", "reply")]
    tokens = [*map(tokenize, texts)]
    casing = learn_casing(texts, map(" ".join, tokens))
    shown = [write(sentence, casing) for sentence in tokens]
    items = defaultdict(list)
    for row, beside, reply in zip(rated, shown[::2], shown[1::2], strict=True):
        items[row["pair_id"], beside, reply].append(row | {"shown": [beside, reply]})
    return deal(kind, [[rows] for rows in items.values()], raters)


def deal(kind: str, groups: Sequence[Sequence[_Item]], raters: int) -> pa.Table:
    """Shuffled for each rater. The items of a group stay together."""
    rng, key = random.Random(), []  # unseeded: no two rounds may share an item
    for rater in range(1, raters + 1):
        for group in rng.sample(groups, len(groups)):
            for rows in rng.sample(group, len(group)):
                item = "".join(rng.choices(_LETTERS, k=_LENGTH))
                key += [{"item": item, "kind": kind, "rater": rater, **row} for row in rows]
    return pa.Table.from_pylist(key)
