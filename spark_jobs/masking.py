"""Private details, replaced by masks. A pattern finds each candidate, and a check decides on it."""

import ipaddress
import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

from stdnum import luhn

from ml.text import CARD, EMAIL, IP, KEY
from spark_jobs import phones

_WORD = "A-Za-z0-9_"  # not \w: Chinese runs on with no space
_LATIN = _WORD + "\u00c0-\u024f"
_EMAIL = rf"(?<![{_LATIN}.%+'-])[{_LATIN}.%+'-]++[@＠](?:[{_LATIN}-]++\.)+[A-Za-z]{{2,}}+"
_IP = (
    rf"(?<![{_WORD}])(?<![\d.]\.)\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?![{_WORD}]|\.\d{{1,3}}\b)"
    rf"|(?<![{_WORD}])(?<![\da-fA-F:]:)(?:[\da-fA-F]{{0,4}}:){{2,7}}[\da-fA-F]{{1,4}}"
    rf"(?![{_WORD}]|:\w|\.\d)"
)
_CARD = (
    r"(?<!\d)(?<!\d[.,])(?:\d{13,19}|\d{4}([ .-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\d|\.\d)"
)
_RANDOM = rf"(?<![{_WORD}+/=-])[{_WORD}+/=-]{{20,}}+(?:\.[{_WORD}-]{{10,}}+)*+"
_PEM = r"-----BEGIN [A-Z ]*+-----.*?(?:-----END [A-Z ]*+-----|$)"
_PASSWORD = (
    r"(?i)((?:password|passwd|passcode|passphrase|secret|token|api[ _-]?key|密码)\"?"
    r"(?: ?[:=：] ?| is:? |是|为)[\"']?)((?=[!-~]*?\d)[!-~]{5,}[A-Za-z0-9!#$%&*@=_-])"
)
_SAYS_VERSION = re.compile(
    r"(?i)(?:version|kernel|firmware|firefox|\brev|release|build|\bver|\bv)\W{0,3}(?:is )?$"
)
_ANY_MARK = re.compile(r"[\d@＠]|[A-Za-z+/=_-]{20}|-----")
_SEVEN_DIGITS = re.compile(r"\d(?:\D{0,3}\d){6}")


def _address(found: re.Match[str]) -> str:
    """Loopback addresses and netmasks are everyone's, and a version may look like an address."""
    text, start, end = found.string, *found.span()
    try:
        address = ipaddress.ip_address(re.sub(r"\b0+(?=\d)", "", found[0]))
    except ValueError:
        return found[0]
    everyones = address.is_loopback or found[0].startswith(("0.", "255."))
    version = _SAYS_VERSION.search(text[max(start - 14, 0) : start]) or re.match(
        r"[~+]\w|-\d+[A-Za-z-]|-generic|\.[a-z]+\d| kernel", text[end : end + 8]
    )
    wordlike = address.version == 6 and sum(map(str.isdigit, found[0])) < 3  # as `a::b` is
    return found[0] if everyones or wordlike or (version and address.version == 4) else IP


def _card(found: re.Match[str]) -> str:
    """One that is written in groups counts even if mistyped."""
    digits = re.sub(r"\D", "", unicodedata.normalize("NFKC", found[0]))
    issued = "2221" <= digits[:4] < "7000"
    return CARD if issued and (found[1] or luhn.is_valid(digits)) else found[0]


def _key(found: re.Match[str]) -> str:
    """Words, paths and laughter keep to one kind of character for long. A key does not."""
    for part in re.findall(r"[A-Za-z0-9]{16,}", found[0]):
        kinds = [kind for kind, _ in groupby(part, lambda c: c.isdigit() or c.isupper() * 2)]
        mixed = any(map(str.isdigit, part)) and len(kinds) >= max(6, len(part) / 4)
        if (mixed or len(kinds) >= len(part) / 2.2) and len({*part}) > 9:
            return KEY
    vendors = r"A[KS]IA[A-Z0-9]{16}|(?:[spr]k|gh[opsur]|xox.|glpat|hf)[-_](?=.*\d)|AIza|eyJ"
    return KEY if re.match(vendors, found[0]) else found[0]


_Replacement = str | Callable[[re.Match[str]], str]
_STEPS: list[tuple[str, _Replacement]] = [
    (_PEM, KEY),
    (_EMAIL, EMAIL),
    (_PASSWORD, rf"\1{KEY}"),
    (_RANDOM, _key),
    (_IP, _address),
]
_COMPILED = [(re.compile(source), into) for source, into in _STEPS]
_OF_DIGITS = [(re.compile(_CARD), _card), (phones.NUMBER, phones.masked)]


def mask(text: str) -> str:
    """Of text on one line."""
    if _ANY_MARK.search(text):
        for compiled, into in _COMPILED:
            text = compiled.sub(into, text)
        for compiled, into in _OF_DIGITS if _SEVEN_DIGITS.search(text) else ():
            text = compiled.sub(into, text)
    return text
