"""From pair ids and dialogues to the text that is to be forgotten, and the files that hold it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from assets.graph import Graph
from assets.store import Key
from assets.withholding import Forgotten
from ml.corpus import SIDES
from ml.errors import UserError
from ml.phrases import Phrases
from ml.progress import log
from ml.workers import in_parallel
from spark_jobs.screening import Rules, pair_id_of

COMMONPLACE = 10  # other dialogues: what more of them say is nobody's own
Places = dict[str, set[int]]  # a crawl file → places among its pairs


class Mistaken(UserError):
    """A request that could never be carried out."""


class Held(NamedTuple):
    """A pair that matches."""

    pair_id: str
    forms: set[tuple[str, str]]  # its two sides, as written and as cleaned


def _cleaned(graph: Graph, name: str) -> ds.Dataset:
    return ds.dataset(graph.store.require(Key("cleaned_pairs", name)).folder)


def _raw(graph: Graph, name: str, column: str, values: Collection[object]) -> Iterator[dict]:
    for batch in graph.crawl_file(name).batches() if values else ():
        yield from batch.filter(pc.field(column).isin([*values])).to_pylist()


def places_of_pairs(graph: Graph, pair_ids: Collection[str]) -> tuple[Places, set[str]]:
    """With the ids that were found."""
    places, found = Places(), set[str]()
    for name in graph.partitions["cleaned_pairs"] if pair_ids else ():
        chosen = pc.field("pair_id").isin([*pair_ids])
        rows = _cleaned(graph, name).to_table(["place", "pair_id"], filter=chosen).to_pydict()
        places[name], found = {*rows["place"]}, found | {*rows["pair_id"]}
    return places, found


def places_of_dialogue(graph: Graph, wanted: str, file: str | None) -> Places:
    """It goes by its id in its file, or by the id of one of its pairs."""
    names = [file] if file else graph.partitions["cleaned_pairs"]
    (of_pair, found), places = places_of_pairs(graph, [wanted]), Places()
    for name in names:
        ids = {row["dialogue"] for row in _raw(graph, name, "place", of_pair[name])} - {None}
        rows = _raw(graph, name, "dialogue", ids if found else [wanted])
        if own := of_pair[name] | {row["place"] for row in rows}:
            places[name] = own
    if len(places) > 1 and not found:
        raise Mistaken(f"{', '.join(places)} each have a dialogue {wanted!r}. Choose with --file.")
    return places


def add_places(graph: Graph, places: Places, phrases: Phrases) -> None:
    """Adds those pairs, and each of their sides, wherever it stands whole, unless commonplace."""
    rules, own_draws, pairs = graph.rules(), set[float](), list[tuple[str, str]]()
    for name, some in places.items():
        rows = _raw(graph, name, "place", some)
        pairs += [(row["context"], row["response"]) for row in rows if row["context"] is not None]
        if some:
            draws = _cleaned(graph, name).to_table(["draw"], filter=pc.field("place").isin([*some]))
            own_draws.update(draws["draw"].to_pylist())
    tokens = {written: rules.side(written).tokens for pair in pairs for written in pair}
    sayers = defaultdict[str, set[float]](set)  # a draw stands for a dialogue
    said = pa.array({*tokens.values()}, pa.string())
    for name in graph.partitions["cleaned_pairs"]:
        for column in (f"{side}_tokens" for side in SIDES):
            chosen = pc.field(column).isin(said)
            for row in (
                _cleaned(graph, name).to_table([column, "draw", *SIDES], filter=chosen).to_pylist()
            ):
                sayers[row[column]].add(row["draw"])
                if row["draw"] in own_draws:  # the pair before or after, in the same dialogue
                    phrases.add_whole(row["context"], row["response"])
    for pair in pairs:
        phrases.add_whole(*pair)
        phrases.add_whole(*map(rules.cleaned, pair))
    for written, text in tokens.items():
        if (others := len(sayers[text] - own_draws)) > COMMONPLACE:
            log.warning(
                f"{rules.cleaned(written)!r} stays in the {others:,} other dialogues that say it. "
                "--phrase would take those out too."
            )
        else:
            phrases.add_whole(written)
            phrases.add_whole(rules.cleaned(written))


def _held(rules: Rules, batch: pa.RecordBatch) -> list[Held]:
    held = []
    for written in zip(*(batch[side].to_pylist() for side in SIDES), strict=True):
        if written[0] is not None:
            forms = {written, (rules.cleaned(written[0]), rules.cleaned(written[1]))}
            if any(rules.forgotten.match(*form) for form in forms):
                held.append(Held(pair_id_of(*(rules.side(each).tokens for each in written)), forms))
    return held


def held_by_files(graph: Graph, record: Forgotten) -> dict[str, list[Held]]:
    """In each crawl file that has any, even among the pairs that cleaning drops."""
    find, found = partial(_held, replace(graph.rules(), forgotten=record.phrases)), {}
    for name in graph.partitions["cleaned_pairs"]:
        try:
            file = graph.crawl_file(name)
            held = [each for some in in_parallel(find, file.batches()) for each in some]
        except UserError as error:  # which must not keep the text in everything else
            log.warning(f"crawl/{name} was not searched, and may hold it. {error}")
            continue
        if held:
            found[name] = held
            if file.partner:
                found[file.partner.relative_to(graph.home.crawl).as_posix()] = held
    return found
