"""`protoedit forget`, from top to bottom. Taken again, each step mends a broken first try."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, Protocol

from assets.build import FILES, Graph, Key
from assets.build.specs import TABLES, UNTRAINED
from assets.history import open_instance
from assets.home import NAMED_URI, Forgotten, Home, Request
from assets.home.feedback import PARTITION as FEEDBACK
from assets.privacy import matches, traces
from assets.privacy.matches import Held, Mistaken
from assets.registry import versions
from assets.registry.runs import mlflow_errors, use_mlflow
from ml.runtime import log
from ml.text.phrases import Phrases


class Builder(Protocol):
    """How Dagster's runs are started, which is for `pipeline` to know."""

    def run(self, home: Home, assets: Sequence[str]) -> None: ...

    def refresh(self, home: Home, also: Sequence[str]) -> None: ...


class Outcome(NamedTuple):
    pairs: int  # that match, over all that has been forgotten
    crawl_files: dict[str, int]  # and how many of its pairs match
    feedback: int  # how many of its pairs matched
    approved_lines: list[int]  # of approved.csv
    removed_assets: list[str]
    deleted_versions: list[int]
    versions_with_prototypes: list[int]
    versions_with_weights: list[int]


@mlflow_errors()
def forget(
    home: Home, request: Request, builder: Builder, typed: Sequence[str] = (), dry_run: bool = False
) -> Outcome:
    """The caller holds the home's lock, and has saved the request unless this is a dry run.

    `typed` are its phrases as they were given, for messages.
    """
    use_mlflow(home.path)
    home.feedback.gather()
    record, before = Forgotten.load(home), Forgotten.load(home).phrases
    try:
        # 1. Turn what is named into hashes of text.
        if not (before or request.pair_ids or request.dialogues or request.phrases):
            raise Mistaken("Name what to forget: pair ids, --dialogue or --phrase.")
        for phrase in request.phrases:
            record.phrases |= Phrases.from_json(phrase)
        record.pair_ids |= matches.add_approved(home, request, record.phrases)
        if request.pair_ids or request.dialogues:
            if Graph(home).partitions[FILES]:
                builder.run(home, [FILES])
            places = matches.named_places(graph := Graph(home), request, record.pair_ids)
            matches.add_places(graph, places, record.phrases)

        # 2. Find the crawl files and the versions that hold it.
        log.info("looking through the crawl files and the versions")
        files = matches.held_by_files(Graph(home), record)
        approved = matches.held_by_approved(home, record)
        record.pair_ids.update(each.pair_id for each in chain(*files.values(), approved.values()))
        carriers = matches.carrying_versions(home, record)
        held = [*chain(*files.values(), approved.values(), *(each.prototypes for each in carriers))]
        _require_matches(request, typed, held, before)
    except Mistaken:
        request.discard(home)
        raise

    removed, deleted = list[str](), list[int]()
    if not dry_run:
        # 3. Record it, which keeps it out of every later build.
        record.save(home)
        home.feedback.purge(record.phrases)
        try:
            # 4. Rebuild what needs no training, and give the titled versions the new prototypes.
            has = Graph(home).stored
            if built := [asset for asset in (*TABLES, *UNTRAINED) if has(Key(asset))]:
                (builder.refresh if has(Key("responder")) else builder.run)(home, built)
        finally:
            # 5. Remove it from where no rebuild reaches, even if one failed.
            removed = traces.purge_outputs(Graph(home))
            traces.purge_ratings(home, record.phrases)
            traces.purge_reports(Graph(home))
            traces.purge_unregistered(home)
            traces.purge_leftovers(home, record.phrases)
            with open_instance(home) as instance:
                traces.purge_history(Graph(home), instance, record.phrases)

        # 6. Delete the versions that still carry it, if asked to.
        carriers = matches.carrying_versions(home, record, known=carriers)
        deleted = _delete(home, [each.version for each in carriers if request.delete_versions])
        request.discard(home)

    left = [each for each in carriers if each.version.number not in deleted]
    return Outcome(
        len(record.pair_ids),
        {name: len(some) for name, some in files.items() if name != FEEDBACK},
        len(files.get(FEEDBACK, ())),
        [*approved],
        removed,
        deleted,
        [each.version.number for each in left if each.prototypes],
        [each.version.number for each in left if each.weights],
    )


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


def _delete(home: Home, carriers: list[versions.Version]) -> list[int]:
    """Those that nothing else needs. The newest go first, so a copy goes before its original."""
    deleted = []
    for version in reversed(carriers):
        if version.titles or (NAMED_URI and version.origin.home != home.identity()):
            continue
        if copies := ", ".join(versions.copies_of(version)):
            log.warning(f"Version {version.number} stays until its copy {copies} is deleted.")
        else:
            versions.delete(version)
            deleted.append(version.number)
    return sorted(deleted)
