"""What a crawl leaves in text that nobody said: HTML, Markdown, BBCode, links and @mentions."""

import html
import html.entities
import re
from typing import Any

from ml.text.tokens import pattern
from spark_jobs.cleaning.masks import ADDRESS, LINK, RUNS_ON, SPACED

# Known names only, because people write `sudo <command>` and `<3`.
_BREAKING = (
    "br|p|div|li|ul|ol|tr|td|th|table|tbody|thead|blockquote|pre|hr|img|h[1-6]|html|body|meta"
)
_INLINE = "a|b|i|u|s|em|strong|span|font|code|tt|sub|sup|small|del|strike|center|o:p"
_ATTRIBUTES = r"""(?:\s++[\w:-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]++))*+\s*+/?"""
_BREAKING_TAG, _INLINE_TAG = (rf"</?(?:{each}){_ATTRIBUTES}>" for each in (_BREAKING, _INLINE))
_Steps = list[tuple[str, str, Any]]  # what a text must hold, the pattern, and its replacement
_UNSEEN: _Steps = [
    ("<", r"(?is)<!--.{0,5000}?-->|<(script|style|head|title)\b[^<>]*+>.{0,5000}?</\1>", " "),
    ("<!", r"(?i)<!doctype [^<>]*+>", " "),
]
_CHAT: _Steps = [
    ("<", r"<[@#][!&]?\w++(?:\|[^<>]*+)?>", ""),  # Slack's and Discord's mentions
    ("<!", r"<!(?:here|channel|everyone|subteam\^\w++)(?:\|[^<>]*+)?>", ""),
    ("<", r"<a?(:\w++:)\d++>", r"\1"),  # Discord's own emoji
    ("<", r"<(?:https?://|mailto:)[^\s<>|]++(?:\|([^<>]*+))?>", r"\1"),
    # Twice, since Reddit escapes what was escaped. A name with no semicolon is no entity: R&D.
    *[("&", r"&(?:#\d{1,7}|#[xX]\w{1,6}|\w{2,31});", lambda found: _entity(found[0]))] * 2,
]
_BBCODE = "[", r"(?i)\[/?(?:b|i|u|s|url|img|quote|code|color|size|spoiler)(?:=[^\[\]]*+)?\]", ""
_REDDITOR = "u/", r"(?<![\w/])/?u/[\w-]{3,20}\b", ""
_STEPS: _Steps = [
    *_UNSEEN,
    ("<", f"(?i){_BREAKING_TAG}", " "),
    ("<", f"(?i){_INLINE_TAG}", ""),
    *_CHAT,
    (
        "](",
        r"!?\[([^\[\]]*+)\]\((?:\w+://|/|www\.)(?:[^\s()]|\([^\s()]*+\))*+(?: \"[^\"]*+\")?\)",
        r"\1",
    ),
    _BBCODE,
    ("/", LINK.pattern, lambda found: _after_address(found[0])),
    ("www.", LINK.pattern, lambda found: _after_address(found[0])),
    ("**", r"(?<![\w*])(\*{2,3})(?=[^\s*])([^*]++)(?<=\S)\1(?![\w*])", r"\2"),
    ("~~", r"(?<!~)~~(?=\w)([^~]++)(?<=\S)~~(?!~)", r"\1"),
    ("`", r"```(?:\w*+\n)?|(?<![\w`])`([^`\n]++)`(?![\w`])", r"\1"),
    ("\\", r"(?<=\w)\\(?=_\w)", ""),
    _REDDITOR,
]
_WEB = r"""((?:https?://|www\.)[^\s<>|"]++)"""
_ANCHOR = rf"""<a\s[^<>]*?\bhref=["']?{_WEB}[^<>]*+>((?:(?!<a\s).){{0,2000}}?)</a>"""
_URL_TAG = r"(?i)\[url=(https?://[^\s\[\]]++)\]([^\[\]]*+)\[/url\]"
_WHOLE_STEPS: _Steps = [
    *_UNSEEN,
    ("<", f"(?is){_ANCHOR}", lambda found: _linked(found[1].removesuffix("'"), found[2])),
    ("<", rf"<{_WEB}(?:\|([^<>]*+))?>", lambda found: _linked(found[1], found[2] or "")),
    ("[", _URL_TAG, lambda found: _linked(found[1], found[2])),
    ("<", f"(?i){_INLINE_TAG}", ""),
    ("<", rf"(?i)(?<!\s)\s*+(?:{_BREAKING_TAG}\s*+)++", lambda found: _break(found[0].lower())),
    *_CHAT,
    _BBCODE,
    _REDDITOR,
]
_COMPILED, _WHOLE_COMPILED = (
    [(mark, re.compile(source), into) for mark, source, into in steps]
    for steps in (_STEPS, _WHOLE_STEPS)
)
_ANY_MARK = re.compile(r"[<&\[/*~`\\@＠]|www\.")
_MENTION = (
    rf"({ADDRESS})|(?<![{SPACED}.+@\-])[@＠](?:"
    r"\u2068[^\u2069]{0,100}+\u2069"  # WhatsApp's, of a contact
    rf"|\+?\d{{5,}}+(?!{SPACED})"  # but not the "at" of `@5pm`
    rf"|(?!\d){SPACED}[{SPACED}\-]*+(?:[.@][{SPACED}\-]++)*+"
    rf"|{RUNS_ON}[\w\-]{{0,19}}+(?:[：，、]|(?![\w\-]))"
    r")(?:[:,](?=\s))?"
)


def _entity(written: str) -> str:
    """`html.unescape` would also take the `&not` of `&nothing;`."""
    known = written[1] == "#" or written[1:] in html.entities.html5
    return html.unescape(written) if known else written


def _after_address(address: str) -> str:
    """The sentence's own punctuation, which the pattern cannot tell from the link's."""
    return address[len(address.rstrip(".:;!?")) :]


def _linked(address: str, label: str) -> str:
    words = re.sub(f"(?i){_BREAKING_TAG}|{_INLINE_TAG}", "", label).strip()
    plain = words.rstrip("/") in ("", (bare := address.rstrip("/")), bare.partition("://")[2])
    return address if plain else f"{label} ({address})"


def _break(tags: str) -> str:
    """What a run of tags shows as."""
    if "<li" in tags:
        return "\n- "
    paragraph = re.search(r"</?(?:p|[uo]l|table|blockquote|pre|hr|h\d)\b", tags)
    lines = tags.count("<br") + bool(re.search(r"</?(?:div|li|tr)\b", tags))
    return "\n" * (2 if paragraph else lines) or " "


def as_text(text: str) -> str:
    """For the whole form: as `strip_markup`, but lines, links and Markdown stay."""
    for mark, compiled, into in _WHOLE_COMPILED:
        if mark in text:
            text = compiled.sub(into, text)
    if "@" in text or "＠" in text:
        mention = pattern(rf"((?:https?://|www\.)[!-~]++)|(?:{_MENTION}) ?")
        text = mention.sub(lambda found: found[0] if found[1] or found[2] else "", text)
    return text


def strip_markup(text: str) -> str:
    if _ANY_MARK.search(text):
        for mark, compiled, into in _COMPILED:
            if mark in text:
                text = compiled.sub(into, text)
        if "@" in text or "＠" in text:  # an e-mail address is left whole, for its mask
            text = pattern(_MENTION).sub(r"\1", text)
    return text
