"""Private details, replaced by masks. A pattern finds each candidate, and a check decides on it."""

import ipaddress
import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

import phonenumbers
from stdnum import luhn

from ml.text import CARD, EMAIL, IP, KEY, PHONE

_WORD = "A-Za-z0-9_"  # not \w: Chinese runs on with no space
_LATIN = _WORD + "\u00c0-\u024f"
_EMAIL = rf"(?<![{_LATIN}.%+'-])[{_LATIN}.%+'-]++[@＠](?:[{_LATIN}-]++\.)+[A-Za-z]{{2,}}+"
_IP = (
    rf"(?<![{_WORD}])(?<![\d.]\.)\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?![{_WORD}]|\.\d{{1,3}}\b)"
    rf"|(?<![{_WORD}])(?<![\da-fA-F:]:)(?:[\da-fA-F]{{0,4}}:){{2,7}}[\da-fA-F]{{1,4}}(?![{_WORD}]|:\w|\.\d)"
)
_CARD = (
    r"(?<!\d)(?<!\d[.,])(?:\d{13,19}|\d{4}([ .-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\d|\.\d)"
)
_RANDOM = r"(?<![\w+/=-])[A-Za-z0-9_+/=-]{20,}+(?:\.[A-Za-z0-9_-]{10,}+)*+".replace(r"\w", _WORD)
_PEM = r"-----BEGIN [A-Z ]*+-----.*?(?:-----END [A-Z ]*+-----|$)"
_PASSWORD = (
    r"(?i)((?:password|passwd|passcode|passphrase|secret|token|api[ _-]?key|密码)\"?"
    r"(?: ?[:=：] ?| is:? |是|为)[\"']?)((?=[!-~]*?\d)[!-~]{5,}[A-Za-z0-9!#$%&*@=_-])"
)
_NUMBER = (
    rf"(?<![{_WORD}+])(?<!\d[.:])\+? ?(?:\(\+?\d{{1,4}}\) ?)?\d++"
    r"(?:(?:[ .–－-]| - | ?\(\d{1,4}\) ?|/(?=\d{5}))\d++)*+"
)
_MOST_GROUPS = 7  # of digits, in a phone number
# Where a number with no country code is tried, if it starts with the trunk's 0.
_REGIONS = ("CN", "GB", "IN", "DE", "FR", "AU", "JP")

_SAYS_PHONE = re.compile(
    r"(?i)phone|\btel\b|mobile|\bcell|\bcall|\bdial|\btext\b|\bfax|contact|reach|number|whatsapp"
    r"|电话|手机|号码|拨|联系|热线|致电|座机|微信|qq"
)
_SAYS_VERSION = re.compile(
    r"(?i)(?:version|kernel|firmware|firefox|rev|release|build|\bver|\bv)\W{0,3}(?:is )?$"
)
_AMOUNT_BEFORE = re.compile(r"(?i)(?:[$€£¥￥]|\b(?:usd|eur|gbp|rmb|rs\.?|isbn\S*)) ?$")
_AMOUNT_AFTER = re.compile(
    r"(?i) ?(?:[%元万亿人年米]|[$€£](?!\d)|美元|法郎|欧元|日元|英镑|港|平方|公里"
    r"|(?:dollars|euros|pounds|bucks|people|points|bytes|usd|[kmg]i?b)\b)|:\d\d\b"
)
_YEAR, _SMALL = r"(?:1[5-9]|20)\d\d", r"[0-3]?\d"
_DATES = re.compile(
    rf"(?:(?:{_YEAR}([.-]){_SMALL}(?:\1{_SMALL})?|{_SMALL}([ .-]){_SMALL}\2{_YEAR}|{_YEAR}|\d\d?)"
    r"(?:[ –-]+|$))+|(?:19|20)\d\d[01]\d[0-3]\d"
)
_GROUPED = re.compile(r"\d\d? (?:\d{3,4} \d{4}|\d{3}(?: \d\d){2}|\d\d(?: \d\d){3})|0\d{2,3}-\d{7,10}")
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


def _is_phone(written: str, announced: bool) -> bool:
    """`announced`: the text speaks of phones, so less is asked of the number."""
    groups = re.findall(r"\d+", written)
    digits, sizes = "".join(groups), [*map(len, groups)]
    if not 7 <= len(digits) <= 15:
        return False
    if written.lstrip("(").startswith("+") or digits.startswith("00"):
        return phonenumbers.is_possible_number_string("+" + digits.removeprefix("00"), "US")
    in_pairs = sizes[1:] == [2] * 4 and (announced or digits[0] == "0" or sizes[0] == 1)  # as the French write them
    if _DATES.fullmatch(written) and not (in_pairs and len({*re.findall(r"\D", written)}) == 1):
        return False
    if sizes[-3:] == [3, 3, 4] and groups[:-3] in ([], ["1"]):
        return True
    if "." in written and (len(groups) == 2 or min(sizes) < 2):  # a fraction, or a version
        return False
    are_round = len(groups) == 2 and digits[0] != "0" and all(g.endswith("0") for g in groups)
    if are_round and int(groups[0]) < int(groups[1]) <= 5 * int(groups[0]):  # a range
        return False
    local = sizes == [3, 4] and "-" in written and digits[0] > "1" and digits[-1] != "0"
    if announced or local or _GROUPED.fullmatch(written):
        return True
    regions = _REGIONS if digits[0] == "0" else ("CN", "US") if len(digits) >= 10 else ()
    return len(digits) >= 9 and any(_is_valid(digits, region) for region in regions)


def _is_valid(digits: str, region: str) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(digits, region))
    except phonenumbers.NumberParseException:
        return False


def _phones(found: re.Match[str]) -> str:
    """Other numbers may stand next to a phone's, so each run of parts is tried, longest first."""
    text, start, end = found.string, *found.span()
    if end - start < 7 or _AMOUNT_BEFORE.search(
        text[max(start - 10, 0) : start + (found[0][0] == " ")]
    ):
        return found[0]
    parts, announced = found[0].split(" "), bool(_SAYS_PHONE.search(text))
    last = len(parts) - bool(_AMOUNT_AFTER.match(text, end))
    first = 0
    while first < last:
        for stop in range(min(last, first + _MOST_GROUPS), first, -1):
            written = unicodedata.normalize("NFKC", " ".join(parts[first:stop]))
            if parts[first] and _is_phone(written, announced):
                parts[first:stop], last = [PHONE], last - (stop - first - 1)
                break
        first += 1
    return " ".join(parts)


_Replacement = str | Callable[[re.Match[str]], str]
_STEPS: list[tuple[str, _Replacement]] = [
    (_PEM, KEY),
    (_EMAIL, EMAIL),
    (_PASSWORD, rf"\1{KEY}"),
    (_RANDOM, _key),
    (_IP, _address),
]
_COMPILED = [(re.compile(source), into) for source, into in _STEPS]
_OF_DIGITS = [(re.compile(_CARD), _card), (re.compile(_NUMBER), _phones)]


def mask(text: str) -> str:
    """Of text on one line."""
    if _ANY_MARK.search(text):
        for compiled, into in _COMPILED:
            text = compiled.sub(into, text)
        for compiled, into in _OF_DIGITS if _SEVEN_DIGITS.search(text) else ():
            text = compiled.sub(into, text)
    return text
