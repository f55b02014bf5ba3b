"""Private details, replaced by masks. A pattern finds each candidate, and a check decides on it."""

import ipaddress
import re
from itertools import groupby

from stdnum import iban, luhn, numdb

from ml.text.tokens import CARD, EMAIL, HAN, IBAN, IP, KEY, LONG_VOWEL, UNSPACED, pattern
from spark_jobs.cleaning import phones
from spark_jobs.cleaning.passwords import mask_passwords

_WORD = "A-Za-z0-9_"  # not \w: Chinese runs on with no space
# Where a script runs on with no space, an address ends where the script changes.
RUNS_ON = rf"[[{HAN}{UNSPACED}{LONG_VOWEL}\p{{Hangul}}]&&\w]"
SPACED = rf"[\w--{RUNS_ON}]"
_LOCAL = rf"[{SPACED}.%+'’\-]"
ADDRESS = (
    rf"(?:(?<!{_LOCAL}){_LOCAL}++|(?<!{RUNS_ON}){RUNS_ON}++)[@＠]"
    rf"(?:(?:[{SPACED}\-]++[.．])+(?=\p{{L}}){SPACED}{{2,}}+(?:-{{2}}{SPACED}++)?"
    rf"|(?:[\w\-]{{1,63}}+[.．])+(?:(?=\p{{L}}){SPACED}{{2,}}+|{RUNS_ON}{{2,3}}))"
)
LINK = re.compile(r"(?:https?://|ftp://|www\.(?=\w))(?:[!#-&(*+\--;=?-Z^-z~]|[,')](?=[\w/]))++")
_IP = re.compile(
    rf"(?<![{_WORD}])(?<![\d.]\.)\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?![{_WORD}]|\.\d{{1,3}}\b)"
    rf"|(?<![{_WORD}])(?<![\da-fA-F:]:)(?:[\da-fA-F]{{0,4}}:){{2,7}}[\da-fA-F]{{1,4}}"
    rf"(?![{_WORD}]|:\w|\.\d)"
)
_CARD = re.compile(
    r"(?<!\d)(?<!\d[.,])(?:\d{13,19}|\d{6} \d{13}|\d{4}( ?[\u2010-\u2015\u2212－ー-] ?|[ .])"
    r"(?:\d{4}\1\d{4}\1\d{4}(\1\d{3}(?!\d))?|\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{3}))(?!\d|\.\d)"
)
# Mir; Mastercard, American Express, Visa and the like; UnionPay and RuPay; Uzcard, Troy and Humo.
_ISSUED = re.compile(r"220[0-5]|22[2-9]|2[3-7]|[3-6]|8[12]|8600|9792|9860")
_IBAN_START = re.compile(r"(?<![A-Za-z0-9])([A-Za-z]{2}) ?[0-9]{2}")
_RANDOM = re.compile(rf"(?<![{_WORD}+/=-])[{_WORD}+/=-]{{20,}}+(?:\.[{_WORD}-]{{10,}}+)*+")
_CREDENTIALS = re.compile(
    r"(?i)(?<=://)[^/?#]+(?=@)|([?&#;][\w-]{0,30}?(?:token|key|secret|pass(?:w(?:or)?d|code)?|pwd"
    r"|auth|otp|sig|signature|session(?:_?id)?|(?<![a-z])(?:pin|code))=)[^&#;]*[^&#;.:!?*`]"
)
_RANDOM_PART = re.compile(rf"(?<![{_WORD}-])[{_WORD}-]{{20,}}+(?:\.[{_WORD}-]{{10,}}+)*+")
_PEM = r"-----BEGIN [A-Z ]*+-----.*?(?:-----END [A-Z ]*+-----|$)"
_SAYS_VERSION = re.compile(
    r"(?i)(?:version|kernel|firmware|firefox|\brev|release|build|\bver|\bv)\W{0,3}(?:is )?$"
)
# Each of these is far quicker than the patterns that it spares most texts.
_ANY_MARK = re.compile(r"[0-9@:]")
_LONG_WORD = re.compile(r" [^ ]{20}")
_MAY_HOLD_IP = re.compile(r"\d\.\d+\.\d|:\w*:")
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
    """One that is written in groups counts even if mistyped. UnionPay's need no check digit."""
    digits = phones.digits_of(found[0])
    checks = luhn.is_valid(digits) or (digits.startswith("62") and len(digits) >= 16)
    if not (_ISSUED.match(digits) and (found[1] or checks)):
        return found[0]
    return CARD + (found[2] if found[2] and luhn.is_valid(digits[:16]) and not checks else "")


def _mask_ibans(text: str) -> str:
    """Its country says where one ends. One that is mostly digits counts even if mistyped."""
    for start in reversed([*_IBAN_START.finditer(text)]):
        shape = numdb.get("iban").info(start[1].upper())[0][1].get("bban", "")
        size = 4 + sum(map(int, re.findall(r"\d+", shape)))
        whole = re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{size}}}(?![{_WORD}])")
        if shape and (found := whole.match(text, start.start())):
            plain = re.sub(r"\W", "", found[0]).upper()
            likely = start[1].isupper() and sum(map(str.isalpha, plain)) <= 6
            if likely or iban.is_valid(plain, check_country=False):
                text = text[: found.start()] + IBAN + text[found.end() :]
    return text


def _key(found: re.Match[str]) -> str:
    """Words, paths and laughter keep to one kind of character for long. A key does not."""
    for part in re.findall(r"[A-Za-z0-9]{16,}", found[0]):
        kinds = [kind for kind, _ in groupby(part, lambda c: c.isdigit() or c.isupper() * 2)]
        mixed = any(map(str.isdigit, part)) and len(kinds) >= max(6, len(part) / 4)
        if (mixed or len(kinds) >= len(part) / 2.2) and len({*part}) > 9:
            return KEY
    vendors = r"A[KS]IA[A-Z0-9]{16}|(?:[spr]k|gh[opsur]|xox.|glpat|hf)[-_](?=.*\d)|AIza|eyJ"
    return KEY if re.match(vendors, found[0]) else found[0]


def mask_link(link: str) -> str:
    """Its numbers stay, since a help page's looks like a phone's."""
    link = _CREDENTIALS.sub(rf"\1{KEY}", link)
    if "@" in link or "%40" in link:
        addressed = pattern(ADDRESS).subn(EMAIL, link.replace("%40", "@"))
        link = addressed[0] if addressed[1] else link
    return _IP.sub(_address, _RANDOM_PART.sub(_key, link))


def mask(text: str) -> str:
    """Of text on one line."""
    if "-----" in text:
        text = re.sub(_PEM, KEY, text)
    has_long_word = _LONG_WORD.search(f" {text}")
    if text.isascii() and not (has_long_word or "ass" in text or _ANY_MARK.search(text)):
        return text
    if "@" in text or "＠" in text:
        text = pattern(ADDRESS).sub(EMAIL, text)
    if numbered := _SEVEN_DIGITS.search(text):
        text = _mask_ibans(text)
    text = mask_passwords(text)
    if has_long_word:
        text = _RANDOM.sub(_key, text)
    if _MAY_HOLD_IP.search(text):
        text = _IP.sub(_address, text)
    if numbered:
        text = phones.NUMBER.sub(phones.masked, _CARD.sub(_card, text))
    return text
