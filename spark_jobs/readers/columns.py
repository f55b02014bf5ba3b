"""Which of a table's columns hold the pair."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ml.errors import UserError
from spark_jobs.readers.source import Source

PAIR_NAMES = (
    ("context", "response"),
    ("question", "answer"),
    ("prompt", "response"),
    ("prompt", "reply"),
    ("prompt", "completion"),
    ("message", "reply"),
    ("input", "output"),
    ("source", "target"),
)
DIALOGUE_NAMES = ("dialogue_id", "dialog_id", "conversation_id", "thread_id", "session_id")


class Columns(NamedTuple):
    """Places in the header."""

    dialogue: int | None
    context: int
    response: int


def plain_name(name: str) -> str:
    """`Dialogue ID`, `dialogueId` and `dialogue_id` are one name."""
    return re.sub(r"[\s_\-]", "", name).casefold()


def match_columns(names: Sequence[str], source: Source) -> Columns | None:
    """The pair's columns, or None if `names` is not a header."""
    options, plain = source.options, [plain_name(name) for name in names]

    def place(name: str) -> int:
        if plain.count(plain_name(name)) > 1:
            raise UserError(f"{source.path} has two columns named {name!r}. Rename one.")
        return plain.index(plain_name(name))

    def present(*wanted: str) -> bool:
        return all(plain_name(name) in plain for name in wanted)

    choices = dict.fromkeys(
        (options.context_column or context, options.response_column or response)
        for context, response in PAIR_NAMES
    )
    found = [pair for pair in choices if present(*pair) and place(pair[0]) != place(pair[1])]
    if not found:
        return None
    if len(found) > 1:
        raise UserError(
            f"{source.path} could be read as {' or '.join('/'.join(pair) for pair in found)}. "
            "Choose with --context-column and --response-column."
        )
    if options.dialogue_column and not present(options.dialogue_column):
        raise UserError(
            f"{source.path} has no column {options.dialogue_column!r}. "
            f"Give --dialogue-column one of: {', '.join(names)}."
        )
    dialogue = options.dialogue_column or next(filter(present, DIALOGUE_NAMES), None)
    return Columns(place(dialogue) if dialogue else None, *map(place, found[0]))


def unknown_columns(names: Sequence[str], source: Source) -> UserError:
    options = source.options
    wanted = f"{options.context_column or 'context'} and {options.response_column or 'response'}"
    shown = ", ".join(repr(name[:40]) for name in names[:12])
    return UserError(
        f"{source.path} has no columns named {wanted}; it has {shown}. "
        "Name the right ones with --context-column and --response-column, or add a header."
    )
