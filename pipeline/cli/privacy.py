"""Taking text out of all that the pipeline has built."""

from typing import Annotated, Any

from typer import Argument, Option

from assets.home import Home
from assets.home.lists import Request, hashed
from pipeline import run
from pipeline.cli.options import HomeOption, JsonOption, print_json
from pipeline.console import out


def forget(
    pair_ids: Annotated[
        list[str] | None, Argument(help="As `search` and `reply --json` show them.")
    ] = None,
    home: HomeOption = None,
    dialogues: Annotated[
        list[str] | None,
        Option("--dialogue", metavar="ID", help="Its id, or one of its pairs'. Repeatable."),
    ] = None,
    file: Annotated[
        str | None, Option(metavar="NAME", help="The crawl file that the dialogue is in.")
    ] = None,
    phrases: Annotated[
        list[str] | None,
        Option("--phrase", metavar="TEXT", help="Every pair that holds it. Repeatable."),
    ] = None,
    delete_versions: Annotated[
        bool,
        Option("--delete-versions", help="Those that carry it, but no champion or challenger."),
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what holds it.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Take pairs, a dialogue or a phrase out of the data and the prototypes, for good.

    With none of those, it goes over what was forgotten before.

    Example: protoedit forget --phrase "12 Elm Street" --delete-versions
    """
    opened, typed = Home.open(home), phrases or []
    request = Request(pair_ids or [], dialogues or [], file, hashed(opened, typed), delete_versions)
    if not dry_run:  # before anything slow, so that no interruption loses it
        request.save(opened)
    from assets.privacy import forget

    with opened.writing():
        if not dry_run:
            run.finish_forgetting(opened, but=request)
        found = forget.forget(opened, request, run, typed, dry_run)
    if as_json:
        print_json(found._asdict())
        return
    out.print(f"{found.pairs:,} pairs {'would be' if dry_run else 'are'} forgotten.")
    for name, count in found.crawl_files.items():
        out.print(f"crawl/{name} still holds it, in {count:,} pairs. Edit or remove the file.")
    if found.feedback:
        out.print(f"{found.feedback:,} pairs {'would be' if dry_run else 'are'} out of feedback/.")
    lists: dict[str, list[Any]] = {
        "The approved answers in these lines of approved.csv are no longer given: {}. "
        "Remove the rows, which still hold it.": found.approved_lines,
        "Removed until the next `run`: {}.": found.removed_assets,
        "Deleted versions: {}.": found.deleted_versions,
        "The prototypes of these versions still hold it: {}. --delete-versions deletes them.": (
            found.versions_with_prototypes
        ),
        "The weights of these versions were trained on it: {}. `protoedit run` trains new ones; "
        "promote those, and then --delete-versions deletes these.": found.versions_with_weights,
    }
    for what, names in lists.items():
        if names:
            out.print(what.format(", ".join(map(str, names))))
