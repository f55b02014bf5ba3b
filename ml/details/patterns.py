"""The kinds of detail, and those that their shape gives away."""

import re
from typing import NamedTuple

from ml.text.tokens import ANY_MASK

PERSON, PLACE, NAME = "person", "place", "name"  # a NAME is of anything else
WORD = "word"  # it might be an ordinary one, and is a slot only where it is seen to vary
LINK, ADDRESS, DATE, TIME, AMOUNT = "link", "address", "date", "time", "amount"
ID, NUMBER = "id", "number"
WORDS = (PERSON, PLACE, NAME, WORD)


class Detail(NamedTuple):
    start: int
    end: int
    kind: str  # one of the above, or a mask's name

    def of(self, text: str) -> str:
        return text[self.start : self.end]


_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"  # not \b: Chinese runs on with no space
_DIGITS = r"\d+(?:[.,]\d+)*"
_SPELT = (
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh"
    "|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:one|two|three|four|five|six"
    "|seven|eight|nine))?"
)
_HAN_NUMBER = "[零〇一二两三四五六七八九十百千万]"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = (
    r"(?:(?:this|next|last) )?(?:mon|tues|wednes|thurs|fri|satur|sun)day(?: (?:this|next) week)?"
)
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:,? (?:19|20)\d\d)?"
_CLOCK = r"(?:\d{1,2}(?:[:.]\d\d)?|one|" + _SPELT + ")"
_OF_DAY = r"(?:in the (?:morning|afternoon|evening)|at night)"
_MONEY = "dollars?|bucks|euros?|pounds?|usd|eur|gbp|cad|aud|chf|inr|rupees|yen|kr"
_STREET = (
    "street|st|road|rd|avenue|ave|lane|ln|drive|boulevard|blvd|way|court|close|place|square|terrace"
    "|crescent|highway|parkway|row|gardens"
)
_NO_STREET = "the|a|an|to|of|in|on|at|or|and|min|mins|minutes?|hours?|miles?|km|days?|blocks?"
_HOST = r"(?:[a-z0-9-]{1,63}\.){1,5}"
_IN_LINK = rf"(?:{ANY_MASK}|[!#-&*+\--;=?-Z_a-z~]|[,'](?=[\w/])|\([^\s()]*\))"
# The first that fits wins.
_SHAPES = {
    LINK: rf"(?:https?://|ftp://|www\.|{_HOST}[a-z]{{2,10}}/(?=\w)){_IN_LINK}+"
    rf"(?<![.:;!?*_])|{_HOST}(?-i:com|org|net|io|co\.uk)(?!\.?[\w@])",
    "mask": ANY_MASK,
    "email": r"[a-z0-9][a-z0-9._%+-]{0,63}@[a-z0-9-]+(?:\.[a-z0-9-]+)+",
    NAME: r"(?-i:(?:[A-Z]\.){2,3})",
    PLACE: r"\d{1,3}(?:st|nd|rd|th) (?:street|st|avenue|ave)",
    DATE: rf"(?:{_WEEKDAY},? )?(?:{_MONTH}\.? (?:the )?{_DAY}(?![:.]\d){_YEAR}"
    rf"|{_DAY} (?:of )?(?:{_MONTH}{_YEAR}|(?:this|next) month))|{_WEEKDAY}"
    r"|\d{4}-\d\d-\d\d|\d{1,2}(?P<mark>[/.-])\d{1,2}(?P=mark)(?:\d\d){1,2}(?!-)|\d{1,2}(?:st|nd|rd|th)"
    r"|(?:day after )?tomorrow|yesterday|january|february|april|june|july|august"
    r"|(?:septem|octo|novem|decem)ber",
    TIME: rf"{_CLOCK} ?(?:[ap]\.m\.|[ap]m|o['\"’]?clock(?: {_OF_DAY})?|{_OF_DAY})"
    rf"|(?:half|quarter) (?:past|to) {_CLOCK}(?: {_OF_DAY})?|\d{{1,2}}:\d\d(?::\d\d)?",
    AMOUNT: rf"[$€£¥₹] ?{_DIGITS}k?|{_DIGITS} ?(?:[$€£]|{_MONEY})",
    ADDRESS: rf"\d{{1,5}}[a-z]? (?:(?!(?:{_NO_STREET}) )(?:[a-z']+|[nsew]\.|\d+[a-z]{{2}}) ){{1,3}}"
    rf"(?:{_STREET})",
    "phone": r"(?:\+\d{1,3}[ .-]?)?(?:\(\d{2,4}\) ?|\d{3}[ .-])\d{3,4}[ .-]\d{4}"
    r"|\+\d(?:[ -]?\d){7,13}",
    ID: r"(?=[a-z_-]{0,40}\d)(?!\d+-?[a-z]+(?![\w-])|\d{1,4}(?:-\d{1,2})?(?![a-z0-9_-]))"
    r"[a-z0-9]+(?:[_-][a-z0-9]+)*(?![.,]\d)|\d{3,}[a-z]+|(?<=#)\d+",
    NUMBER: rf"(?:(?<=[a-z] )-)?{_DIGITS}[a-z]*|{_SPELT}",
}
_CHINESE = {
    DATE: rf"(?:\d{{4}}年)?(?:\d{{1,2}}|{_HAN_NUMBER}{{1,2}})月"
    rf"(?:(?:\d{{1,2}}|{_HAN_NUMBER}{{1,3}})[日号])?"
    r"|\d{4}年|[上下本这]?(?:周|星期|礼拜)[一二三四五六日天]|[明后昨前]天",
    TIME: r"(?:[上中下]午|[早晚]上)?\d{1,2}点(?:半|\d{1,2}分?)?",
    AMOUNT: rf"(?:{_DIGITS}|{_HAN_NUMBER}{{1,8}})(?:块钱|元)",
    NUMBER: rf"{_HAN_NUMBER}{{3,}}",
}
_KINDS = [*_CHINESE, *_SHAPES]
_SPACED = (f"(?P<_{at}>{each})" for at, each in enumerate(_SHAPES.values(), len(_CHINESE)))
_ANY = re.compile(
    "|".join(f"(?P<_{at}>{each})" for at, each in enumerate(_CHINESE.values()))
    + rf"|(?:{_START}|(?=[<$€£¥₹]))(?:{'|'.join(_SPACED)})(?:{_END}|(?<=>))",
    re.IGNORECASE,
)
_STEP = re.compile(r"(?:^|\n)[ \t]*(?:step )?\(?$", re.IGNORECASE)


def by_shape(text: str) -> list[Detail]:
    found = []
    for match in _ANY.finditer(text):
        kind, (start, end) = _KINDS[int(str(match.lastgroup)[1:])], match.span()
        if kind == "mask":
            kind = match[0][1:-1].lower()
        if not _numbers_a_step(text, start, end):
            found.append(Detail(start, end, kind))
    return found


def _numbers_a_step(text: str, start: int, end: int) -> bool:
    is_label = end - start <= 2 and text[end : end + 2] in (". ", ") ", ": ")
    return is_label and bool(_STEP.search(text, max(start - 12, 0), start)) and "\n" in text
