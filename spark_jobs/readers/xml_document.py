"""The elements of an XML document that have one tag, streamed, each as JSON would give it."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser

from spark_jobs.readers.source import MAX_LINE, MAX_NESTING, Source

_AT_ONCE = 2**16  # characters


def _value(element: Element) -> Any:
    repeats = element.tag.endswith("s") and len(element) and all(map(len, element))
    if repeats or element.get("type") == "array":
        return [*map(_value, element)]
    if len(element):
        return {child.tag.replace("-", "_"): _value(child) for child in element}
    return element.text


def records(source: Source, tag: str) -> Iterator[tuple[int, Any]]:
    """With their numbers. Each is the root, or stands right inside it."""
    parser: Any = XMLPullParser(["start", "end"])
    inside, number, taken, begun = list[Element](), 0, 0, False
    with source.text() as file:
        for piece in iter(partial(file.read, _AT_ONCE), ""):
            if (taken := taken + len(piece)) > MAX_LINE + _AT_ONCE:
                raise source.too_long()
            parser.feed(piece if begun else piece.lstrip("\ufeff \t\n"))
            begun = True
            for event, element in parser.read_events():
                if event == "start":
                    inside.append(element)
                    if len(inside) > MAX_NESTING:
                        raise source.too_deep("a record")
                elif inside.pop().tag == tag and len(inside) <= 1:
                    yield (number := number + 1), _value(element)
                    taken = 0
                    for root in inside:
                        root.remove(element)
        parser.close()
