"""The table of formats. A new one is a module with a test and a reader, and a row here."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ml.runtime import UserError, unknown
from spark_jobs.readers import delimited, json_document, json_lines, parquet, plain_text, workbook
from spark_jobs.readers.messages import Pairing
from spark_jobs.readers.platforms import (
    chatgpt,
    discord,
    freshdesk,
    intercom,
    mbox,
    messenger,
    slack,
    telegram,
    twitter,
    whatsapp,
    zendesk,
)
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.records import END_OF_MESSAGE
from spark_jobs.readers.shapes import Item
from spark_jobs.readers.source import Source


class Format(NamedTuple):
    recognises: Callable[[Probe], object]
    read: Callable[[Source], Iterator[Item]]
    pairing: Pairing | None = None  # of a platform's messages. A container may hold anything


# In the order that they are tried: what need not be text, the platforms, then the containers.
FORMATS = {
    "slack": Format(slack.recognises, slack.read, "order"),
    "parquet": Format(lambda probe: probe.magic.startswith(b"PAR1"), parquet.read),
    "xlsx": Format(lambda probe: probe.magic.startswith(b"PK\x03\x04"), workbook.read),
    "mbox": Format(mbox.recognises, mbox.read, "links"),
    "zendesk": Format(zendesk.recognises, zendesk.read, "order"),
    "freshdesk": Format(freshdesk.recognises, freshdesk.read, "order"),
    "intercom": Format(intercom.recognises, intercom.read, "order"),
    "twitter": Format(twitter.recognises, twitter.read, "links"),
    "whatsapp": Format(whatsapp.recognises, whatsapp.read, "order"),
    "discord": Format(discord.recognises, discord.read, "order"),
    "telegram": Format(telegram.recognises, telegram.read, "order"),
    "messenger": Format(messenger.recognises, messenger.read, "order"),
    "chatgpt": Format(chatgpt.recognises, chatgpt.read, "order"),
    "jsonl": Format(lambda probe: probe.json == "jsonl", json_lines.read),
    "json": Format(lambda probe: probe.json == "json", json_document.read),
    "tsv": Format(lambda probe: probe.table and probe.table[1] == "\t", delimited.read),
    "csv": Format(lambda probe: probe.table, delimited.read),
    "parallel": Format(lambda probe: probe.source.partner, plain_text.read_parallel),
    "eou": Format(lambda probe: probe.most_lines(END_OF_MESSAGE), plain_text.read_eou),
    "douban": Format(lambda probe: probe.most_lines(r'^"?[01]"?\t.*\t'), plain_text.read_douban),
}
_NOT_READ = {
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WE|OggS\0|\0\0\0.ftyp": "a picture or a recording",
    rb"SQLite format 3": "a database",
    rb"!BDN": "an Outlook data file",
    rb"\{\\rtf": "a document",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar": "an archive",
}
_HOLD_EXPORTS = ("csv", "json", "jsonl")


def format_of(source: Source) -> str:
    """An export is known for what it is even under `--format json`, or its notes would be read."""
    options, probe = source.options, Probe(source)
    if options.format and options.format not in FORMATS:
        raise unknown("format", options.format, FORMATS)
    if options.format and options.format not in _HOLD_EXPORTS:
        return options.format
    if source.path.is_file():
        _refuse_other_files(probe)
    as_pairs = options.context_column or options.response_column
    for name, row in FORMATS.items():
        if (not as_pairs if row.pairing else not options.format) and row.recognises(probe):
            return name
    if options.format:
        return options.format
    if not probe.lines:
        raise UserError(f"{source.path} is empty. Give a file of pairs, dialogues or messages.")
    if probe.root:
        raise source.unread(
            "HTML" if probe.root.lower() in ("html", "div") else "XML of another shape"
        )
    raise delimited.no_header(source)


def _refuse_other_files(probe: Probe) -> None:
    if probe.magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(
            f"{probe.source.path} is an old or locked workbook. Save it as xlsx or CSV."
        )
    for magic, what in _NOT_READ.items():
        if re.match(magic, probe.magic, re.DOTALL):
            raise probe.source.unread(what)
