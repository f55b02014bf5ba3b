"""A conversation of Meta's JSON download, from Messenger or Instagram. The newest comes first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from spark_jobs.readers.fields import label, text
from spark_jobs.readers.platforms.export import records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import EVENT, Item, Message, Row, Turn
from spark_jobs.readers.source import Source

_EVENT_TYPES = ("Call", "Subscribe", "Unsubscribe", "Payment", "Plan")
# Newer downloads give events no type, and only Meta's own words. \0 stands for the sender's name.
_HAPPENED = re.compile(
    r"(?:(?:You|\0) )?(?:[Rr]eacted \S+ to your message|[Ll]iked a message)\s*"
    r"|(?:You are now connected on Messenger|You can now (?:message|call) and"
    r"|Say hi to your new).*|(?:You|\0) (?:(?:left|joined) the (?:group|call|video chat)|(?:added"
    r"|removed) .* (?:to|from) the group|named the group .*|changed the (?:group photo|theme.*"
    r"|chat theme.*)|pinned a message|set (?:the|your|his|her|their)(?: own)? (?:nickname|emoji"
    r"|quick reaction) .*)\."
)
_ATTACHED = re.compile(
    r"(?:You|\0) sent (?:an attachment|a (?:photo|link|sticker|video|voice message))\."
)


def recognises(probe: Probe) -> bool:
    return probe.has("messages.sender_name", "messages.timestamp_ms") or probe.has(
        ".participants", ".messages.senderName"
    )


def read(source: Source) -> Iterator[Item]:
    for line, message, thread in records(source, "messages"):
        if not isinstance(message, dict):
            yield Row(line)
        elif time := label(message, "timestamp_ms", "timestamp"):
            yield Message(str(thread.number), _turn(message, line), time)


def _mended(written: str) -> str:
    """Meta escapes each byte of UTF-8 as a character. Its encrypted chats' files do not."""
    with suppress(UnicodeError):
        return normalize("NFC", written).encode("latin-1").decode()
    return written


def _turn(message: dict[str, Any], line: int) -> Turn:
    said = _mended(text(message, "content", "text"))
    speaker = _mended(text(message, "sender_name", "senderName")) or "?"
    happened = label(message, "type") in _EVENT_TYPES or {"call_duration", "users"} & message.keys()
    name = speaker if said.startswith(speaker) else speaker.partition(" ")[0]
    told = f"\0{said[len(name) :]}" if said.startswith(name) else said
    if happened or _HAPPENED.fullmatch(told[:300]):
        return Turn(said, speaker, None, line, EVENT)
    unsent = True in (message.get("is_unsent"), message.get("isUnsent"))
    return Turn("" if unsent or _ATTACHED.fullmatch(told) else said, speaker, None, line)
