"""What stands in a message and was never said to its reader: reasoning, quoted mail, signatures."""

import html
import re
from itertools import pairwise

NEXT_MESSAGE = "\x1e"  # white space, between messages that were joined
_THINKING = "think|thinking|thought|reasoning|reflection|scratchpad|analysis|seed:think"
_OPENS = rf"<(?:{_THINKING})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSES = (
    rf"</(?:{_THINKING})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
)
_REASONING = re.compile(f"(?i)({_OPENS})|{_CLOSES}")
_ANSWER_TAG = re.compile(r"</?(?:answer|output|response)>|<\|\w+\|>")

# Where mail programs and help desks start the quoted mail, or the signature, in HTML.
_HTML_REST = re.compile(
    r"""(?i)<\w+\s[^<>]{0,300}?\b(?:class|id)=["']?[^"'<>]{0,100}?"""
    r"(?:(gmail_quote)|yahoo_quoted|freshdesk_quote|protonmail_quote|divRplyFwdMsg|appendonsend"
    r"|signature)"
)
_BLOCKQUOTE = re.compile(r"(?i)<(/?)blockquote\b[^<>]*+>")
_LINE_END = re.compile(r"(?i)(\r\n?|\n|<br\b[^<>]*+>|</(?:p|div|tr|li)>|(?=<(?:div|p|hr)\b))")
_TAG = re.compile(r"</?[A-Za-z]\w*+(?:\s[^<>]*+|/)?>")

_WROTE = (
    r"wrote|writes|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|geschreven|skrev"
    r"|kirjoitti|napisał|pisze|napsal|yazdı|írta|menulis|đã viết|написа|писал|пишет|έγραψε|كتب"
    r"|כתב|写道|寫道|작성|書きました|のメッセージ"
)
_SAYS_WROTE = re.compile(f"(?i){_WROTE}")
_ADDRESS = re.compile(r"\w@\w")
_WHEN = re.compile(r"\d[:.]\d\d\b|(?<!\d)(?:19|20)\d\d(?!\d)|\d[/.]\d\d?[/.]\d")
_DATED = r"(?:On|Am|Le|El|Em|Il giorno|Op|Den) (?:[\w.]{1,10},? ){0,2}\d"
# The same in a text whose line breaks were lost.
_FLAT_REST = re.compile(
    rf"\b{_DATED}(?=.{{0,40}}?(?:\d:\d\d|20\d\d|/\d))[^!?]{{0,150}}?(?:{_WROTE})[^:]{{0,100}}:\s"
    r"|(?<!-)---++ ?(?i:Original Message|Forwarded message)|\bFrom: [^:]{1,150} (?:Sent|Date): "
)
_FIELD = re.compile(r"\*{0,2}[^\W\d][\w ]{0,15}\*{0,2} ?[:：]")
_FROM = re.compile(
    r"(?i)\*{0,2}(?:From|Von|De|Da|Van|Fra|Från|Od|От|Kimden|Lähettäjä|发件人|寄件者|差出人"
    r"|보낸 ?사람)\W{0,3}[:：]"
)
_SENT = re.compile(
    r"(?i)\W*(?:sent|subject|skickat|sendt|lähetetty|wysłano|gesendet|envoy|enviad|inviato"
    r"|verzonden|отправлено|发送时间|送信日時)"
)
_REST = re.compile(
    r"(?i)_{20,}|##-.*-##|--++ On .* wrote --++|\w+から送信|--++ ?(?:original|forwarded|urspr"
    r"|weitergel|message |mensa[jg]e|messaggio|oorspr|исходн|пересыл|原始|元のメ|원본"
    r"|(?:please )?reply above).*|begin forwarded message:|get outlook for .*|(?:sent from"
    r"|sent with|envoyé de(?:puis)?|enviado d(?:esde|o)|inviato da|verzonden (?:vanaf|met)"
    r"|отправлено с|von meinem|发自).{0,20}(?:phone|ipad|android|galaxy|samsung|mobile?|outlook"
    r"|mail|device|手机).{0,30}|(?:confidentiality notice|this (?:e-?mail"
    r"|message)\b.{0,60}\b(?:confidential|privileged)).*"
)
_FORMAL = (
    r"(?:(?:with )?(?:best|kind|kindest|warm|warmest|thanks (?:and|&)) )?regards"
    r"|(?:yours )?sincerely|yours (?:truly|faithfully)|(?:mit )?(?:freundliche|beste|viele|liebe"
    r"|herzliche)[nm]? gr(?:ü|u|ue)(?:ß|ss)(?:en?)?|mfg|(?:bien )?cordialement"
    r"|(?:un )?saludos?(?: cordiales)?|atentamente|atenciosamente|(?:cordiali|distinti) saluti"
    r"|met vriendelijke groet(?:en)?|med vänliga hälsningar|med venn?lig hilsen|pozdrawiam"
    r"|z poważaniem|s pozdravem|saygılarımla|с уважением|此致|敬具"
)
_SIGN_OFF = re.compile(
    rf"(?i)({_FORMAL})(?:[,.!]?|, \w+(?: \w+)?)|(?:best(?: wishes)?|all the best|cheers|warmly|br"
    r"|(?:many )?thanks(?: again)?|thank you|take care|gru(?:ß|ss)|grüße|lg|vg|merci|gracias)[,.!]?"
)
_NAME = re.compile(r"[-–—~^]? ?(\w[\w.'’-]*)(?:[ ,|]{1,3}[\w.'’&@-]+){0,4}(?<![a-z]{2}\.)")
_DASHED = re.compile(r"[-–—~^] ?\w")
_SENTENCE = re.compile(r"^[a-z]+ |\b[a-z]{2,}[.!?]$|(?: [a-z]+\b,?){5}")
_POSTSCRIPT = re.compile(r"P\.? ?(?:P\.? ?)?S\b")
_FULL_NAME = re.compile(r"[A-ZÀ-ÞА-Я][\w'’-]+(?: [A-ZÀ-ÞА-Я][\w'’.-]*){1,2}")
_ON_A_CARD = re.compile(
    r"(?i) \| |www\.|\w@\w|\d{3}[ .-]\d{3}|\b(?:ltd|inc|gmbh|support|manager|team)\b"
)
_SIGNATURE_LINES = 10


def without_asides(text: str) -> str:
    if NEXT_MESSAGE in text:
        return " ".join(map(without_asides, text.split(NEXT_MESSAGE)))
    if "<" in text or "[" in text or "◁" in text:
        text = _without_quoted_html(_without_reasoning(text))
    if "\n" in text or "<" in text or "\r" in text:
        text = _own_lines(text)
    if (":" in text or "---" in text) and (rest := _FLAT_REST.search(text, 1)):
        text = text[: rest.start()]
    return text


def _without_reasoning(text: str) -> str:
    """The opening tag may be the chat template's, and a cut-off text has no closing one."""
    kept, start, depth = list[str](), 0, 0
    for tag in _REASONING.finditer(text):
        if tag[1] and not depth:
            kept.append(text[start : tag.start()])
            start = tag.start()
        elif not tag[1]:
            kept, start = kept if depth else [], tag.end()
        depth = depth + 1 if tag[1] else max(depth - 1, 0)
    if not (start or depth):
        return text
    only_named = depth and "".join(kept).strip()  # as in "what is <think> for?"
    return _ANSWER_TAG.sub("", "".join([*kept, text[start:] if only_named or not depth else ""]))


def _without_quoted_html(text: str) -> str:
    last_quote = text.rfind("<blockquote")  # in Gmail's, the writer may answer between the quotes
    rests = (rest for rest in _HTML_REST.finditer(text) if not rest[1] or rest.start() > last_quote)
    if rest := next(rests, None):
        text = text[: rest.start()]
    kept, start, depth = list[str](), 0, 0
    for tag in _BLOCKQUOTE.finditer(text):
        if not depth:
            kept.append(text[start : tag.start()])
        depth, start = max(depth - 1, 0) if tag[1] else depth + 1, tag.end()
    return "\n>\n".join([*kept, "" if depth else text[start:]])


def _own_lines(text: str) -> str:
    pieces = _LINE_END.split(text)  # each line, and then what ends it
    seen = [html.unescape(_TAG.sub("", piece)).strip() for piece in pieces[::2]]
    places, lines = [2 * at for at, line in enumerate(seen) if line], [*filter(None, seen)]
    if len(lines) < 2:
        return text
    own = _unquoted(lines)
    start = _signature_start([lines[at] for at in own])
    own = own[:start] + [at for at in own[start:] if _POSTSCRIPT.match(lines[at])]
    for at in {*range(len(lines))} - {*own}:
        pieces[places[at]] = ""
    return "".join(pieces)


def _unquoted(lines: list[str]) -> list[int]:
    """The places of the writer's own lines, which may stand above, among or below the quoted."""
    own, at, fenced, shown = list[int](), 0, False, False
    while at < len(lines):
        line = lines[at]
        fenced ^= line.count("```") % 2 == 1
        if fenced or (line.startswith(">>> ") and len(own) == at):  # code, or Python's prompt
            own.append(at)
        elif line.startswith(">"):
            own += [at] * shown
        elif size := _attribution(lines[at : at + 3]):
            if not "".join(lines[at + size : at + size + 1]).startswith(">"):
                break
            at, shown = at + size - 1, False
        elif own and (_REST.fullmatch(line) or _starts_header(lines[at : at + 3])):
            break
        else:
            own.append(at)
            shown = line.endswith(":") and not _SAYS_WROTE.search(line)  # as after "Type this:"
        at += 1
    return own


def _attribution(lines: list[str]) -> int:
    """How many of these lines say who wrote a quoted mail, and when. Gmail wraps that line."""
    for size in (1, 2) if re.match(_DATED, lines[0]) else (1,):
        line, quotes = " ".join(lines[:size]), "".join(lines[size : size + 1]).startswith(">")
        if not line.endswith((":", "：")):
            continue
        wrote, when, address = (each.search(line) for each in (_SAYS_WROTE, _WHEN, _ADDRESS))
        dated = when and (re.match(_DATED, line) or re.search(r"\d:\d\d", line))
        if (wrote and (quotes or address or dated)) or (when and address):
            return size
    return 0


def _starts_header(lines: list[str]) -> bool:
    """Outlook quotes a mail under its From, Sent and To. A timetable has From and To too."""
    fields = sum(bool(_FIELD.match(line)) for line in lines)
    mailed = _ADDRESS.search(lines[0]) or any(map(_SENT.match, lines))
    return bool(_FROM.match(lines[0]) and fields >= 2 and mailed)


def _signature_start(lines: list[str]) -> int:
    fenced = False
    for at, (before, line) in enumerate(pairwise(lines), 1):
        fenced ^= before.count("```") % 2 == 1
        if fenced or len(line) > 60:
            continue
        rest, found = lines[at + 1 : at + 2 + _SIGNATURE_LINES], _SIGN_OFF.fullmatch(line)
        ends = 0 < len(rest) <= _SIGNATURE_LINES
        if (found and (found[1] or (ends and _is_name(rest[0])))) or (
            line in ("--", "__") and not (rest and _SENTENCE.search(rest[0]))
        ):
            return at
        is_card = ends and before.endswith((".", "!", "?")) and _FULL_NAME.fullmatch(line)
        if is_card and _ON_A_CARD.search(" ".join(rest)) and all(len(each) < 70 for each in rest):
            return at
    signed = len(lines) > 1 and _DASHED.match(lines[-1]) and _is_name(lines[-1])
    listed = signed and (_DASHED.match(lines[-2]) or lines[-2].endswith(":"))
    return len(lines) - bool(signed and not listed)


def _is_name(line: str) -> bool:
    return bool((found := _NAME.fullmatch(line)) and not found[1][0].islower())
