"""A channel of a Slack export: a folder with a file for each day, or one such file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from spark_jobs.file_names import day_files
from spark_jobs.readers.fields import label, text
from spark_jobs.readers.platforms.export import Addressing, records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import AUTOMATIC, BOT, EVENT, Item, Message, Row, Turn
from spark_jobs.readers.source import Source

_SAID = (None, "thread_broadcast", "reply_broadcast", "file_share", "me_message", "bot_message")


def recognises(probe: Probe) -> bool:
    """It is tried first, since only it may be a folder, so it looks for its key as bytes."""
    if probe.source.path.is_dir():
        return True
    may_be = (
        probe.magic.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"[", b"{")
        or probe.source.options.encoding
    )
    return bool(may_be) and any(
        probe.has(f"{inside}.ts", f"{inside}.text", f"{inside}.type", f"{inside}.user")
        and not probe.has(f"{inside}.conversation_id")
        for inside in ("", ".messages")
    )


def read(source: Source) -> Iterator[Item]:
    """A thread is a dialogue of its own, and the channel's talk starts anew after its opening."""
    path, stretch, addressing = source.path, None, Addressing()
    for day in (
        [replace(source, path=file) for file in day_files(path)] if path.is_dir() else [source]
    ):
        for line, message, _ in records(day, "messages"):
            if not (time := label(message, "ts")):
                yield Row(line)
                continue
            thread = label(message, "thread_ts")
            stretch = None if thread == time else stretch if thread else stretch or time
            named = re.match(r"\s*<@(\w+)", (turn := _turn(message, line)).text)
            yield addressing.linked(
                Message(thread or stretch, turn, time, time), named[1] if named else None
            )


def _turn(message: dict[str, Any], line: int) -> Turn:
    said, speaker = text(message, "text"), label(message, "user", "bot_id", "username") or "?"
    kind = label(message, "subtype")
    if kind not in _SAID or label(message, "type") not in (None, "message"):
        return Turn(said, speaker, None, line, EVENT)
    if kind == "bot_message" or label(message, "bot_id") or speaker == "USLACKBOT":
        return Turn(said, speaker, BOT, line, AUTOMATIC)
    return Turn(said, speaker, label(message, "user_profile.real_name"), line)
