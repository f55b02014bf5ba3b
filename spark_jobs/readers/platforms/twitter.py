"""The table Customer Support on Twitter: a tweet a row, each with the one that it answers."""

import re
from collections.abc import Iterator

from spark_jobs.readers import delimited
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import Item, Message
from spark_jobs.readers.source import Source

# An agent signs with ^Bo, *BE, /BE or -Bo, before any link.
_SIGNED = re.compile(r"\s(?:\^ ?\w{1,12}|[*/~–—-] ?[A-Z]\w{1,11})(?=(?:\s+https?://\S+)*\s*$)")


def recognises(probe: Probe) -> bool:
    return probe.has_columns("tweet_id", "author_id", "text", "in_response_to_tweet_id")


def read(source: Source) -> Iterator[Item]:
    for item in delimited.read(source):
        if isinstance(item, Message) and item.turn.role == "agent":
            item = item._replace(turn=item.turn._replace(text=_SIGNED.sub("", item.turn.text)))
        yield item
