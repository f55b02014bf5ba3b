"""A mailbox: each mail, paired with the one that it answers."""

import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import Message as Mail
from email.parser import BytesHeaderParser
from email.utils import getaddresses
from functools import partial
from typing import cast

from spark_jobs.readers.marks import mark_of_text
from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import AUTOMATIC, DRAFT, NOTE, Item, Message, Row, Turn
from spark_jobs.readers.source import MAX_LINE, Source

_STARTS = re.compile(rb"(?:\xef\xbb\xbf)?From \S+ .*\d:\d\d")
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)
_ID = re.compile(r"<([^<>\s]+)>")
# Gmail's label is in its user's language.
_DRAFTS = (
    "drafts?|entw[uü]rfe?|brouillons?|borrador(?:es)?|rascunhos?|bozz[ae]|concept(?:en)?|utkast"
    "|kladder?|luonnokset|wersje robocze|taslak(?:lar)?|черновики?|草稿|下書き|임시보관함"
)
# A header, and what in it marks a mail.
_MARKS = [
    (DRAFT, "X-Gmail-Labels", rf"(?:^|,)\s*(?:{_DRAFTS})\s*(?:,|$)"),
    (DRAFT, "X-Status", r"[TD]"),
    (DRAFT, "X-Mozilla-Status", r"[89a-f]\s*$"),  # deleted, and not yet out of the file
    (DRAFT, "X-Mozilla-Draft-Info", r"."),
    (DRAFT, "X-Unsent", r"1"),
    (AUTOMATIC, "Auto-Submitted", r"^\s*auto"),
    (AUTOMATIC, "Precedence", r"auto_reply|junk"),
    (AUTOMATIC, "X-Autoreply", r"."),
    (AUTOMATIC, "X-Autorespond", r"."),
    (AUTOMATIC, "Content-Type", r"multipart/report"),
    (AUTOMATIC, "From", r"\b(?:mailer-daemon|postmaster|(?:do[._-]?not|no)[._-]?reply)\b[^@\s]*@"),
    (
        AUTOMATIC,
        "Subject",
        r"^\s*(?:auto(?:matic|mated)?[ -]?(?:reply|response)|out of (?:the )?office)",
    ),
]


def recognises(probe: Probe) -> bool:
    return bool(_STARTS.match(start := probe.magic.lstrip()) and re.search(rb"\n[\w-]+:", start))


def _mails(source: Source) -> Iterator[tuple[int, bytes]]:
    """With their lines. Of a huge one the start is kept, where the text stands before its files."""
    with source.bytes() as file:
        start, lines, size = 0, list[bytes](), 0
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), b""), 1):
            if _STARTS.match(line):
                if start:
                    yield start, b"".join(lines)
                start, lines, size = number, [], 0
            elif (size := size + len(line)) <= MAX_LINE:
                lines.append(line)
        if start:
            yield start, b"".join(lines)


def _ids(mail: Mail, header: str) -> list[str]:
    return _ID.findall(value := str(mail.get(header, ""))) or value.split()


def _addresses(mail: Mail, *headers: str) -> set[str]:
    values = [str(value) for header in headers for value in mail.get_all(header, ())]
    return {address.lower() for _, address in getaddresses(values) if address}


def read(source: Source) -> Iterator[Item]:
    headers_of = BytesHeaderParser().parsebytes
    writers = {  # where an answer to each mail would go
        id_: _addresses(mail, "From", "Reply-To")
        for mail in (headers_of(raw[:100_000]) for _, raw in _mails(source))
        for id_ in _ids(mail, "Message-ID")[:1]
    }
    for line, raw in _mails(source):
        try:
            said = _text(mail := message_from_bytes(_ESCAPED.sub(rb"\1", raw)))
        except LookupError, RecursionError:  # an unknown charset, or parts without end
            yield Row(line)
            continue
        parent = next(iter(_ids(mail, "In-Reply-To") or _ids(mail, "References")[-1:]), None)
        sender = min(_addresses(mail, "From"), default=None)
        mark = _mark(mail, sender, writers.get(parent or "", set())) or mark_of_text(said)
        turn = Turn(said, sender, None, line, mark)
        yield Message(None, turn, None, next(iter(_ids(mail, "Message-ID")), None), parent)


def _bodies(part: Mail) -> Iterator[Mail]:
    """Without its files, and the mails that it forwards."""
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        for inner in cast(list[Mail], part.get_payload()):
            yield from _bodies(inner)
    elif part.get_content_type() in ("text/plain", "text/html") and not part.get_filename():
        yield part


def _text(mail: Mail) -> str:
    """The plain text, else the HTML."""
    for body in sorted(_bodies(mail), key=lambda part: part.get_content_subtype() != "plain"):
        content = cast(bytes, body.get_payload(decode=True))
        if said := content.decode(body.get_content_charset("utf-8"), "replace").strip():
            return said
    return ""


def _decoded(header: str) -> str:
    return policy.default.header_factory("X", header) if "=?" in header else header


def _mark(mail: Mail, sender: str | None, answered: set[str]) -> str | None:
    """An answer that does not go to whoever wrote, outside a list, is for a colleague."""
    for mark, header, says in _MARKS:
        if header in mail and re.search(says, _decoded(str(mail[header])), re.IGNORECASE):
            return mark
    readers, listed = _addresses(mail, "To", "Cc"), "List-Id" in mail or "List-Post" in mail
    aside = readers and answered and sender not in answered and readers.isdisjoint(answered)
    return NOTE if aside and not listed else None
