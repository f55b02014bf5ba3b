"""The one error that is shown without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class UserError(Exception):
    """A fault that the user can mend. Its message names the cause and the cure."""


class TooLittle(UserError):
    """There is too little data for something. A pipeline leaves that out, and goes on."""


def all_of(errors: Sequence[UserError]) -> UserError:
    """One error for several partitions' failures."""
    if len(errors) == 1:
        return errors[0]
    causes = dict.fromkeys(map(str, errors))
    return UserError("\n  ".join([f"{len(errors)} partitions failed:", *causes]))


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a mistyped name, which suggests the nearest known one."""
    known = list(known)
    near = get_close_matches(name, known, n=1)
    cure = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(known)}."
    return UserError(f"There is no {kind} {name!r}. {cure}")
