"""The Whoosh index: the reference for ranking, and the engine behind `protoedit search`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from whoosh import analysis, fields, index, qparser, query

from ml.corpus import Side
from ml.errors import UserError
from ml.progress import Progress
from ml.retrieval.index import Hits
from ml.text import tokenize, words
from ml.vocabulary import Sentences

SIDES: tuple[Side, ...] = ("context", "response")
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


class WhooshIndex:
    """Its files are pickles: open only those that you built, and ship none in a model."""

    def __init__(self, folder: Path) -> None:
        self.searcher = index.open_dir(str(folder)).searcher()

    @classmethod
    def build(cls, pairs: pa.Table, folder: Path, sides: Sequence[Side] = SIDES) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        # Whoosh's own analyzer would drop stop words and one-character words.
        searched = {
            side: fields.TEXT(analyzer=analysis.SpaceSeparatedTokenizer()) for side in sides
        }
        schema = fields.Schema(pair=fields.STORED(), **searched)
        progress = Progress("pairs indexed by Whoosh", len(pairs))
        with index.create_in(str(folder), schema).writer(limitmb=256, compound=False) as writer:
            for batch in pairs.to_batches(10_000):
                for pair in batch.to_pylist():
                    writer.add_document(
                        pair=(pair["pair_id"], pair["context"], pair["response"]),
                        **{side: words(pair[f"{side}_tokens"].split()) for side in sides},
                    )
                    progress.advance(1)
        return cls(folder)

    def pair_ids(self) -> list[str]:
        return [stored["pair"][0] for stored in self.searcher.all_stored_fields()]

    def search(self, side: Side, queries: Sentences, k: int) -> Hits:
        """As `Index.search`. A query is plain words, never syntax."""
        hits = Hits(np.full((len(queries), k), -1, np.int32), np.zeros((len(queries), k), "f4"))
        for number, sentence in enumerate(pa.chunked_array([queries]).to_pylist()):
            terms = [query.Term(side, word) for word in dict.fromkeys(words(sentence.split()))]
            found = self.searcher.search(query.Or(terms), limit=k)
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
