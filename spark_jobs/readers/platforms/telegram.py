"""Telegram Desktop's JSON export, of one chat or of a whole account."""

from collections.abc import Iterator
from typing import Any

from spark_jobs.readers.fields import field, label, text, text_of
from spark_jobs.readers.platforms.export import ELSEWHERE, records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import AUTOMATIC, BOT, EVENT, Item, Message, Row, Turn
from spark_jobs.readers.source import Source

_LISTS = ("messages", "chats.list.messages", "left_chats.list.messages")
_SIGNS = (
    *(f"messages.{key}" for key in ("from_id", "actor_id", "text_entities", "date_unixtime")),
    *(".personal_information.user_id", ".contacts.list", ".chats.list", ".left_chats.list"),
)


def recognises(probe: Probe) -> bool:
    return any(map(probe.has, _SIGNS)) or probe.has(
        ".type", ".messages.from", ".messages.date", ".messages.type"
    )


def read(source: Source) -> Iterator[Item]:
    topics: dict[tuple[int, str | None], str | None] = {}  # of each message in a forum
    for line, message, chat in records(source, *_LISTS):
        if not isinstance(message, dict):
            yield Row(line)
        elif chat.key == "messages" and chat.fields is not message:
            id_, parent = label(message, "id"), label(message, "reply_to_message_id")
            opens = label(message, "action") == "topic_created"
            if topic := id_ if opens else topics.get((chat.number, parent)):
                topics[chat.number, id_] = topic
            if "reply_to_peer_id" in message:  # it answers a message of another chat
                parent = ELSEWHERE
            name = "/".join(filter(None, (label(chat.fields, "id") or str(chat.number), topic)))
            time = label(message, "date_unixtime", "date")
            turn = _turn(message, chat.fields, line)
            yield Message(name, turn, time, id_, None if parent == topic else parent, chat.number)


def _turn(message: dict[str, Any], chat: dict[str, Any], line: int) -> Turn:
    """Its pieces carry their own spaces. What is forwarded is somebody else's words."""
    pieces = written if isinstance(written := message.get("text"), list) else [written]
    said = "".join(
        text(piece, "text") if isinstance(piece, dict) else text_of(piece) or ""
        for piece in ([] if "forwarded_from" in message else pieces)
        if field(piece, "type") != "mention_name"
    )
    speaker, name = label(message, "from_id", "from") or "?", label(message, "from")
    if label(message, "type") == "service":
        return Turn(said, None, None, line, EVENT)
    if "via_bot" in message or "inline_bot_buttons" in message:
        return Turn(said, speaker, BOT, line, AUTOMATIC)
    if chat.get("type") == "bot_chat" and name == label(chat, "name"):
        return Turn(said, speaker, BOT, line, BOT)
    return Turn(said, speaker, name, line)
