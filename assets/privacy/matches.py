"""What a `forget` means, and the crawl files and versions that hold it. Nothing is changed here."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from assets.build import FILES, Graph, Key
from assets.home import Forgotten, Home, Request
from assets.home.approved import approved_in, entry_of, rows_holding
from assets.registry import versions
from ml.data.corpus import SIDES
from ml.model_folder import held_pairs, trained_pair_ids
from ml.retrieval.prototypes import matching_rows
from ml.runtime import UserError, log, unknown
from ml.runtime.workers import in_parallel
from ml.text.phrases import Phrases
from spark_jobs.cleaning.rules import Rules, pair_id_of
from spark_jobs.settings import COMMONPLACE

Places = dict[str, set[int]]  # a crawl file → places among its pairs


class Mistaken(UserError):
    """A request that could never be carried out."""


class Held(NamedTuple):
    """A pair that matches."""

    pair_id: str
    forms: set[tuple[str, str]]  # its two sides, as written and in each cleaned form


class Carrier(NamedTuple):
    version: versions.Version
    prototypes: list[Held]
    weights: bool  # whether they were trained on a pair that matches


def _cleaned(graph: Graph, name: str) -> ds.Dataset:
    return ds.dataset(graph.store.require(Key(FILES, name)).folder)


def _raw(graph: Graph, name: str, column: str, values: Collection[object]) -> Iterator[dict]:
    for batch in graph.crawl_file(name).batches() if values else ():
        yield from batch.filter(pc.field(column).isin([*values])).to_pylist()


def _places_of_pairs(graph: Graph, pair_ids: Collection[str]) -> tuple[Places, set[str]]:
    """With the ids that were found."""
    places, found = Places(), set[str]()
    for name in graph.partitions[FILES] if pair_ids else ():
        chosen = pc.field("pair_id").isin([*pair_ids])
        rows = _cleaned(graph, name).to_table(["place", "pair_id"], filter=chosen).to_pydict()
        places[name], found = {*rows["place"]}, found | {*rows["pair_id"]}
    return places, found


def _places_of_dialogue(graph: Graph, wanted: str, file: str | None) -> Places:
    """It goes by its id in its file, or by the id of one of its pairs."""
    names = [file] if file else graph.partitions[FILES]
    (of_pair, found), places = _places_of_pairs(graph, [wanted]), Places()
    for name in names:
        ids = {row["dialogue"] for row in _raw(graph, name, "place", of_pair[name])} - {None}
        rows = _raw(graph, name, "dialogue", ids if found else [wanted])
        if own := of_pair[name] | {row["place"] for row in rows}:
            places[name] = own
    if len(places) > 1 and not found:
        raise Mistaken(f"{', '.join(places)} each have a dialogue {wanted!r}. Choose with --file.")
    return places


def named_places(graph: Graph, request: Request, known: Collection[str]) -> Places:
    """Of the pairs and dialogues that it names. `known` are the pairs forgotten already."""
    if request.file and request.file not in graph.partitions[FILES]:
        raise Mistaken(*unknown("crawl file", request.file, graph.partitions[FILES]).args)
    places, found = _places_of_pairs(graph, ids := {each.lower() for each in request.pair_ids})
    if missing := sorted(ids - found - {*known}):
        raise Mistaken(
            f"No crawl file has a pair {missing[0]!r}. `protoedit search` shows pairs' ids; "
            "to forget a text, give it with --phrase."
        )
    for dialogue in request.dialogues:
        own = _places_of_dialogue(graph, dialogue, request.file)
        if not (own or dialogue in known):
            raise Mistaken(f"No crawl file has a dialogue {dialogue!r}. Give its id, or a pair's.")
        places |= {name: places.get(name, set()) | some for name, some in own.items()}
    return places


def add_places(graph: Graph, places: Places, phrases: Phrases) -> None:
    """Adds those pairs, and each of their sides, wherever it stands whole, unless commonplace."""
    rules, own_stretches, pairs = graph.rules(), set[int](), list[tuple[str, str]]()
    for name, some in places.items():
        rows = _raw(graph, name, "place", some)
        pairs += [(row["context"], row["response"]) for row in rows if row["context"] is not None]
        if some:
            stretches = _cleaned(graph, name).to_table(
                ["stretch"], filter=pc.field("place").isin([*some])
            )
            own_stretches.update(stretches["stretch"].to_pylist())
    tokens = {written: rules.side(written).tokens for pair in pairs for written in pair}
    sayers = defaultdict[str, set[int]](set)
    said = pa.array({*tokens.values()}, pa.string())
    for name in graph.partitions[FILES]:
        for column in (f"{side}_tokens" for side in SIDES):
            chosen = pc.field(column).isin(said)
            columns = [column, "stretch", *SIDES, *(f"whole_{side}" for side in SIDES)]
            for row in _cleaned(graph, name).to_table(columns, filter=chosen).to_pylist():
                sayers[row[column]].add(row["stretch"])
                if row["stretch"] in own_stretches:  # the pair before or after, in its dialogue
                    phrases.add_whole(*(row[f"whole_{side}"] or row[side] for side in SIDES))
    for form in {form for pair in pairs for form in _forms(rules, pair)}:
        phrases.add_whole(*form)
    for written, text in tokens.items():
        if (others := len(sayers[text] - own_stretches)) > COMMONPLACE:
            log.warning(
                f"{rules.cleaned(written)!r} stays in the {others:,} other dialogues that say it. "
                "--phrase would take those out too."
            )
        else:
            for each in {written, *rules.forms(written)}:
                phrases.add_whole(each)


def _forms(rules: Rules, written: tuple[str, str]) -> set[tuple[str, str]]:
    return {written, *zip(*map(rules.forms, written), strict=True)}


def _held(rules: Rules, batch: pa.RecordBatch) -> list[Held]:
    held = []
    for written in zip(*(batch[side].to_pylist() for side in SIDES), strict=True):
        if written[0] is not None:
            forms = _forms(rules, written)
            if any(rules.forgotten.match(*form) for form in forms):
                held.append(Held(pair_id_of(*(rules.side(each).tokens for each in written)), forms))
    return held


def held_by_files(graph: Graph, record: Forgotten) -> dict[str, list[Held]]:
    """In each crawl file that has any, even among the pairs that cleaning drops."""
    find, found = partial(_held, replace(graph.rules(), forgotten=record.phrases)), {}
    for name in graph.partitions[FILES]:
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


def add_approved(home: Home, request: Request, phrases: Phrases) -> set[str]:
    """Adds the approved answers that it names, and returns their ids."""
    wanted = {each.lower() for each in request.pair_ids}
    named = [each for each in approved_in(home).entries if each.pair_id in wanted] if wanted else []
    for entry in named:
        phrases.add_whole(entry.answer)
    return {entry.pair_id for entry in named}


def held_by_approved(home: Home, record: Forgotten) -> dict[int, Held]:
    """By their lines."""
    rows = rows_holding(home, record.phrases)
    return {row.line: Held(entry_of(row).pair_id, {(row.question, row.answer)}) for row in rows}


def carrying_versions(
    home: Home, record: Forgotten, known: Sequence[Carrier] = ()
) -> list[Carrier]:
    """Adds the ids of the pairs that it finds to the record. `known` need not be read again."""
    read = {each.version.number: each.prototypes for each in known}
    by_data, carriers = dict[tuple[str, bool], list[Held]](), []
    for version in versions.versions():  # oldest first, so a parent comes before its variants
        with versions.downloaded(version.uri, home) as folder:
            # A refresh gives no skeletons to a version from before them.
            data = version.origin.index or version.uri, (folder / "skeletons").exists()
            if version.number in read:
                by_data[data] = read[version.number]
            elif data not in by_data:
                by_data[data] = list(_matching(held_pairs(folder), record.phrases))
            record.pair_ids.update(each.pair_id for each in by_data[data])
            learnt = pc.any(
                pc.is_in(trained_pair_ids(folder), pa.array(record.pair_ids, pa.string()))
            )
        if by_data[data] or learnt.as_py():
            carriers.append(Carrier(version, by_data[data], bool(learnt.as_py())))
    return carriers


def _matching(pairs: pa.Table, phrases: Phrases) -> Iterator[Held]:
    for row in matching_rows(pairs, phrases):
        (pair,) = pairs.slice(row, 1).to_pylist()
        yield Held(pair["pair_id"], {(pair["context"], pair["response"])})
