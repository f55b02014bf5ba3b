"""What the platforms' readers share: an export's records, and who is being answered."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from spark_jobs.readers import json_document, json_lines, xml_document
from spark_jobs.readers.json_document import Holder
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import Message
from spark_jobs.readers.source import Source

ELSEWHERE = "elsewhere"  # as the id that a message answers: nothing that the file has
_RECENT = 10  # messages


def records(source: Source, *lists: str, tag: str = "") -> Iterator[tuple[int, Any, Holder]]:
    """Each with its number or line. They stand at the top, or in the lists at these dotted paths.

    In XML, they are the elements with this `tag`.
    """
    probe = Probe(source)
    if tag and probe.root:
        return ((number, record, Holder(0)) for number, record in xml_document.records(source, tag))

    def enters(path: str, event: str) -> bool:
        deeper = any(each.startswith(f"{path}.") for each in lists)
        return deeper or (path in lists and event == "start_array")

    def inside(value: Any, path: str, holder: Holder) -> Iterator[tuple[Any, Holder]]:
        """The same as the stream gives, of a value that is held whole."""
        if isinstance(value, list):
            for each in value:
                yield from inside(each, path, holder)
            return
        paths = (
            {key: f"{path}.{key}".lstrip(".") for key in value} if isinstance(value, dict) else {}
        )
        held = [
            key
            for key, inner in paths.items()
            if isinstance(value[key], list | dict) and enters(inner, "start_array")
        ]
        for key in held:
            yield from inside(value[key], paths[key], Holder(holder.number, value, key))
        if not held:
            yield value, holder

    if probe.json == "jsonl":
        lines = json_lines.values(source)
        return ((line, *each) for line, value in lines for each in inside(value, "", Holder(line)))
    found = (
        each
        for number, (value, holder) in enumerate(json_document.stream(source, enters), 1)
        for each in (
            inside(value, "", Holder(number))
            if holder.fields is value or not holder.number
            else [(value, holder)]
        )
    )
    return ((number, *each) for number, each in enumerate(found, 1))


class Addressing:
    """In a channel, a message that opens with somebody's name answers what they last said."""

    def __init__(self) -> None:
        self._recent = deque[Message](maxlen=_RECENT)

    def linked(self, message: Message, addressee: str | None) -> Message:
        if addressee and not message.parent:
            whose = message.dialogue, addressee
            theirs = [each for each in self._recent if (each.dialogue, each.turn.speaker) == whose]
            if not theirs or theirs[-1] is not self._recent[-1]:
                message = message._replace(parent=theirs[-1].id if theirs else ELSEWHERE)
        if not message.turn.mark:
            self._recent.append(message)
        return message
