"""Phone numbers, told from the years, prices, times and scores that look like them."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

import phonenumbers

from ml.text.tokens import PHONE

_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212ー－-"
NUMBER = re.compile(
    r"(?<![A-Za-z0-9_+])(?<!\d\.)(?!(?<=\d:)\d\d\b)[+＋]? ?(?:[(（]\+?\d{1,5}[)）] ?)?\d++"
    rf"(?:(?:[ .{_DASHES}]| [/{_DASHES}] | ?[(（]\d{{1,5}}[)）] ?|/ ?(?=\d{{5}}|\d{{3,4}}[ -]\d\d))"
    r"\d++)*+"
    r"|(?<=[A-Za-z])1[3-9]\d{9}(?!\d)"  # a Chinese mobile's, straight after a tag such as "vx"
    r"|(?<=(?i:tel|fax))\d[\d-]{6,}"
)
_MOST_GROUPS = 8  # of digits, in a phone number
# Where a bare run of digits is tried as a mobile's number. Elsewhere they start with a trunk's 0.
_REGIONS = ("CN", "IN", "RU", "BR", "MX", "CO", "TR")

_SAYS_PHONE = re.compile(
    r"(?i)phone|\bt[eé]l\b|t[eé]l[eé][fp]|mobi[el]|m[oó]vil\b|\bcel[lu]|\bcall|\bdial|\btext\b|\bfax"
    r"|\bsms|\bring\b|conta[ct]|kontakt|reach|number|n[uú]m[eé]r|nummer|numara|nomor|hotline"
    r"|whatsapp|wa\.me|viber|handy|\banruf|\bruf|erreich|\bll[aá]m|\blig[au]|\bappel|portable"
    r"|chiam|dzwo|điện thoại|sđt|тел|звон|дзвон|номер|τηλ|κινητ|טלפון|מספר|رقم|هاتف|جوال|اتصل"
    r"|شماره|تلفن|फ़?ोन|नंबर|मोबाइल|โทร|เบอร์|전화|번호|연락|휴대폰|電話|番号|携帯|連絡|號碼|手機"
    r"|电话|手机|号码|拨|联系|热线|致电|座机|微信|qq"
)
_THING = (
    r"order|ticket|case|invoice|tracking|ref(?:erence)?|booking|reservation|confirmation|serial"
    r"|transaction|receipt|shipment|parcel|package|item|part|model|product|issue|request|incident"
    r"|claim|rma|sku|bug|build|error|commande|facture|pedido|factura|ordine|bestellung|rechnung"
    r"|auftrag|bestell?|factuur|tilaus|pesanan|đơn hàng|הזמנה|ऑर्डर|พัสดุ|คำสั่งซื้อ|伝票|po|zip"
    r"|sendung|vorgang|zamówieni\w*|sipariş|заказ\w*|заявк\w*|тикет\w*|الطلب|طلبك|订单|訂單|工单"
    r"|运单|快递|单|注文|予約|受付|追跡|チケット|주문|예약|송장"
)
_NUMBER_OF = (
    r"(?:s?-?(?:number|nummer|num[eé]ro|numara\w*|n[ro°º]|नंबर|id|code|号码?|號碼?|编号|番号"
    r"|번호)\.?|#|№)"
)
# "order number", "Bestellnummer" or "número de pedido": a number that is no phone's.
_ID_NAME = (
    rf"(?<![a-z])(?:(?:{_THING}) ?{_NUMBER_OF}|(?:n[uú]m[eé]ro?|n[°º]|nomor|mã|номер|رقم|מספר"
    rf"|เลข)(?: \w{{1,7}}){{0,2}}? ?(?:{_THING}))(?![a-z])"
)
_IS = r"(?:[\s:：=#?,、*\"'(-]|is|was|it's|will be|ist|lautet|es?t?|é|è|to|是|为|為|は|는|은){0,12}"
_ANY_ID_NAME = re.compile(f"(?i){_ID_NAME}")
_ID_BEFORE = re.compile(f"(?i){_ID_NAME}{_IS}$")
_THING_BEFORE = re.compile(rf"(?i:(?<![a-z])(?:{_THING}|id)(?: is)?:?|#) ?$|\b[A-Z]{{2,5}}-$")
_PHONE_BEFORE = re.compile(
    r"(?i)(?:phone|cell|mob|mobile|fax|tel|ph|call|contact|help|support|my|(?:to|for|an?|any|your"
    r"|the) (?:order|booking|reservation|issue|request|problem|claim|case|ticket"
    r"|error)(?= ?:))(?: number)?\W*(?:id\W*)?$"
)
_AMOUNT_BEFORE = re.compile(r"(?i)(?:[$€£¥￥]|\b(?:usd|eur|gbp|rmb|rs\.?|isbn\S*)) ?$")
_AMOUNT_AFTER = re.compile(
    r"(?i) ?(?:[%元万亿]|[$€£](?!\d)|美元|法郎|欧元|日元|英镑|港元|港币|平方|公里"
    r"|(?:dollars|euros|pounds|bucks|people|points|hours|days|times|bytes|usd|[kmg]i?b)\b)|:\d\d\b"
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


def digits_of(text: str) -> str:
    """As 0 to 9, whatever their script."""
    return "".join(str(unicodedata.digit(each)) for each in re.findall(r"\d", text))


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
    in_pairs |= sizes == [2] * 4 and announced  # and so are Danish and Norwegian ones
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
    if len(digits) < 9 or digits.endswith("000000") or re.search(rf"\b{_YEAR}-\d\d-\d\d$", written):
        return False
    if digits[0] == "0":  # a trunk's prefix, with which no amount starts
        return len(digits) <= 12
    if len(groups) == 1:
        return _is_listed(digits)
    are_thousands = {*sizes[1:]} == {3} and ("." in written or "000" in groups)
    return (
        len(digits) <= 12 and max(sizes) > 2 and not (are_thousands or sizes in ([4, 4, 4], [5, 4]))
    )


def _is_listed(digits: str) -> bool:
    """Whether it is a mobile's or a North American number, with or without its country's code."""
    kinds = phonenumbers.PhoneNumberType
    national = [(digits, region) for region in ("US", *_REGIONS) if len(digits) >= 10]
    for written, region in national + [("+" + digits, "US")] * (len(digits) > 10):
        with suppress(phonenumbers.NumberParseException):
            kind = phonenumbers.number_type(phonenumbers.parse(written, region))
            if kind in (kinds.MOBILE, kinds.FIXED_LINE_OR_MOBILE, kinds.TOLL_FREE):
                return True
    return False


def _plain(written: str) -> str:
    normal = re.sub(rf" ?[{_DASHES}] ?", "-", unicodedata.normalize("NFKC", written))
    return normal if normal.isascii() else re.sub(r"\d", lambda at: digits_of(at[0]), normal)


def _names_an_id(before: str) -> bool:
    """Whether these words, right before a number, say that it is an order's or the like."""
    named = _ID_BEFORE.search(before) or _THING_BEFORE.search(before)
    return bool(named and not _PHONE_BEFORE.search(before))


@lru_cache(maxsize=1)  # a long text may hold thousands of numbers
def _speaks_of_phones(text: str) -> bool:
    return bool(_SAYS_PHONE.search(text) and _SAYS_PHONE.search(_ANY_ID_NAME.sub("", text)))


def masked(found: re.Match[str]) -> str:
    """Other numbers may stand next to a phone's, so each run of parts is tried, longest first."""
    text, start, end = found.string, *found.span()
    if end - start < 7:
        return found[0]
    parts = found[0].split(" ")
    first = int(not parts[0])  # after a space
    before = text[max(start - 50, 0) : start + first]
    if "+" not in found[0] and _names_an_id(before):
        return found[0]
    announced = before.endswith("@") or _speaks_of_phones(text)
    first += bool(_AMOUNT_BEFORE.search(before[-10:]))
    last = len(parts) - bool(_AMOUNT_AFTER.match(text, end))
    while first < last:
        for stop in range(min(last, first + _MOST_GROUPS), first, -1):
            ends = parts[first], parts[stop - 1]
            if not {*ends} & {"", "/", *_DASHES} and _is_phone(
                _plain(" ".join(parts[first:stop])), announced
            ):
                parts[first:stop], last = [PHONE], last - (stop - first - 1)
                break
        first += 1
    return " ".join(parts)
