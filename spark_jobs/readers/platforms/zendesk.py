"""Zendesk's tickets with their comments or audits: its JSON and XML exports, and its API's."""

import re
from collections.abc import Iterator
from typing import Any

from ml.runtime import UserError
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
        or probe.has("ticket_events.child_events")
        or probe.has("requester_id", "submitter_id", "description")
    )


def read(source: Source) -> Iterator[Item]:
    commented, lists = False, ("tickets", "ticket", "results", "ticket_events")
    for line, ticket, _ in records(source, *lists, tag="ticket"):
        if not isinstance(ticket, dict):
            yield Row(line)
            continue
        whole, comments = "child_events" not in ticket, _comments(ticket)
        first = min(comments, key=lambda each: text(each, "created_at"), default=None)
        customer = label(ticket, "requester_id", "requester.id") or label(first, "author_id")
        for comment in comments:
            commented = True
            said, author = _said(comment), label(comment, "author_id", "author.id") or "?"
            role = None if not whole else "customer" if author == customer else "agent"
            name = label(comment, "ticket_id") or label(ticket, "nice_id", "id") or str(line)
            turn = Turn(said, author, role, line, _mark(comment, said, author))
            yield Message(name, turn, label(comment, "created_at"), record=line * whole)
    if not commented:
        raise UserError(
            f"{source.path} has Zendesk's tickets without their comments. Take the full JSON or "
            "XML export, which has them."
        )


def _comments(ticket: dict[str, Any]) -> list[dict[str, Any]]:
    """An audit, or an event of the incremental export, holds one among other changes."""
    changes = listed(ticket, "audits") or [ticket]
    return [each for each in listed(ticket, "comments") if isinstance(each, dict)] or [
        {key: change.get(key) for key in ("ticket_id", "created_at", "author_id", "via")} | event
        for change in changes
        for event in listed(change, "events", "child_events")
        if isinstance(event, dict) and "body" in event
    ]


def _said(comment: dict[str, Any]) -> str:
    """Only the HTML shows where an agent's signature starts."""
    marked = text(comment, "html_body")
    return marked if "signature" in marked or "<blockquote" in marked else text(comment, *_BODIES)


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
