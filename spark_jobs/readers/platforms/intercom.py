"""Intercom's conversations, each with the message that began it and its parts."""

from collections.abc import Iterator
from typing import Any

from spark_jobs.readers import marks
from spark_jobs.readers.fields import field, label, listed, text
from spark_jobs.readers.platforms.export import records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import AUTOMATIC, BOT, EVENT, Item, Message, Row, Turn
from spark_jobs.readers.source import Source

_ROLES = {"admin": "agent", "team": "agent", "bot": BOT}
_UNPROMPTED = ("automated", "campaigns_initiated", "operator_initiated")


def recognises(probe: Probe) -> bool:
    return probe.has("conversation_parts") or probe.has("source.delivered_as")


def read(source: Source) -> Iterator[Item]:
    for line, talk, _ in records(source, "conversations"):
        if not isinstance(talk, dict):
            yield Row(line)
            continue
        name = label(talk, "id") or str(line)
        if isinstance(first := talk.get("source") or talk.get("conversation_message"), dict):
            yield Message(name, _turn(first, line), "0", record=line)
        for part in listed(talk, "conversation_parts.conversation_parts", "conversation_parts"):
            if isinstance(part, dict):
                yield Message(name, _turn(part, line), label(part, "created_at"), record=line)
            else:
                yield Row(line)


def _turn(part: dict[str, Any], line: int) -> Turn:
    said, role = text(part, "body"), _ROLES.get(text(part, "author.type"), "customer")
    if field(part, "author.from_ai_agent") is True:
        role = BOT
    unprompted = role == BOT or (role == "agent" and text(part, "delivered_as") in _UNPROMPTED)
    mark = (
        marks.mark_of_part(text(part, "part_type"), said)
        or (AUTOMATIC if unprompted else EVENT if part.get("redacted") is True else None)
        or marks.mark_of_text(said)
    )
    return Turn(said, role, role, line, mark)
