"""A text's lines, paragraphs and indentation, which the whole form keeps."""

import re
from textwrap import dedent

from ml.text.tokens import ANY_MASK, clean
from spark_jobs.cleaning.masks import LINK, mask, mask_link

_LINE_BREAK = re.compile(r"\r\n?|[\n\v\f\x85\u2028\u2029]")
_BLANK_LINES = re.compile(r"\n{3,}")
_SET_ASIDE = re.compile(rf"\s+|{LINK.pattern}")
_STAND_IN = re.compile("[ \0]")  # for white space, and for a link. No clean text holds a NUL
_MASK = re.compile(f"({ANY_MASK})")


def laid_out(text: str) -> str:
    """As `clean`, but line by line, and with one blank line between paragraphs."""
    lines = (
        line[: len(line) - len(line.lstrip(" \t"))] + said if (said := clean(line)) else ""
        for line in _LINE_BREAK.split(text.replace("\xa0", " "))
    )
    return _BLANK_LINES.sub("\n\n", dedent("\n".join(lines)).strip())


def mask_whole(text: str) -> str:
    """Of what `laid_out` gave. It is masked on one line, and what lay between words is put back."""
    aside = [each if each.isspace() else mask_link(each) for each in _SET_ASIDE.findall(text)]
    line = _SET_ASIDE.sub(lambda found: " " if found[0].isspace() else "\0", text)
    parts, end = _MASK.split(mask(line)), 0  # what is left of the line, with masks between
    for place, part in [*enumerate(parts)][::2]:
        is_last = place == len(parts) - 1
        start = len(line) - len(part) if is_last else line.index(part, end)
        own = iter(aside[line.count(" ", 0, start) + line.count("\0", 0, start) :])
        parts[place], end = _STAND_IN.sub(lambda _, own=own: next(own), part), start + len(part)
    return "".join(parts)


def count_masks(text: str) -> int:
    return len(_MASK.findall(text))
