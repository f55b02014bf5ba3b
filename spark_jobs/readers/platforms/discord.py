"""A Discord channel, as DiscordChatExporter writes it in JSON or CSV, or as the API lists it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ml.runtime import UserError
from spark_jobs.readers import delimited
from spark_jobs.readers.fields import field, label, listed, text
from spark_jobs.readers.platforms.export import Addressing, records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import AUTOMATIC, BOT, EVENT, Item, Message, Row, Turn
from spark_jobs.readers.source import Source
from spark_jobs.settings import NO_COLUMN

_SAID = ("Default", "Reply", "0", "19")
# The CSV has no types. These are the exporter's words for events.
_HAPPENED = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group"
    r"|Changed the channel icon|(?:Added|Removed) (?:a recipient|.* (?:to|from) the group)"
    r"|Started a call that lasted [\d,]+ minutes)\.|Changed the channel name[.:].*"
)


def _is_own_data(probe: Probe) -> bool:
    names = "ID", "Timestamp", "Contents", "Attachments"
    return probe.has(*(f".{name}" for name in names)) or probe.has_columns(*names)


def recognises(probe: Probe) -> bool:
    return (
        probe.has(".guild", ".channel")
        or probe.has(".channel_id", ".author.username", ".content")
        or probe.has_columns("AuthorID", "Author", "Date", "Content", "Attachments")
        or _is_own_data(probe)
    )


def read(source: Source) -> Iterator[Item]:
    if _is_own_data(probe := Probe(source)):
        raise UserError(
            f"{source.path} is from Discord's data package, which has one person's messages and "
            "none of the replies. Export the channel with DiscordChatExporter."
        )
    return _of_json(source) if probe.json else _of_table(source)


def _of_table(source: Source) -> Iterator[Item]:
    column = source.options.dialogue_column or NO_COLUMN
    for item in delimited.read(
        replace(source, options=replace(source.options, dialogue_column=column))
    ):
        if isinstance(item, Message) and _HAPPENED.fullmatch(item.turn.text):
            item = item._replace(turn=item.turn._replace(mark=EVENT))
        yield item


def _of_json(source: Source) -> Iterator[Item]:
    addressing = Addressing()
    for line, message, holder in records(source, "messages"):
        if not isinstance(message, dict):
            yield Row(line)
        elif "author" in message:
            channel = label(holder.fields, "channel.id") or label(message, "channel_id")
            parent = label(message, "reference.messageId", "message_reference.message_id")
            time, id_ = label(message, "timestamp"), label(message, "id")
            opens = text(message, "content").startswith(("@", "<@"))
            named = label(next(iter(listed(message, "mentions")), None), "id") if opens else None
            yield addressing.linked(
                Message(channel, _turn(message, line), time, id_, parent), named
            )


def _turn(message: dict[str, Any], line: int) -> Turn:
    said, speaker = text(message, "content"), label(message, "author.id", "author.name") or "?"
    for user in listed(message, "mentions"):  # a nickname may have spaces in it
        if name := label(user, "nickname", "name"):
            said = said.replace(f"@{name}", "")
    if True in (field(message, "author.isBot"), field(message, "author.bot")):
        return Turn(said, speaker, BOT, line, AUTOMATIC)
    mark = None if (label(message, "type") or "Default") in _SAID else EVENT
    return Turn(said, speaker, label(message, "author.name", "author.username"), line, mark)
