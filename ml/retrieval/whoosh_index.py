"""The Whoosh index: the reference for ranking, and the engine behind `protoedit search`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from whoosh import analysis, fields, index, qparser, query, reading, searching

from ml.data.corpus import SIDES, Side, has_masked_response
from ml.data.vocabulary import Sentences
from ml.retrieval.index import Hits
from ml.runtime import Progress, UserError
from ml.runtime.workers import WORKERS, in_parallel
from ml.text.tokens import tokenize, words

ONE_PART, _LARGEST_PART = 10_000, 200_000  # pairs
_MAX_QUERY = 1000  # characters
_MAX_BRACKETS = 50


@dataclass(frozen=True)
class Found:
    pair_id: str
    context: str
    response: str
    score: float
    matched: list[str]  # the query's words that the pair holds


class _QueryWords(analysis.Tokenizer):
    """Splits the words of a typed query as the indexed text was split."""

    def __call__(self, value: str, **_: Any) -> Iterator[analysis.Token]:
        for place, word in enumerate(words(tokenize(value))):
            yield analysis.Token(text=word, pos=place, startchar=0, endchar=len(value))


def _parse(text: str) -> query.Query:
    schema = fields.Schema(**{side: fields.TEXT(analyzer=_QueryWords()) for side in SIDES})
    parser = qparser.MultifieldParser(SIDES, schema)
    # People type "?", "*", "'" and "[" as punctuation far more often than as syntax.
    for plugin in ("Wildcard", "SingleQuote", "Range", "Boost", "Every"):
        parser.remove_plugin_class(getattr(qparser, f"{plugin}Plugin"))
    parser.replace_plugin(qparser.OperatorsPlugin(AndNot=None, AndMaybe=None, Require=None))
    try:
        return parser.parse(text)
    except (IndexError, RecursionError) as error:  # how Whoosh meets an operator with no operand
        raise UserError(
            "AND, OR or NOT lacks a word to act on. Mend the query, or add --plain."
        ) from error


def _write_part(task: tuple[Path, pa.Table, Sequence[Side]]) -> int:
    folder, pairs, sides = task
    folder.mkdir(parents=True)
    # Whoosh's own analyzer would drop stop words and one-character words.
    searched = {side: fields.TEXT(analyzer=analysis.SpaceSeparatedTokenizer()) for side in sides}
    schema = fields.Schema(pair=fields.STORED(), hidden=fields.BOOLEAN(), **searched)
    with index.create_in(str(folder), schema).writer(limitmb=256, compound=False) as writer:
        for pair, hidden in zip(pairs.to_pylist(), has_masked_response(pairs), strict=True):
            writer.add_document(
                pair=(pair["pair_id"], pair["context"], pair["response"]),
                hidden=bool(hidden) or None,
                **{side: words(pair[f"{side}_tokens"].split()) for side in sides},
            )
    return len(pairs)


class WhooshIndex:
    """Its files are pickles: open only those that you built, and ship none in a model."""

    def __init__(self, folder: Path) -> None:
        parts = sorted({toc.parent for toc in folder.rglob("*.toc")})
        readers = [index.open_dir(str(part)).reader() for part in parts]
        self.searcher = searching.Searcher(
            reading.MultiReader(readers) if parts[1:] else readers[0]
        )

    @classmethod
    def build(cls, pairs: pa.Table, folder: Path, sides: Sequence[Side] = SIDES) -> Self:
        """In parts, which the cores write side by side, and which are searched as one."""
        rounds = math.ceil(len(pairs) / WORKERS / _LARGEST_PART)
        parts = WORKERS * rounds if len(pairs) > ONE_PART else 1
        size = math.ceil(len(pairs) / parts)
        progress = Progress("pairs indexed by Whoosh", len(pairs))
        # Copied, because a slice would be sent with all of its table.
        slices = (pairs.slice(start, size) for start in range(0, len(pairs), size))
        copies = (pa.concat_batches(some.to_batches()) for some in slices)
        tasks = (
            (folder / f"{number:05}", pa.table(some), sides) for number, some in enumerate(copies)
        )
        for count in in_parallel(_write_part, tasks, alone=parts == 1):
            progress.advance(count)
        return cls(folder)

    def pair_ids(self) -> list[str]:
        return [stored["pair"][0] for stored in self.searcher.all_stored_fields()]

    def search(self, side: Side, queries: Sentences, k: int) -> Hits:
        """As `Index.search`. A query is plain words, never syntax."""
        hits = Hits(np.full((len(queries), k), -1, np.int32), np.zeros((len(queries), k), "f4"))
        hidden = set(self.searcher.docs_for_query(query.Term("hidden", "t")))
        for number, sentence in enumerate(pa.chunked_array([queries]).to_pylist()):
            terms = [query.Term(side, word) for word in dict.fromkeys(words(sentence.split()))]
            found = self.searcher.search(query.Or(terms), limit=k, mask=hidden or None)
            for rank, (row, score) in enumerate(found.items()):
                hits.rows[number, rank], hits.scores[number, rank] = row, score
        return hits

    def find(self, text: str, limit: int, plain: bool = False) -> list[Found]:
        """Pairs that match a query with phrases, AND, OR, NOT and `context:` or `response:`."""
        if len(text) > _MAX_QUERY or text.count("(") > _MAX_BRACKETS:
            raise UserError(
                f"A query takes at most {_MAX_QUERY:,} characters and {_MAX_BRACKETS} brackets; "
                "shorten it."
            )
        parsed = _parse(" ".join(words(tokenize(text))) if plain else text)
        asked = {word for _, word in parsed.all_terms()}
        found = []
        for hit in self.searcher.search(parsed, limit=limit):
            pair_id, context, response = hit["pair"]
            matched = sorted(asked.intersection(tokenize(f"{context} {response}")))
            found.append(Found(pair_id, context, response, hit.score, matched))
        return found
