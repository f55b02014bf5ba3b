"""Passwords and PINs, which only the words around them tell from other text."""

import re

from ml.text.tokens import KEY

# Words that mean nothing else. They may be part of a longer one, as in "Startpasswort".
_PASSWORD = (
    r"pass?[ -]?(?:wor[dt]|code|phrase)|passwd|kennwort|zugangscode|wachtwoord|mots? de passe"
    r"|contrase[ñn]a|senha(?<!\wsenha)|palavra[ -]passe|parola d'ordine|l[öo]senord|passord"
    r"|adgangskode|kodeord|salasan|has[łl]o|hesl[oa]|jelsz[óa]|lozink|şifre|sifre|parol[aă]\b"
    r"|kata sandi|kata laluan|mật khẩu|парол|κωδικ[όο]|סיסמ|كلمة ال(?:مرور|سر)|رمز عبور|گذرواژه"
    r"|पासवर्ड|পাসওয়ার্ড|รหัสผ่าน|密[码碼]|口令|パスワード|暗証番号|비밀\s?번호|패스워드|비번"
)
# Words with other meanings too, which count only right before the value.
_SHORT = (
    r"pwd?|pass|psw|mdp|pin(?:[ -]?(?:code|number))?|secret|token|api[ _-]?key|clave|otp|cv[vc]"
)
_IS = (
    r"is|was|be|been|has|will|now|still|just|changed|reset|set|updated|to|ist|lautet|jetzt|es|era"
    r"|ahora|c'est|est|sera|é|è|är|er|on|je|jest|adalah|là|это|теперь|هي|是|为|為|は|은|는|คือ"
)
_OF = r"(?: (?:for|del?|du|für)(?: the| la| my| your)? \w+(?= (?:is|ist|est?)\b|:))?"
_LINK = rf"{_OF}(?:[\s\"'“”„«»「」*`(\[:：=,–—>、-]|(?:{_IS})(?![a-z0-9])){{0,24}}+"
_VALUE = r"[^\s\"'“”„«»「」`(\[\u0e00-\u0eff\u3000-\u9fff\uac00-\ud7ff\uff00-\uff0f\uff1a-\uff1f]"

_ENDING = r"(?:[^\W\d\u0e00-\ud7ff]{1,5}+\b)?"  # as in "şifreniz"
_CUE = re.compile(f"({_PASSWORD}){_ENDING}|(?<![a-z])(?:{_SHORT})(?![a-z])")  # in lower case
_ANY_CUE = re.compile(f"{_PASSWORD}|{_SHORT}")  # quicker, since each choice starts with a letter
_VALUE_AFTER = re.compile(f"(?i)({_LINK})({_VALUE}{{1,200}}+)")
_ANY_VALUE = re.compile(f"{_VALUE}++")
_PUNCTUATION = ".,;:?)]…*"
# Not a password: a count with its unit, a date or a time, a price, a path, a mask, a standard.
_ORDINARY = re.compile(
    r"(?i:\d{1,4}\+?-?(?:[a-z]{1,2}|(?:char|digit|min|hour|day|bit|step|factor|time)[a-z]*))"
    r"|\d{1,4}([./:-])\d{1,2}(?:\1\d{1,4})?(?i:[ap]m)?|[$€£#][\d.,]+|\d+%|[/~].*/.*|.*<\w+>.*"
    r"|(?i:(?:aes|sha|md|rsa|utf|wpa|tls|ssl|base|oauth|argon|pbkdf|fido)-?\d+[\w-]*|1password)"
)
_UNIT_AFTER = re.compile(r"(?i) (?:char|digit|time|day|bit|byte|people|yard|point)|[年位]")
# What a password is for, as in "the password for Office365", and what merely stands near one.
_NAMED_BEFORE = re.compile(
    r"(?i)\b(?:for|on|in|at|of|from|your|my|the|an?|für|auf|para|en|de|pour|sur|для|order|ticket"
    r"|case|error|version|model|number|id|ref|reference)\W{1,3}$"
)
_STATES = re.compile(
    r"(?i)(?:in)?(?:correct|valid)|required|wrong|none|null|empty|blank|unknown|expired|reset"
    r"|changed|optional|password|true|false|denied|failed|forgotten|protected|unchanged"
)
# What is said of a password, where it might itself stand: "the password is insecure".
_QUALITY = re.compile(
    r"(?i).{0,5}|\w+(?:ed|en|ing|ive|[ai]ble|ly|[ae]nt|al|ary|ory|ous|less|ic|er|est|ure|ate)"
    r"|strong|secret|simple|unique|complex|enough|public|random|common|broken|\w+-\w+|safe|below"
    r"|inside|online|ready|yours|something|anything|nothing|garbage|stupid|everywhere|somewhere"
)
_OPENS_QUOTE = re.compile(r"(?:.*[\w:：=] ?| )[\"“„«「`]")  # and does not close one, around the cue
_QUOTED = re.compile(r"[^\"”“»」`]{4,60}(?=[\"”“»」`])")


def _is_odd(value: str) -> bool:
    """Whether it is no plain word or number: letters with a digit, or with a sign among them."""
    mixed = re.search(r"\d|\w[!#$%&*@^+=]+\w", value)
    return bool(mixed) and any(map(str.isalpha, value))


def _given(text: str, start: int, certain: bool) -> tuple[int, int] | None:
    """The span of a password that follows its cue directly, where less is asked of it."""
    if not (found := _VALUE_AFTER.match(text, start)):
        return None
    link, value, rest = found[1], found[2].rstrip(_PUNCTUATION), text[found.end() :][:12]
    if certain and _OPENS_QUOTE.fullmatch(link) and (quoted := _QUOTED.match(text, found.start(2))):
        return None if _STATES.fullmatch(quoted[0]) else quoted.span()
    if len(value) < 3 or _ORDINARY.fullmatch(value):
        return None
    if value.isdigit():
        is_one = (len(value) > 3 or "cv" in text[start - 3 : start].lower()) and not (
            _UNIT_AFTER.match(rest)
            or (text[start - 4 : start].lower() == "pass" and link.isspace())
        )
    elif _is_odd(value):
        is_one = len(value) > 3
    else:  # a plain word must be set off: in quotes, by inner capitals, or by ending the sentence
        told = {*":：="} & {*link} or (link == " is " and not _QUALITY.fullmatch(value))
        alone = bool(told) and (not rest or found[2][len(value) :] in (".", ",", ";"))
        camel = bool(link.strip() and re.search(r"[a-z]{2}[A-Z][a-z]", value))
        is_one = certain and len(value) > 3 and (link.endswith("'") or alone or camel)
    is_one = is_one and not _STATES.fullmatch(value)
    return (found.start(2), found.start(2) + len(value)) if is_one else None


def _elsewhere(found: re.Match[str]) -> str:
    value, start = found[0].rstrip(_PUNCTUATION), found.start()
    named = found[0].endswith(":") or _NAMED_BEFORE.search(found.string[max(start - 14, 0) : start])
    if len(value) < 6 or not _is_odd(value) or _ORDINARY.fullmatch(value) or named:
        return found[0]
    return KEY + found[0][len(value) :]


def mask_passwords(text: str) -> str:
    if not _ANY_CUE.search(lower := text.replace("İ", "i").lower()):  # which keeps its length
        return text
    cues = [*_CUE.finditer(lower)]
    for cue in reversed(cues):
        if span := _given(text, cue.end(), bool(cue[1])):
            text = text[: span[0]] + KEY + text[span[1] :]
    return _ANY_VALUE.sub(_elsewhere, text) if any(cue[1] for cue in cues) else text
