"""How the part `skeletons` is built: replies that differ only in their details become one."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ml.data.exchanges import EXCHANGES, Exchanges
from ml.details.finder import TITLES, plain
from ml.details.lexicon import COMMON, KNOWN_TO_ALL, VERY_COMMON, Lexicon, words_of
from ml.details.naming import slot_names
from ml.details.patterns import WORDS, Detail, by_shape
from ml.details.slots import analyse, lexicon_of
from ml.parts import Facts, PartBuild, Spread
from ml.plus import skeletons as stored
from ml.plus.skeletons import DETAILS, Slot, details_of, key_of, replaced, write_table
from ml.pretrained import recognizer
from ml.runtime import UserError
from ml.settings import RepliesSettings
from ml.text.language import language_of
from ml.text.phrases import Phrases

_RECOGNIZED = "recognized.parquet"
_SAMPLE, _SHOWN, _SURVEYED = 2000, 10, 200  # exchanges; skeletons; replies of one skeleton
_SLOTS = pa.list_(pa.struct([*DETAILS.value_type, ("name", pa.string()), ("echoed", pa.float32())]))


class _Recognizer:
    """It reads only the sentences that an earlier build has not."""

    def __init__(self, name: str, earlier: Path | None) -> None:
        self.name, self.earlier, self.found = name, dict[int, Any](), dict[int, Any]()
        if earlier and (file := earlier / _RECOGNIZED).exists():
            self.earlier = dict(zip(*pq.read_table(file).to_pydict().values(), strict=True))

    def __call__(self, texts: Sequence[str]) -> list[list[Detail]]:
        keys = {text: key_of(f"{self.name}\n{text}") for text in texts}
        new = [text for text, key in keys.items() if key not in self.earlier]
        read = recognizer.recognize(recognizer.opened(self.name), new) if new else []
        for text, found in zip(new, read, strict=True):
            self.earlier[keys[text]] = [each._asdict() for each in found]
        self.found |= {key: self.earlier[key] for key in keys.values()}
        return [details_of(self.found[keys[text]]) for text in texts]

    def save(self, folder: Path) -> None:
        columns = pa.array(self.found, pa.int64()), pa.array(self.found.values(), DETAILS)
        pq.write_table(pa.table(columns, ["key", "found"]), folder / _RECOGNIZED)


def build(part: PartBuild) -> Facts:
    exchanges, earlier = (
        Exchanges.read(part.inputs["exchanges"], "train"),
        part.earlier.get(part.name),
    )
    settings = part.settings.replies
    return build_skeletons(exchanges, settings, part.folder, part.withheld, earlier, part.spread)


def build_skeletons(
    exchanges: Exchanges,
    settings: RepliesSettings,
    folder: Path,
    withheld: Phrases,
    earlier: Path | None = None,
    spread: Spread = map,
) -> Facts:
    """`withheld` is stored with them, so that it goes wherever they do."""
    folder.mkdir(parents=True, exist_ok=True)
    lexicon = lexicon_of(exchanges, language := language_of(exchanges.sample(_SAMPLE)))
    if settings.details == "keep":
        slots, hidden = ([*map(_masks, side)] for side in (exchanges.responses, exchanges.contexts))
    else:
        reader = _Recognizer(recognizer.chosen(settings.recognizer, language), earlier)
        slots, hidden = analyse(
            exchanges, lexicon, None if reader.name == "none" else reader, spread
        )
        reader.save(folder)

    groups, shape = defaultdict[int, list[int]](list), cache(_shape)
    for row, (text, own) in enumerate(zip(exchanges.responses, slots, strict=True)):
        groups[shape(text, tuple(own))].append(row)
    numbers = {row: number for number, rows in enumerate(groups.values()) for row in rows}
    more = {
        "skeleton": pa.array([numbers[row] for row in range(len(exchanges))], pa.int32()),
        "key": pa.array(map(key_of, exchanges.table["pair_id"].to_pylist()), pa.int64()),
        "in_chat": pa.array(exchanges.in_chat),
        "slots": _column(slots),
        "hidden": _column(hidden),
    }
    write_table(
        folder / stored.PAIRS,
        pa.table({name: exchanges.table[name] for name in EXCHANGES.names} | more),
    )

    survey = _Survey(exchanges, slots, lexicon)
    examples, own_slots = zip(*map(survey.skeleton, groups.values()), strict=True)
    table = {
        "key": pa.array(groups, pa.int64()),
        "count": pa.array(map(len, groups.values()), pa.int32()),
        "row": pa.array(examples, pa.int32()),
        "slots": pa.array([[slot._asdict() for slot in own] for own in own_slots], _SLOTS),
    }
    write_table(folder / stored.SKELETONS, pa.table(table))
    words = _words(lexicon, settings) | {
        "very_common": survey.very_common,
        "values": survey.values - TITLES,
    }
    (folder / stored.WORDS).write_text(json.dumps(words, default=sorted, sort_keys=True))
    (folder / stored.WITHHELD).write_text(withheld.to_json())

    made = stored.Skeletons(folder)
    commonest = (-made.counts).argsort(kind="stable")[:_SHOWN].tolist()
    return {
        "exchanges": len(exchanges),
        "skeletons": len(groups),
        "with_slots": sum(map(bool, own_slots)),
        "language": language,
        "sample": [
            {"replies": int(made.counts[n]), "skeleton": made.get(n).filled()} for n in commonest
        ],
    }


def rebuild_skeletons(original: Path, folder: Path, withheld: Phrases) -> bool:
    """Without what is `withheld`. False if a copy would do."""
    before = stored.Skeletons(original)
    if withheld <= before.withheld:
        return False
    exchanges, settings = before.exchanges, RepliesSettings(**before.words["settings"])
    pairs = zip(exchanges.contexts, exchanges.responses, strict=True)
    if not any(kept := [not withheld.match(*pair) for pair in pairs]):
        raise UserError("Every prototype of this model is blocked or forgotten. Use another.")
    build_skeletons(exchanges.only(kept), settings, folder, before.withheld | withheld, original)
    return True


def _masks(text: str) -> list[Detail]:
    return [each for each in by_shape(text) if "<" in each.of(text)] if "<" in text else []


def _shape(text: str, slots: Sequence[Detail]) -> int:
    """Letter case and punctuation make no other skeleton, unless they are all that it has."""
    gapped = replaced(text, slots, [" 0slot0 "] * len(slots))
    return key_of(" ".join(words_of(gapped)) or gapped)


def _column(details: Sequence[Sequence[Detail]]) -> pa.Array:
    return pa.array(([each._asdict() for each in own] for own in details), DETAILS)


def _words(lexicon: Lexicon, settings: RepliesSettings) -> dict[str, Any]:
    """What a new conversation is read with, and what a later build needs to do the same."""
    finder = lexicon.finder()
    known = {word for word, zipf in lexicon.zipf.items() if zipf >= KNOWN_TO_ALL}
    return {
        "names": finder.names,
        "ordinary": known | {*finder.ordinary},
        "common": {word for word, zipf in lexicon.zipf.items() if zipf >= COMMON + 0.5},
        "settings": {"details": settings.details, "recognizer": settings.recognizer},
    }


class _Survey:
    """What the replies of one skeleton have in common."""

    def __init__(
        self, exchanges: Exchanges, slots: Sequence[list[Detail]], lexicon: Lexicon
    ) -> None:
        self.exchanges, self.slots, self.zipf = exchanges, slots, lexicon.zipf
        self.very_common = {word for word, zipf in self.zipf.items() if zipf >= VERY_COMMON}
        self.starts = [rows.start for rows in exchanges.conversations for _ in rows]
        self.values = set[str]()  # that slots had, so that they are known in small letters
        self.words = cache(lambda text: frozenset(words_of(text)))

    def skeleton(self, rows: list[int]) -> tuple[int, list[Slot]]:
        """The row that has the usual spelling, and its slots."""
        texts, rows = self.exchanges.responses, rows[:_SURVEYED]
        rows = [row for row in rows if len(self.slots[row]) == len(self.slots[rows[0]])]
        forms = {r: replaced(texts[r], self.slots[r], [""] * len(self.slots[r])) for r in rows}
        counts = Counter(forms.values())
        # Of those, one whose slots hold different values, so that they get different names.
        example = max(
            rows, key=lambda r: (counts[forms[r]], len({s.of(texts[r]) for s in self.slots[r]}))
        )
        if not self.slots[example]:
            return example, []
        columns = [*zip(*(self.slots[row] for row in rows), strict=True)]
        own = [
            each._replace(kind=Counter(other.kind for other in column).most_common(1)[0][0])
            for each, column in zip(self.slots[example], columns, strict=True)
        ]
        values = [[s.of(texts[r]) for r, s in zip(rows, column, strict=True)] for column in columns]
        self.values.update(
            plain(value)
            for slot, some in zip(own, values, strict=True)
            for value in some
            if slot.kind in WORDS and len(rows) > 1 and plain(value) not in self.very_common
        )
        sorts = [
            self._sort(some) if s.kind in WORDS else "" for s, some in zip(own, values, strict=True)
        ]
        names = slot_names(texts[example], own, sorts, self.very_common)
        echoed = [sum(map(self._is_echo, rows, some)) / len(rows) for some in values]
        return example, [Slot(*s, n, e) for s, n, e in zip(own, names, echoed, strict=True)]

    def _is_echo(self, row: int, value: str) -> bool:
        earlier = self.exchanges.contexts[self.starts[row] : row + 1]
        earlier += self.exchanges.responses[self.starts[row] : row]
        first = next((word for word in words_of(value) if word not in self.very_common), "")
        return any(first in self.words(turn) for turn in earlier)

    def _sort(self, values: Sequence[str]) -> str:
        """An ordinary word that ends several of them, as Hotel does."""
        ends = Counter(plain(each.split()[-1]) for each in {*values} if " " in each.strip())
        word, count = ends.most_common(1)[0] if ends else ("", 0)
        return word if count >= 3 and self.zipf.get(word, 0) >= COMMON else ""
