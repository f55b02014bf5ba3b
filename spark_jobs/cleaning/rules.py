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
from ml.data.exchanges import MAX_WORDS
from ml.text.phrases import Phrases
from ml.text.tokens import MASKS, clean, tokenize, tokenize_clean, words
from spark_jobs.asides import without_asides
from spark_jobs.cleaning.layout import count_masks, laid_out, mask_whole
from spark_jobs.cleaning.markup import as_text, strip_markup
from spark_jobs.cleaning.masks import LINK, mask
from spark_jobs.settings import CleaningSettings, CorpusSettings

if TYPE_CHECKING:
    from spark_jobs.readers import PairFile

# `dropped` is null, or why the corpus lacks the pair. An exchange has a `whole_id`, a `pair_id` and
# tokens even then, and each whole form that is not the same as the corpus's. Any other keeps none.
_TEXTS = dict.fromkeys(("dropped", *PAIR_COLUMNS, "whole_context", "whole_response"), "string")
SCREENED = pa.schema({**_TEXTS, "whole_id": "uint64"})
# A side can be huge in few words, as a wall of emoji or an encoded image is.
_TOKENS_A_WORD, _CHARACTERS_A_WORD, _WITH_MARKUP = 3, 50, 500
_LONGEST = 100 * MAX_WORDS  # characters, with markup
TALLIED = ["dropped", "context", "response", "whole_id"]  # what `tally` reads
_SAMPLE = 10


class _Side(NamedTuple):
    dropped: str | None  # from the corpus
    text: str = ""
    tokens: str = ""
    whole: str = ""  # empty if it makes no exchange
    whole_tokens: str = ""


def _fits(text: str, tokens: list[str], most: int) -> bool:
    return len(text) <= most * _CHARACTERS_A_WORD and (
        len(tokens) <= most or (len(tokens) <= most * _TOKENS_A_WORD and len(words(tokens)) <= most)
    )


@dataclass(frozen=True)
class Rules:
    max_words: int = CorpusSettings.max_words
    cleaning: CleaningSettings = field(default_factory=CleaningSettings)
    blocked: Phrases = field(default_factory=Phrases)
    forgotten: Phrases = field(default_factory=Phrases)

    def cleaned(self, written: str) -> str:
        return self.forms(written)[0]

    def forms(self, written: str) -> tuple[str, str]:
        """On one line, and whole. What is far too long to keep is left as it is."""
        return self._forms(without_asides(written))

    def _forms(self, said: str) -> tuple[str, str]:
        if len(said) > _LONGEST:
            return said, said
        strips = self.cleaning.strip_markup
        line = whole = clean(strip_markup(said) if strips else said)
        if line != said:
            whole = laid_out(as_text(said) if strips else said)
        if not self.cleaning.mask:
            return line, whole
        text = mask(line)
        if whole == line and (strips or not LINK.search(line)):
            return text, text
        whole = mask_whole(whole)
        # Markdown may hide a detail, as in "the password is **swordfish**".
        return text, text if strips and count_masks(whole) < count_masks(text) else whole

    def side(self, written: str | None) -> _Side:
        if written is None:
            return _Side("malformed")
        text, whole = self._forms(said := without_asides(written))
        if len(text) > MAX_WORDS * _CHARACTERS_A_WORD:
            return _Side("too_long")
        tokens, most = tokenize_clean(text), self.max_words
        short = len(said) <= most * _WITH_MARKUP and _fits(text, tokens, most)
        dropped = "too_long" if not short else None if tokens else "empty"
        joined = " ".join(tokens)
        if short and whole == text:
            return _Side(dropped, text, joined, text, joined)
        every = tokens if whole.split() == text.split() else tokenize(whole)
        kept = whole if _fits(whole, every, MAX_WORDS) else ""
        # A side that is only a link has no other tokens to be told apart by.
        return _Side(dropped, text, joined or " ".join(every), kept, " ".join(every))

    def withheld(self, *forms: tuple[str, str]) -> str | None:
        """Why a pair is kept out, if it is. Cleaning may hide a phrase, or bring one to light."""
        for reason, phrases in (("forgotten", self.forgotten), ("blocked", self.blocked)):
            if phrases and any(phrases.match(*form) for form in {*forms}):
                return reason
        return None


def pair_id_of(context_tokens: str, response_tokens: str) -> str:
    return blake2b(f"{context_tokens}\t{response_tokens}".encode(), digest_size=8).hexdigest()


def screen(batch: pa.RecordBatch, rules: Rules) -> pa.RecordBatch:
    """A non-empty batch of raw pairs, each cleaned and tokenised or given a reason to drop it."""
    side = lru_cache(maxsize=4)(rules.side)  # in a dialogue, each response is the next context
    withholds, rows = bool(rules.blocked or rules.forgotten), list[tuple[object, ...]]()
    for written in zip(batch["context"].to_pylist(), batch["response"].to_pylist(), strict=True):
        context, response = side(written[0]), side(written[1])
        texts, wholes = (context.text, response.text), (context.whole, response.whole)
        reason, withheld = context.dropped or response.dropped, None
        if (reason and not all(wholes)) or (
            withholds and (withheld := rules.withheld(written, texts, wholes))
        ):
            rows.append((reason or withheld, *[None] * (len(SCREENED) - 1)))
            continue
        tokens = context.tokens, response.tokens
        pair_id, short = pair_id_of(*tokens), (None, None) if reason else texts
        if wholes == short:
            rows.append((None, pair_id, *short, *tokens, None, None, int(pair_id, 16)))
        else:
            own = (None if one == other else one for one, other in zip(wholes, short, strict=True))
            whole_id = int(pair_id_of(context.whole_tokens, response.whole_tokens), 16)
            rows.append((reason, pair_id, *short, *tokens, *own, whole_id if all(wholes) else None))
    return pa.record_batch([*zip(*rows, strict=True)], schema=SCREENED)


def tally(batches: Iterable[pa.RecordBatch], files: Iterable[PairFile] = ()) -> dict[str, Any]:
    """How many screened pairs were read, kept, dropped and masked, and the first kept ones.

    The messages that the `files` mark count as dropped pairs.
    """
    reasons, masked = Counter[str | None](), Counter[str]()
    sample, exchanges = list[dict[str, str]](), 0
    for batch in batches:
        exchanges += len(batch) - batch["whole_id"].null_count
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
    return {"pairs": pairs, "kept": kept, "exchanges": exchanges, **counts, "sample": sample}
