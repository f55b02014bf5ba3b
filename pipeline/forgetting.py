"""The steps of `protoedit forget`. Each can be taken again, so a second run mends a first."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from assets import forgetting, purging, registry
from assets.forgetting import Held, Mistaken
from assets.graph import Graph
from assets.home import Home
from assets.store import Key
from assets.tracking import NAMED_URI, mlflow_errors, use_mlflow
from assets.withholding import Forgotten, Request
from ml.errors import UserError, unknown
from ml.phrases import Phrases
from ml.progress import log
from pipeline import runner
from pipeline.console import working
from pipeline.instance import open_instance

# Those that need no training. Each is rebuilt if the home has it.
_REBUILT = ("corpus", "response_index", "context_index", "quadruples", "vocabulary", "search_index")


class Outcome(NamedTuple):
    pairs: int  # that match, over all that has been forgotten
    crawl_files: dict[str, int]  # and how many of its pairs match
    removed_assets: list[str]
    deleted_versions: list[int]
    versions_with_prototypes: list[int]
    versions_with_weights: list[int]


def forget(home: Home, request: Request, typed: Sequence[str], dry_run: bool) -> Outcome:
    """`typed` are the request's phrases as they were given. It is in the home, unless a dry run."""
    with home.writing():
        if not dry_run:
            finish(home, but=request)
        return _carry_out(home, request, typed, dry_run)


def finish(home: Home, but: Request | None = None) -> None:
    """Each that was cut short. One that fails again stays, and stops no other work."""
    with home.writing():
        for request in (each for each in Request.unfinished(home) if each != but):
            log.info("finishing a `forget` that was cut short")
            try:
                _carry_out(home, request)
                log.info("It is finished. `protoedit forget` says where the text remains.")
            except UserError as error:
                log.warning(f"It could not be finished. {error}")


@mlflow_errors()
def _carry_out(
    home: Home, request: Request, typed: Sequence[str] = (), dry_run: bool = False
) -> Outcome:
    use_mlflow(home.path)
    try:
        record = _with_request(home, request)
        with working("looking through the crawl files and the versions"):
            files = forgetting.held_by_files(Graph(home), record)
            record.pair_ids.update(each.pair_id for held in files.values() for each in held)
            carriers = purging.carrying_versions(home, record)
        held = [
            each for some in (*files.values(), *(c.prototypes for c in carriers)) for each in some
        ]
        _require_matches(request, typed, held, Forgotten.load(home).phrases)
    except Mistaken:
        request.discard(home)
        raise
    removed, deleted = list[str](), list[int]()
    if not dry_run:
        record.save(home)
        removed = _rebuild(home, record.phrases)
        carriers = purging.carrying_versions(home, record, known=carriers)
        deleted = _delete(home, [each.version for each in carriers] * request.delete_versions)
        request.discard(home)
    left = [each for each in carriers if each.version.number not in deleted]
    return Outcome(
        len(record.pair_ids),
        {name: len(held) for name, held in files.items()},
        removed,
        deleted,
        [each.version.number for each in left if each.prototypes],
        [each.version.number for each in left if each.weights],
    )


def _with_request(home: Home, request: Request) -> Forgotten:
    """The home's record with the request added, and not yet saved."""
    record = Forgotten.load(home)
    if not (record.phrases or request.pair_ids or request.dialogues or request.phrases):
        raise Mistaken("Name what to forget: pair ids, --dialogue or --phrase.")
    for phrase in request.phrases:
        record.phrases |= Phrases.from_json(phrase)
    if not (request.pair_ids or request.dialogues):
        return record
    files = Graph(home).partitions["cleaned_pairs"]
    if request.file and request.file not in files:
        raise Mistaken(*unknown("crawl file", request.file, files).args)
    runner.run(home, ["cleaned_pairs"])
    graph, ids = Graph(home), {each.lower() for each in request.pair_ids}
    places, found = forgetting.places_of_pairs(graph, ids)
    if missing := sorted(ids - found - record.pair_ids):
        raise Mistaken(
            f"No crawl file has a pair {missing[0]!r}. `protoedit search` shows pairs' ids; "
            "to forget a text, give it with --phrase."
        )
    for dialogue in request.dialogues:
        own = forgetting.places_of_dialogue(graph, dialogue, request.file)
        if not (own or dialogue in record.pair_ids):
            raise Mistaken(f"No crawl file has a dialogue {dialogue!r}. Give its id, or a pair's.")
        places |= {name: places.get(name, set()) | some for name, some in own.items()}
    forgetting.add_places(graph, places, record.phrases)
    return record


def _require_matches(
    request: Request, typed: Sequence[str], held: list[Held], before: Phrases
) -> None:
    """A mistyped phrase would make everything stale, and leave the real one in."""
    for stored, phrase in zip_longest(request.phrases, typed, fillvalue=""):
        alone = Phrases.from_json(stored)
        known = alone <= before or before.match(phrase)
        if not (known or any(alone.match(*form) for each in held for form in each.forms)):
            named = repr(phrase) if phrase else "its phrase"
            raise Mistaken(
                f"No crawl file or version holds {named}, so nothing was "
                "forgotten. Check its spelling, or put it on the blocklist to keep it out of "
                "later files."
            )


def _rebuild(home: Home, phrases: Phrases) -> list[str]:
    """Returns the assets that are removed instead. The purge goes ahead even if a build fails."""
    graph = Graph(home)
    built = [asset for asset in _REBUILT if graph.store.current(Key(asset))]
    try:
        if graph.store.current(Key("responder")):
            runner.refresh(home)
        if built:
            runner.run(home, built)
    finally:
        removed = purging.purge_outputs(Graph(home))
        purging.purge_ratings(home, phrases)
        purging.purge_reports(Graph(home))
        purging.purge_unregistered(home)
        purging.purge_leftovers(home, phrases)
        with open_instance(home) as instance:
            purging.purge_history(Graph(home), instance, phrases)
    return removed


def _delete(home: Home, versions: list[registry.Version]) -> list[int]:
    """Those that nothing else needs. The newest go first, so a copy goes before its original."""
    deleted = []
    for version in reversed(versions):
        if version.titles or (NAMED_URI and version.origin.home != home.identity()):
            continue
        if copies := ", ".join(registry.copies_of(version)):
            log.warning(f"Version {version.number} stays until its copy {copies} is deleted.")
        else:
            registry.delete(version)
            deleted.append(version.number)
    return sorted(deleted)
