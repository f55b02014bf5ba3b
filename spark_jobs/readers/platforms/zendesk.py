"""Zendesk's tickets with their comments or audits: its JSON and XML exports, and its API's answers."""

import re
from collections.abc import Iterator
from typing import Any

from spark_jobs.readers import marks
from spark_jobs.readers.fields import label, listed, text
from spark_jobs.readers.platforms.export import records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import AUTOMATIC, EVENT, Item, Message, Row, Turn
from spark_jobs.readers.source import Source

_BODIES = ("body", "plain_body", "html_body", "value")
_GENERATED = "4"  # among a comment's flags
_MERGED = re.compile(r"(?:This request|Requests? #\d.{0,300}?) (?:was|were) closed and merged")


def recognises(probe: Probe) -> bool:
    return (
        probe.root == "tickets"
        or any(probe.has("comments.author_id", f"comments.{body}") for body in _BODIES)
        or probe.has("audits.events", "audits.author_id")
    )


def read(source: Source) -> Iterator[Item]:
    for line, ticket, _ in records(source, "tickets", "ticket", "results", tag="ticket"):
        if not isinstance(ticket, dict):
            yield Row(line)
            continue
        comments = [each for each in listed(ticket, "comments") if isinstance(each, dict)] or [
            audit | event
            for audit in listed(ticket, "audits")
            for event in listed(audit, "events")
            if isinstance(event, dict) and "body" in event
        ]
        times = [label(each, "created_at") or "" for each in comments]
        opener = comments and label(comments[times.index(min(times))], "author_id")
        customer = label(ticket, "requester_id", "requester.id") or opener
        for comment, time in zip(comments, times, strict=True):
            said, author = text(comment, *_BODIES), label(comment, "author_id", "author.id") or "?"
            role = "customer" if author == customer else "agent"
            name = label(comment, "ticket_id") or label(ticket, "nice_id", "id", "ticket_id")
            turn = Turn(said, author, role, line, _mark(comment, said, author))
            yield Message(name or str(line), turn, time, record=line)


def _mark(comment: dict[str, Any], said: str, author: str) -> str | None:
    kind = label(comment, "type") or "Comment"
    happened = kind not in ("Comment", "FacebookComment") or _MERGED.match(said)
    generated = _GENERATED in map(str, listed(comment, "metadata.flags"))
    mark = marks.strongest(
        marks.mark_of_record(comment, said),
        marks.mark_of_speaker(author),
        EVENT if happened or label(comment, "via.source.rel") == "merge" else None,
        AUTOMATIC if generated else None,
    )
    return marks.of_platform(mark)
