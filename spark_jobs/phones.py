"""Phone numbers, told from the years, prices, times and scores that look like them."""

import re
import unicodedata

import phonenumbers

from ml.text import PHONE

NUMBER = re.compile(
    r"(?<![A-Za-z0-9_+])(?<!\d\.)(?!(?<=\d:)\d\d\b)\+? ?(?:\(\+?\d{1,4}\) ?)?\d++"
    r"(?:(?:[ .\u2010-\u2013－-]| - | ?\(\d{1,4}\) ?|/(?=\d{5}))\d++)*+"
    r"|(?<=[A-Za-z])1[3-9]\d{9}(?!\d)"  # a Chinese mobile's, straight after a tag such as "vx"
)
_MOST_GROUPS = 7  # of digits, in a phone number
# Where a number with no country code is tried, if it starts with the trunk's 0.
_REGIONS = ("CN", "GB", "IN", "DE", "FR", "AU", "JP")

_SAYS_PHONE = re.compile(
    r"(?i)phone|\btel\b|mobile|\bcell|\bcall|\bdial|\btext\b|\bfax|contact|reach|number|whatsapp"
    r"|电话|手机|号码|拨|联系|热线|致电|座机|微信|qq"
)
_AMOUNT_BEFORE = re.compile(r"(?i)(?:[$€£¥￥]|\b(?:usd|eur|gbp|rmb|rs\.?|isbn\S*)) ?$")
_AMOUNT_AFTER = re.compile(
    r"(?i) ?(?:[%元万亿]|[$€£](?!\d)|美元|法郎|欧元|日元|英镑|港元|港币|平方|公里"
    r"|(?:dollars|euros|pounds|bucks|people|points|bytes|usd|[kmg]i?b)\b)|:\d\d\b"
)
_YEAR, _SMALL = r"(?:1[5-9]|20)\d\d", r"[0-3]?\d"
_DATES = re.compile(
    rf"(?:(?:{_YEAR}([.-]){_SMALL}(?:\1{_SMALL})?|{_SMALL}([ .-]){_SMALL}\2{_YEAR}|{_YEAR}|\d\d?)"
    r"(?:[ –-]+|$))+|(?:19|20)\d\d[01]\d[0-3]\d"
)
# National numbers that are typed without the trunk's 0, and Chinese ones with an area code.
_GROUPED = re.compile(
    r"\d\d? (?:\d{3,4} \d{4}|\d{3}(?: \d\d){2}|\d\d(?: \d\d){3})|0\d{2,3}-\d{7,10}"
)


def _is_phone(written: str, announced: bool) -> bool:
    """`announced`: the text speaks of phones, so less is asked of the number."""
    groups = re.findall(r"\d+", written)
    digits, sizes = "".join(groups), [*map(len, groups)]
    if not 7 <= len(digits) <= 15:
        return False
    if written.lstrip("(").startswith("+") or digits.startswith("00"):
        return phonenumbers.is_possible_number_string("+" + digits.removeprefix("00"), "US")
    # French numbers are written in pairs, as dates and scores are.
    in_pairs = sizes[1:] == [2] * 4 and (announced or digits[0] == "0" or sizes[0] == 1)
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


def masked(found: re.Match[str]) -> str:
    """Other numbers may stand next to a phone's, so each run of parts is tried, longest first."""
    text, start, end = found.string, *found.span()
    if end - start < 7:
        return found[0]
    parts, announced = found[0].split(" "), bool(_SAYS_PHONE.search(text))
    first = int(not parts[0])  # after a space
    first += bool(_AMOUNT_BEFORE.search(text[max(start - 10, 0) : start + first]))
    last = len(parts) - bool(_AMOUNT_AFTER.match(text, end))
    while first < last:
        for stop in range(min(last, first + _MOST_GROUPS), first, -1):
            written = unicodedata.normalize("NFKC", " ".join(parts[first:stop]))
            if parts[first] and _is_phone(written, announced):
                parts[first:stop], last = [PHONE], last - (stop - first - 1)
                break
        first += 1
    return " ".join(parts)
