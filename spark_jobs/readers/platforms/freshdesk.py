"""Freshdesk's tickets with their conversations: its XML export, and its API's answers."""

from collections.abc import Iterator

from spark_jobs.readers import marks
from spark_jobs.readers.fields import field, label, listed, text
from spark_jobs.readers.platforms.export import records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import EVENT, NOTE, Item, Message, Row, Turn
from spark_jobs.readers.source import Source

_SOURCES = {"4": EVENT, "6": EVENT, "8": NOTE}  # a ticket's details, a survey, a forwarded mail
_OUTBOUND = "10"  # the source of a ticket that an agent began


def recognises(probe: Probe) -> bool:
    return probe.root in ("helpdesk-tickets", "helpdesk-ticket") or any(
        probe.has(*keys)
        for keys in (
            ("conversations.body_text",),
            ("conversations.incoming", "conversations.body"),
            ("description_text", "conversations"),
            ("notes.incoming", "notes.body"),
            ("helpdesk_ticket.notes",),
        )
    )


def read(source: Source) -> Iterator[Item]:
    lists = "tickets", "ticket", "results", "helpdesk_ticket"
    for line, ticket, _ in records(source, *lists, tag="helpdesk-ticket"):
        if not isinstance(ticket, dict):
            yield Row(line)
            continue
        name = label(ticket, "display_id", "id") or str(line)
        # The opening message is no conversation. HTML comes first, since it marks what is quoted.
        if opening := text(ticket, "description_html", "description", "description_text"):
            role = "agent" if label(ticket, "source") == _OUTBOUND else "customer"
            yield Message(name, Turn(opening, role, role, line), "0", record=line)
        for entry in listed(ticket, "conversations", "notes"):
            if not isinstance(note := field(entry, "note") or entry, dict):
                yield Row(line)
                continue
            said = text(note, "body_html", "body", "body_text")
            own = label(note, "user_id") == (label(ticket, "requester_id") or "")
            role = "customer" if own or marks.truth(text(note, "incoming")) else "agent"
            mark = marks.mark_of_record(note, said) or _SOURCES.get(text(note, "source"))
            turn = Turn(said, role, role, line, marks.of_platform(mark))
            own_name = name if "id" in ticket or opening else label(note, "ticket_id")
            yield Message(own_name, turn, label(note, "created_at"), record=line)
