"""What cleaning does to each pair. Spark's workers run it, and so does `inspect`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ml.data.corpus import PAIR_COLUMNS
from ml.text.phrases import Phrases
from ml.text.tokens import MASKS, clean, tokenize_clean, words
from spark_jobs.cleaning.markup import strip_markup
from spark_jobs.cleaning.masks import mask
from spark_jobs.readers.asides import without_asides
from spark_jobs.settings import CleaningSettings, CorpusSettings

if TYPE_CHECKING:
    from spark_jobs.readers import PairFile

# `dropped` is null or a reason. A dropped pair keeps none of its text.
_TEXTS = dict.fromkeys(("dialogue", "dropped", *PAIR_COLUMNS), "string")
SCREENED = pa.schema({"place": "int64", "line": "int64", **_TEXTS})
# A side can be huge in few words, as a wall of emoji or an encoded image is.
_TOKENS_A_WORD, _CHARACTERS_A_WORD, _WITH_MARKUP = 3, 50, 500
_SAMPLE = 10


class _Side(NamedTuple):
    text: str = ""
    tokens: str = ""
    dropped: str | None = None


@dataclass(frozen=True)
class Rules:
    max_words: int = CorpusSettings.max_words
    cleaning: CleaningSettings = field(default_factory=CleaningSettings)
    blocked: Phrases = field(default_factory=Phrases)
    forgotten: Phrases = field(default_factory=Phrases)

    def cleaned(self, written: str) -> str:
        """What is far too long to keep is left as it is."""
        if len(said := without_asides(written)) > self.max_words * _WITH_MARKUP:
            return said
        text = clean(strip_markup(said) if self.cleaning.strip_markup else said)
        return mask(text) if self.cleaning.mask else text

    def side(self, written: str | None) -> _Side:
        if written is None:
            return _Side(dropped="malformed")
        text, most = self.cleaned(written), self.max_words
        if len(text) > most * _CHARACTERS_A_WORD:
            return _Side(dropped="too_long")
        tokens = tokenize_clean(text)
        if len(tokens) > most and (
            len(tokens) > most * _TOKENS_A_WORD or len(words(tokens)) > most
        ):
            return _Side(dropped="too_long")
        return _Side(text, " ".join(tokens), None if tokens else "empty")

    def withheld(self, written: tuple[str, str], cleaned: tuple[str, str]) -> str | None:
        """Why a pair is kept out, if it is. Cleaning may hide a phrase, or bring one to light."""
        for reason, phrases in (("forgotten", self.forgotten), ("blocked", self.blocked)):
            if phrases and any(phrases.match(*form) for form in {written, cleaned}):
                return reason
        return None


def pair_id_of(context_tokens: str, response_tokens: str) -> str:
    return blake2b(f"{context_tokens}\t{response_tokens}".encode(), digest_size=8).hexdigest()


def screen(batch: pa.RecordBatch, rules: Rules) -> pa.RecordBatch:
    """A non-empty batch of raw pairs, each cleaned and tokenised or given a reason to drop it."""
    side = lru_cache(maxsize=4)(rules.side)  # in a dialogue, each response is the next context
    withholds, rows = bool(rules.blocked or rules.forgotten), list[tuple[str | None, ...]]()
    for written in zip(batch["context"].to_pylist(), batch["response"].to_pylist(), strict=True):
        context, response = side(written[0]), side(written[1])
        reason, texts = context.dropped or response.dropped, (context.text, response.text)
        if reason or (withholds and (reason := rules.withheld(written, texts))):
            rows.append((reason, None, None, None, None, None))
        else:
            tokens = context.tokens, response.tokens
            rows.append((None, pair_id_of(*tokens), *texts, *tokens))
    columns = [*batch.select(["place", "line", "dialogue"]).columns, *zip(*rows, strict=True)]
    return pa.record_batch(columns, schema=SCREENED)


def tally(batches: Iterable[pa.RecordBatch], files: Iterable["PairFile"] = ()) -> dict[str, Any]:
    """How many screened pairs were read, kept, dropped and masked, and the first kept ones.

    The messages that the `files` mark count as dropped pairs.
    """
    reasons, masked = Counter[str | None](), Counter[str]()
    sample: list[dict[str, str]] = []
    for batch in batches:
        reasons.update(
            {n["values"]: n["counts"] for n in batch["dropped"].value_counts().to_pylist()}
        )
        sides = batch.select(["context", "response"])
        marked = sides.filter(pc.or_(*(pc.match_substring(side, "<") for side in sides.columns)))
        for each in MASKS:
            either = pc.or_(*(pc.match_substring(side, each) for side in marked.columns))
            masked[each.strip("<>")] += either.true_count
        if len(sample) < _SAMPLE:
            sample += sides.drop_null()[: _SAMPLE - len(sample)].to_pylist()
    for file in files:
        reasons.update(file.left_out)
    pairs, kept = reasons.total(), reasons.pop(None, 0)
    counts = {"dropped": dict(reasons), "masked": dict(+masked)}
    return {"pairs": pairs, "kept": kept, **counts, "sample": sample}
