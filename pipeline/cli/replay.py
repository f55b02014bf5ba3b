"""Answering past conversations again, to see how often the reply is the one that was sent."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from assets.build import Graph
from assets.build.specs import LM_REPLAY
from assets.home import Home
from ml.runtime import UserError, log
from ml.settings import LmSettings
from ml.systems import LM
from pipeline.cli.files import Column, Encoding, FormatOption, OptionalColumn
from pipeline.cli.options import HomeOption, JsonOption, print_json
from pipeline.console import working
from spark_jobs.settings import ReadOptions

if TYPE_CHECKING:
    from ml.data.exchanges import Exchanges
    from spark_jobs.readers import PairFile


def replay(
    files: Annotated[
        list[Path] | None, Argument(help="Else the home's held-out test conversations.")
    ] = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
    model: Annotated[
        str | None,
        Option(metavar="M", help="A model folder or models:/… URI. Else the home's latest build."),
    ] = None,
    cases: Annotated[int, Option(min=0, metavar="N", help="The worst to show, of each kind.")] = 5,
    every: Annotated[
        bool,
        Option("--all", help="Add edit-lm and its baselines, in any home."),
    ] = False,
    file_format: FormatOption = None,
    encoding: Encoding = None,
    context_column: Column = None,
    response_column: Column = None,
    dialogue_column: OptionalColumn = None,
    text_column: Column = None,
    speaker_column: Column = None,
    time_column: OptionalColumn = None,
    label_column: OptionalColumn = None,
    role: Annotated[
        str | None,
        Option(metavar="NAME", help="Whose turns to answer. Else as the home's files were added."),
    ] = None,
) -> None:
    """Answer every agent turn, by edit-plus and by semantic search, and compare with what was sent.

    Example: protoedit replay last-week.csv --role agent
    """
    import pyarrow as pa

    from assets.responders import open_responder
    from ml.evaluation.replay import lm, summary, turns
    from ml.evaluation.report.markup import markdown_sections
    from ml.evaluation.report.replay import markdown_cases, replay_tables, worst_cases

    columns = context_column, response_column, dialogue_column, text_column, speaker_column
    options = ReadOptions(file_format, encoding, *columns, time_column, role, label_column)
    if not files and options != ReadOptions():
        raise UserError("Options such as --role say how to read a file. Name one, or drop them.")
    with working("reading"):
        exchanges = _read(files, options, Home.find(home)) if files else _held_out(Home.open(home))
    with working("replaying"):
        tables = [turns.replay(responder := open_responder(home, model), exchanges)]
        graph = Graph(opened) if (opened := Home.find(home)) else None
        if every or responder.default_system == LM or (graph and _uses_lm(graph)):
            count = (graph.settings.lm if graph else LmSettings).turns
            tables.append(lm.replay_by_lm(responder, exchanges, count))
        found = summary.summarize(pa.concat_tables(tables), cases)
    if as_json:
        print_json(found)
    else:
        worst = map(markdown_cases, worst_cases(found))
        print("\n".join([*markdown_sections(replay_tables(found)), *worst]), end="")


def _uses_lm(graph: Graph) -> bool:
    return bool(graph.settings.wants_lm or graph.settings.lm.url or graph.keys_in_use(LM_REPLAY))


def _held_out(home: Home) -> Exchanges:
    from ml.data.exchanges import Exchanges

    graph = Graph(home)
    if not (held_out := Exchanges.read(graph.latest("exchanges").folder, "test")):
        raise UserError(
            "This home has too few conversations to hold any out. Name a file of others: "
            "`protoedit replay FILE`."
        )
    return Exchanges(held_out.table[: graph.settings.evaluation.contexts])


def files_of_desk(names: list[Path], options: ReadOptions, graph: Graph | None) -> list[PairFile]:
    from spark_jobs.in_memory import names_speakers
    from spark_jobs.readers import open_files

    files = open_files(names, options)
    role = _usual_role(graph) if graph and not options.role else None
    if role and all(map(names_speakers, files)):
        log.info(f"Answering the turns of {role!r}, as the home's files were added.")
        return open_files(names, replace(options, role=role))
    return files


def _read(names: list[Path], options: ReadOptions, home: Home | None) -> Exchanges:
    from spark_jobs.cleaning.rules import Rules
    from spark_jobs.in_memory import exchanges_of
    from spark_jobs.readers import require_pairs

    files = files_of_desk(names, options, graph := Graph(home) if home else None)
    exchanges = exchanges_of(files, graph.rules() if graph else Rules())
    require_pairs(files)
    if not exchanges:
        raise UserError("Cleaning leaves no turn to answer. `protoedit inspect FILE` says why.")
    if any(exchanges.in_chat):
        log.warning("Every speaker's turns are answered. For the agent's alone, give --role.")
    return exchanges


def _usual_role(graph: Graph) -> str | None:
    roles = {each.role for each in graph.settings.files.values() if each.role}
    return roles.pop() if len(roles) == 1 else None
