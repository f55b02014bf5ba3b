"""Answering messages, and searching the pairs that answers come from."""

import re
import select
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Option

from assets.build import Graph
from assets.home import Home, all_withheld
from ml.runtime import UserError, log
from ml.systems import SYSTEMS, system_named
from pipeline.cli.options import ConfidenceOption, HomeOption, JsonOption, print_json
from pipeline.console import out

if TYPE_CHECKING:
    from ml.responder import Reply

_WORDS_SHOWN = 6
_LINES_AT_ONCE = 256


def reply(
    text: Annotated[str | None, Argument(help="Else each line of standard input.")] = None,
    home: HomeOption = None,
    system: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(SYSTEMS)}. Else replies.system.")
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="M", help="A model folder or models:/… URI. Else the home's latest build."),
    ] = None,
    top: Annotated[int, Option(min=1, metavar="K", help="Suggest up to K replies.")] = 1,
    history: Annotated[
        list[str] | None, Option(metavar="TURN", help="An earlier turn. Repeatable, oldest first.")
    ] = None,
    facts: Annotated[
        list[str] | None,
        Option("--fact", metavar="NAME=VALUE", help="A value for the blank {NAME}. Repeatable."),
    ] = None,
    min_confidence: ConfidenceOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Answer a message, and show the prototype and the edits behind the reply.

    Example: protoedit reply "have you seen the new star wars?"
    """
    if system is not None:
        system_named(system)
    if odd := [each for each in facts or () if "=" not in each]:
        raise UserError(f"--fact {odd[0]} has no value. Write it as in --fact order_number=4471.")
    known = dict(each.split("=", 1) for each in facts or ())
    from assets.responders import open_responder

    responder = open_responder(home, model, [system])
    for texts in _waiting_lines() if text is None else [[text]]:
        histories = [history or ()] * len(texts)
        for best, *others in responder.answer(
            texts, system, top, histories=histories, facts=known, min_confidence=min_confidence
        ):
            if as_json:
                more = {"alternatives": [each.to_dict() for each in others]} if top > 1 else {}
                print_json(best.to_dict() | more)
            else:
                for each in (best, *others):
                    show_reply(each)


def _waiting_lines() -> Iterator[list[str]]:
    """Standard input in batches of the lines that have arrived, so that no reply is held back."""
    lines = []
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
        for line in stdin:
            try:
                lines.append(line.decode("utf-8-sig"))
            except UnicodeError as error:
                raise UserError("Standard input is not UTF-8 text. Convert it first.") from error
            if len(lines) == _LINES_AT_ONCE or not select.select([stdin], [], [], 0)[0]:
                yield lines
                lines = []
    yield lines


def show_reply(reply: Reply) -> None:
    out.print(reply.reply, style="bold")
    if reply.reason:
        why = {
            "hand-over": f"it is like {reply.example!r}",
            "off-topic": "nothing that is known is like it",
            "unsure": f"its confidence is {reply.confidence:.2f}",
        }
        out.print(f"  abstained  {reply.reason}: {why[reply.reason]}", style="yellow")
    elif reply.fallback:
        out.print("  fallback   nothing matches, or every reply is blocked", style="yellow")
    if reply.prototype is None:
        return
    context, response = (
        " ".join(reply.prototype[side].split()) for side in ("context", "response")
    )
    if reply.source == "approved":
        out.print(f"  approved   for: {context}", style="dim")
    else:
        out.print(f"  prototype  {context}", style="dim")
        out.print(f"             → {response}", style="dim")
    if reply.blanks:
        out.print(f"  blanks     {', '.join(reply.blanks)}", style="yellow")
    if SYSTEMS[reply.system].family == "edits" and (reply.inserted or reply.deleted):
        out.print(f"  inserted   {_heaviest(reply.inserted)}", style="green")
        out.print(f"  deleted    {_heaviest(reply.deleted)}", style="red")
    if reply.confidence is not None:
        out.print(f"  confidence {reply.confidence:.2f}", style="dim")


def _heaviest(weights: dict[str, float]) -> str:
    shown = [f"{word} {weight:.2f}" for word, weight in weights.items()]
    more = ["…"] if len(shown) > _WORDS_SHOWN else []
    return "  ".join(shown[:_WORDS_SHOWN] + more) or "(none)"


def search(
    query: Annotated[str, Argument(help='Words, "phrases", OR, NOT, context: and response:.')],
    home: HomeOption = None,
    top: Annotated[int, Option(min=1, metavar="K", help="Show up to K pairs.")] = 10,
    plain: Annotated[bool, Option("--plain", help="Take the query as words, not syntax.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find training pairs that hold all of a query's words.

    Example: protoedit search '"star wars" NOT response:yes'
    """
    from ml.retrieval.whoosh_index import WhooshIndex

    graph = Graph(Home.open(home))
    index, withheld = WhooshIndex(graph.latest("search_index").folder), all_withheld(graph.home)
    found = [
        pair
        for pair in index.find(query, top, plain)
        if not withheld.match(pair.context, pair.response)
    ]
    if not found:
        log.info("No pair matches.")
    for pair in found:
        if as_json:
            print_json(asdict(pair))
            continue
        sides = (side.replace("\n", f"\n{'':18}") for side in (pair.context, pair.response))
        text = Text(f"{pair.pair_id}  " + f"\n{'':16}→ ".join(sides))
        for word in pair.matched:
            text.highlight_regex(rf"(?ia)(?<!\w){re.escape(word)}(?!\w)", "bold cyan")
        out.print(text)
