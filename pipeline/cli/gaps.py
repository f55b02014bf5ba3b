"""Finding which answers to write next."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from assets.build import Graph, Key
from assets.home import Home, all_withheld
from ml.runtime import UserError, atomic, log, require_unused
from pipeline.cli.files import Column, Encoding, FormatOption, OptionalColumn, Role
from pipeline.cli.options import HomeOption, JsonOption, print_json
from pipeline.console import out, working
from spark_jobs.settings import ReadOptions

if TYPE_CHECKING:
    from ml.systems.answerer import Conversation

_SHOWN = 3  # examples


def gaps(
    files: Annotated[
        list[Path] | None,
        Argument(help="Conversations, or a message a line. Else the home's held-out ones."),
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
    min_confidence: Annotated[
        float, Option(min=0, max=1, metavar="P", help="A reply under this is not confident.")
    ] = 0.5,
    top: Annotated[int, Option(min=1, metavar="K", help="Groups, and past replies.")] = 20,
    faq: Annotated[
        Path | None, Option(metavar="FILE", help="Write the past replies as a CSV to approve.")
    ] = None,
    file_format: FormatOption = None,
    encoding: Encoding = None,
    context_column: Column = None,
    response_column: Column = None,
    dialogue_column: OptionalColumn = None,
    text_column: Column = None,
    speaker_column: Column = None,
    time_column: OptionalColumn = None,
    label_column: OptionalColumn = None,
    role: Role = None,
) -> None:
    """Group the messages that get no confident reply, and list the commonest past replies.

    Example: protoedit gaps last-week.csv --faq to-approve.csv
    """
    from assets.responders import open_responder
    from ml.evaluation import gaps as finder

    columns = context_column, response_column, dialogue_column, text_column, speaker_column
    options = ReadOptions(file_format, encoding, *columns, time_column, role, label_column)
    graph = Graph(Home.open(home))
    if faq:
        require_unused(faq)
    with working("reading"):
        every = _given(files, options, graph) if files else _held_out(graph)
        asked = [*islice(every, finder.MAX_MESSAGES + 1)]
    if len(asked) > finder.MAX_MESSAGES:
        raise UserError(f"That is over {finder.MAX_MESSAGES:,} messages. Give a part of them.")
    with working("answering"):
        responder = open_responder(home, None)
        found = finder.gaps(responder, asked, min_confidence)
    past = responder.past
    replies = finder.commonest_replies(past.skeletons, past.choose.vectors) if past else ()
    found |= {"groups": found["groups"][:top], "replies": [*islice(replies, top)]}
    if not asked:
        if not found["replies"]:
            raise UserError("This home holds no messages out. Name some: `protoedit gaps FILE`.")
        log.info("This home holds no messages out. For their groups, name a file.")
    if faq:
        _write(faq, found["replies"])
    (print_json if as_json else _show)(found)


def _held_out(graph: Graph) -> Iterator[Conversation]:
    from ml.data.exchanges import Exchanges
    from ml.evaluation.gaps import MAX_MESSAGES, questions_in

    if output := graph.output(Key("exchanges")):
        splits = (Exchanges.read(output.folder, split) for split in ("test", "validation"))
        withheld = all_withheld(graph.home)
        every = (
            e for split in splits for e in questions_in(split) if not withheld.match(e.message)
        )
        yield from islice(every, min(graph.settings.evaluation.contexts, MAX_MESSAGES))


def _given(names: list[Path], options: ReadOptions, graph: Graph) -> Iterator[Conversation]:
    from ml.evaluation.gaps import questions_in
    from ml.systems.answerer import Conversation
    from pipeline.cli.replay import files_of_desk
    from spark_jobs.file_names import expand
    from spark_jobs.in_memory import exchanges_of
    from spark_jobs.readers.unanswered import listed_messages, unanswered_in

    rules = graph.rules()
    for path in expand(names):
        if (lone := listed_messages(path, options)) is None:
            files = files_of_desk([path], options, graph)
            yield from questions_in(exchanges_of(files, rules))
            lone = [text for file in files for text in unanswered_in(file)]
        for text in filter(None, map(rules.cleaned, lone)):
            if not (rules.blocked.match(text) or rules.forgotten.match(text)):
                yield Conversation(text)


def _write(path: Path, replies: list[dict[str, Any]]) -> None:
    from assets.home.approved_table import write_rows

    if not replies:
        raise UserError("No past reply to a question occurs twice, so there is none to write.")
    rows = [(asked, each["answer"]) for each in replies for asked in each["questions"]]
    with atomic(path.resolve()) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        write_rows(file, [("question", "answer"), *rows])
    log.info(f"Wrote {path}. Read and mend it, then `protoedit add --approved {path}`.")


def _show(found: dict[str, Any]) -> None:
    def show(count: int, heading: str, examples: list[str]) -> None:
        out.print(f"\n{count:5,}  {' '.join(heading.split())}", style="bold")
        for example in examples:
            out.print(f"{'':7}{' '.join(example.split())}", style="dim")

    if found["messages"]:
        out.print(
            f"{found['unanswered']:,} of {found['messages']:,} messages get no confident reply."
        )
    for group in found["groups"]:
        show(group["messages"], group["examples"][0], group["examples"][1:_SHOWN])
    if found["replies"]:
        out.print("\nThe commonest past replies. `--faq FILE` writes them for `add --approved`.")
    for reply in found["replies"]:
        show(reply["times"], reply["answer"], [f"> {q}" for q in reply["questions"][:_SHOWN]])
