"""ChatGPT's export. A conversation is a tree, of which its user last saw one path."""

import re
from collections.abc import Iterator
from typing import Any

from spark_jobs.readers.fields import content_of, field, label, listed, text
from spark_jobs.readers.platforms.export import records
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import DRAFT, Dialogue, Item, LeftOut, Row, Turn
from spark_jobs.readers.source import Source

_CITATION = re.compile(r"\ue200[^\ue200\ue201]*+\ue201|[\ue200-\ue206]|【[^【】†]*+†[^【】]*+】")


def recognises(probe: Probe) -> bool:
    return probe.has(".mapping") or probe.has(".conversations.mapping")


def read(source: Source) -> Iterator[Item]:
    for line, talk, _ in records(source, "conversations"):
        if not isinstance(nodes := field(talk, "mapping"), dict):
            yield Row(line)
            continue
        turns = {
            key: turn for key, node in nodes.items() if (turn := _turn(field(node, "message")))
        }
        seen = _path(nodes, label(talk, "current_node"))
        name = label(talk, "conversation_id", "id")
        yield Dialogue(line, name, [turns.pop(key) for key in seen if key in turns])
        yield from [LeftOut(DRAFT)] * len(turns)


def _path(nodes: dict[str, Any], last: str | None) -> list[str]:
    """From the root. With no current node, it ends at the newest leaf."""
    if last not in nodes:
        leaves = [key for key, node in nodes.items() if not listed(node, "children")]
        last = max(
            reversed(leaves), key=lambda key: text(nodes[key], "message.create_time"), default=None
        )
    path = dict[str, None]()
    while last and last in nodes and last not in path:
        path[last], last = None, label(nodes[last], "parent")
    return [*reversed(path)]


def _turn(message: Any) -> Turn | None:
    """None for what the page does not show: prompts, reasoning, and the work of tools."""
    role = label(message, "author.role")
    shown = (
        role in ("user", "assistant")
        and label(message, "content.content_type") in (None, "text", "multimodal_text")
        and label(message, "recipient") in (None, "all")
        and label(message, "channel") in (None, "final")
        and label(message, "weight") not in ("0", "0.0")
        and not field(message, "metadata.is_visually_hidden_from_conversation")
        and not field(message, "metadata.is_thinking_preamble_message")
    )
    said = content_of(listed(message, "content.parts")) or ""
    return Turn(_CITATION.sub("", said), role) if shown else None
