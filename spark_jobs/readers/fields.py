"""The fields of a record, whatever type a file gave them."""

import json
from typing import Any

_HIDDEN_PARTS = ("thinking", "reasoning", "reasoning_text", "tool_result", "tool_use")


def text_of(value: Any) -> str | None:
    """Empty for null, and None for a list or an object."""
    if isinstance(value, str):
        # An exporter may have cut an emoji in half.
        return value if value.isascii() else value.encode(errors="ignore").decode()
    if isinstance(value, list | dict):
        return None
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)


def content_of(value: Any) -> str | None:
    """A message's text, which may come in parts, among pictures, reasoning and tool calls."""
    if not isinstance(value, list):
        return text_of(value)
    said = (part for part in value if field(part, "type") not in _HIDDEN_PARTS)
    parts = (part.get("text") if isinstance(part, dict) else part for part in said)
    return " ".join(filter(None, map(text_of, parts)))


def field(record: Any, path: str) -> Any:
    """By a dotted path. None if it is not there."""
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def text(record: Any, *paths: str) -> str:
    """Of the first of these fields that holds any."""
    return next(filter(None, (text_of(field(record, path)) for path in paths)), "")


def label(record: Any, *paths: str) -> str | None:
    """The same, of a name or an id."""
    return text(record, *paths).strip() or None


def listed(record: Any, *paths: str) -> list[Any]:
    """The first of these fields that is a list."""
    return next((each for path in paths if isinstance(each := field(record, path), list)), [])
