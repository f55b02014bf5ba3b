"""How files mark what was not meant for the other side: by a flag, a kind, or its opening words."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import starmap
from typing import Any

from ml.runtime import UserError
from spark_jobs.readers.fields import text_of
from spark_jobs.readers.shapes import AUTOMATIC, BAD, BOT, DRAFT, EVENT, NOTE

Rule = Callable[[str], str | None]  # from a cell's text to its mark


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# As programs write them, and as spreadsheets do in their own language.
_TRUE = _set(
    "true t yes y x ✓ wahr vrai verdadero verdadeiro vero waar истина ja oui sí si sim да 是"
)
_FALSE = _set("false f no n falsch faux falso onwaar ложь nein non não nee нет 否")
_NOTHING = _set("null none nan n/a na -")
_NOUNS = _set("message messages msg comment reply response part entry record post mail email text")
_FILLERS = _NOUNS | _set(
    "is was flag to only generated agent agents staff team admin customer jsd work"
)
_MARKING = {
    NOTE: _set(
        "note notes private internal whisper memo hidden intern interne interna privat nota notiz"
    ),
    AUTOMATIC: _set(
        "auto automatic automated automation autoreply autoresponse autoresponder "
        "responder trigger rule noreply ack acknowledgement"
    ),
    EVENT: _set("system event activity service notification log audit lineitem"),
    DRAFT: _set("draft discarded unsent deleted"),
    BAD: _set("rejected bad thumbs down thumbsdown downvote"),
    BOT: _set("bot chatbot"),
}
_ANY_MARKING = frozenset[str]().union(*_MARKING.values())
_HAPPENINGS = _set(
    "assign assigned assignment unassigned change changed update updated join joined leave left "
    "merge merged closed reopen reopened snoozed transfer transferred pinned system event"
)
_NOBODY = _set("note system auto automation autoreply autoresponder trigger noreply bot chatbot")
_SHOWING = _set("public visible external published öffentlich")
_STAFF = _set("agent agents staff team admin admins")
_KINDS = _set("type kind subtype eventtype activitytype notetype element")
_VAGUE_KINDS = _set("category via viachannel source direction origin")
_STATES = _set("status state")
_VERDICTS = _set("feedback rating vote")
_SAYS_GOOD = _set("weight train ktotag correct good desirable reviewresult")
_INSIDE = _set("author from sender user via metadata properties")  # records with marks of their own
_SAYS_EVENT = re.compile(
    r"(?i)(?:<p>)?(?:conversation )?(?:(?:re)?assigned|closed|(?:re)?opened)\b"
)
_OPENING = re.compile(
    r"(?i)\s*(?:<p>)?(?:([\[(](?:internal|private)(?: note| comment)?[\])]|(?:internal|private) "
    r"(?:note|comment) ?[:-]|internal:)|auto(?:matic|mated)?[ -]?(?:reply|response):|out of office:"
    r"|this is an auto(?:matic|mated)(?:ally generated)? (?:reply|response|message|e-?mail))"
)


class UnclearFlag(UserError):
    """With the column's name and its value, until the file that has them puts it into words."""


@lru_cache(maxsize=4096)
def truth(written: str) -> bool | None:
    plain = written.strip().casefold()
    with suppress(ValueError):  # however the number is written
        return {0.0: False, 1.0: True}.get(float(plain.replace(",", ".")))
    return True if plain in _TRUE else False if plain in _FALSE else None


@lru_cache(maxsize=4096)
def _words(written: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written).casefold()))


@lru_cache(maxsize=4096)
def mark_of_kind(written: str) -> str | None:
    """Of a value such as "Internal note" or "auto_reply". An "internal transfer" is a topic."""
    words = {*_words(written[:50])} - _FILLERS
    marks = [mark for mark, marking in _MARKING.items() if words & marking]
    return marks[0] if marks and words <= _ANY_MARKING else None


@lru_cache(maxsize=4096)
def _type(written: str) -> str | None:
    words = {*_words(written[:50])}
    if "note" in words and not words & {"voice", "video"}:
        return NOTE
    return mark_of_kind(written) or (EVENT if words & _HAPPENINGS else None)


def _visibility(written: str) -> str | None:
    words = {*_words(written[:50])}
    for_staff = words & _STAFF and words <= _STAFF | {"only"}
    return NOTE if for_staff or truth(written) is False else mark_of_kind(written)


def _among(marks: tuple[str, ...], written: str) -> str | None:
    return mark if (mark := mark_of_kind(written)) in marks else None


def _flag(mark: str, when: bool, strict: str, written: str) -> str | None:
    """`strict` names a column that can only be a flag, where no other value is passed over."""
    if (value := truth(written)) is not None:
        return mark if value == when else None
    if mark == NOTE and mark_of_kind(written) == NOTE:
        return NOTE
    plain = written.strip().casefold()
    if strict and plain and not (plain in _NOTHING or {*_words(plain)} & _SHOWING):
        raise UnclearFlag(strict, written)
    return None


def _spelt_flag(mark: str, written: str) -> str | None:
    """In a column named `note` or `system`, 1 or x may be anything."""
    return mark if len(written) > 2 and not written[0].isdigit() and truth(written) else None


@lru_cache(maxsize=4096)
def rule_for(name: str, of_turn: bool = True) -> Rule | None:
    """For a column or key. In a table of pairs, few columns are about the reply itself."""
    written = _words(name[:50])
    words = [word for word in written if word not in _FILLERS]
    key, bare = "".join(words), not {*written} & _NOUNS
    if key in ("visibility", "privacy"):
        return _visibility
    if key in _KINDS:
        return _type if of_turn else partial(_among, (NOTE, AUTOMATIC, DRAFT))
    if key == "event" and "is" not in written:
        return _type if of_turn else None
    if key == "channel" and of_turn:
        return lambda written: (
            NOTE if written == "analysis" else _among((NOTE, AUTOMATIC, EVENT), written)
        )
    if key in _VAGUE_KINDS:
        return partial(_among, (NOTE, AUTOMATIC, EVENT)) if of_turn else None
    if key in _STATES:
        return partial(_among, (DRAFT,) if of_turn else (DRAFT, BAD))
    if key in _VERDICTS:
        return partial(_among, (BAD,))
    if key in _SAYS_GOOD:
        return partial(_flag, BAD, False, "")
    if key in _SHOWING:
        return partial(_flag, NOTE, False, name if bare and key == "public" else "")
    if not key and "only" in written and {*written} & _STAFF:
        return partial(_flag, NOTE, True, "")
    if not (mark := mark_of_kind(name)) or (mark == BOT and not of_turn):
        return None
    if (
        "is" in written
        or len(written) > 1
        or key not in _set("note notes memo system service log rule")
    ):
        return partial(_flag, mark, True, name if bare and key in ("private", "internal") else "")
    return partial(_spelt_flag, mark)


def mark_of_record(record: dict[str, Any], text: str = "") -> str | None:
    """By its fields, those of its author and the like, and its text."""
    return strongest(mark_of_text(text), *starmap(mark_of_field, record.items()))


def mark_of_field(name: str, value: Any) -> str | None:
    if isinstance(value, dict):
        return mark_of_record(value) if holds_marks(name) else None
    rule = rule_for(name)
    return rule(text_of(value) or "") if rule else None


def holds_marks(name: str) -> bool:
    return name.casefold() in _INSIDE


def mark_of_part(kind: str, text: str) -> str | None:
    """By Intercom's `part_type`. A reply that also assigns, opens or closes goes by that act."""
    words = {*_words(kind[:50])}
    if "note" in words:
        return NOTE
    acts = words & {"assignment", "assign", "open", "close", "reopen", "unsnooze"}
    is_said = not kind or "comment" in words or (acts and text and not _SAYS_EVENT.match(text))
    return None if is_said else EVENT


@lru_cache(maxsize=4096)
def mark_of_speaker(name: str | None) -> str | None:
    """Only by words that are nobody's name. Zendesk's own user is -1."""
    words = {*_words((name or "")[:50])}
    if name in ("-1", "-1.0"):
        return AUTOMATIC
    return mark_of_kind(name or "") if words & _NOBODY else None


def mark_of_text(text: str) -> str | None:
    found = _OPENING.match(text)
    return None if not found else NOTE if found[1] else AUTOMATIC


def of_platform(mark: str | None) -> str | None:
    """At a help desk people answer, so a bot's messages are automatic."""
    return AUTOMATIC if mark == BOT else mark


def strongest(*marks: str | None) -> str | None:
    """A bot's note is a note, and a bad reply that is also a draft was never seen."""
    return next((mark for mark in _MARKING if mark in marks), None)
