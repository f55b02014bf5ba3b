"""What a crawl leaves in text that nobody said: HTML, Markdown, BBCode, links and @mentions."""

import html
import html.entities
import re
from typing import Any

from ml.text.tokens import pattern
from spark_jobs.cleaning.masks import ADDRESS, RUNS_ON, SPACED

# Known names only, because people write `sudo <command>` and `<3`.
_BREAKING = (
    "br|p|div|li|ul|ol|tr|td|th|table|tbody|thead|blockquote|pre|hr|img|h[1-6]|html|body|meta"
)
_INLINE = "a|b|i|u|s|em|strong|span|font|code|tt|sub|sup|small|del|strike|center|o:p"
_ATTRIBUTES = r"""(?:\s++[\w:-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]++))*+\s*+/?"""
_ADDRESS = r"(?:https?://|ftp://|www\.(?=\w))(?:[!#-&(*+\--;=?-Z^-z~]|[,')](?=[\w/]))++"
_STEPS: list[tuple[str, str, Any]] = [  # what a text must hold, the pattern, and its replacement
    ("<", r"(?is)<!--.{0,5000}?-->|<(script|style|head|title)\b[^<>]*+>.{0,5000}?</\1>", " "),
    ("<!", r"(?i)<!doctype [^<>]*+>", " "),
    ("<", rf"(?i)</?(?:{_BREAKING}){_ATTRIBUTES}>", " "),
    ("<", rf"(?i)</?(?:{_INLINE}){_ATTRIBUTES}>", ""),
    ("<", r"<[@#][!&]?\w++(?:\|[^<>]*+)?>", ""),  # Slack's and Discord's mentions
    ("<!", r"<!(?:here|channel|everyone|subteam\^\w++)(?:\|[^<>]*+)?>", ""),
    ("<", r"<a?(:\w++:)\d++>", r"\1"),  # Discord's own emoji
    ("<", r"<(?:https?://|mailto:)[^\s<>|]++(?:\|([^<>]*+))?>", r"\1"),
    # Twice, since Reddit escapes what was escaped. A name with no semicolon is no entity: R&D.
    *[("&", r"&(?:#\d{1,7}|#[xX]\w{1,6}|\w{2,31});", lambda found: _entity(found[0]))] * 2,
    (
        "](",
        r"!?\[([^\[\]]*+)\]\((?:\w+://|/|www\.)(?:[^\s()]|\([^\s()]*+\))*+(?: \"[^\"]*+\")?\)",
        r"\1",
    ),
    ("[", r"(?i)\[/?(?:b|i|u|s|url|img|quote|code|color|size|spoiler)(?:=[^\[\]]*+)?\]", ""),
    ("/", _ADDRESS, lambda found: _after_address(found[0])),
    ("www.", _ADDRESS, lambda found: _after_address(found[0])),
    ("**", r"(?<![\w*])(\*{2,3})(?=[^\s*])([^*]++)(?<=\S)\1(?![\w*])", r"\2"),
    ("~~", r"(?<!~)~~(?=\w)([^~]++)(?<=\S)~~(?!~)", r"\1"),
    ("`", r"```(?:\w*+\n)?|(?<![\w`])`([^`\n]++)`(?![\w`])", r"\1"),
    ("\\", r"(?<=\w)\\(?=_\w)", ""),
    ("u/", r"(?<![\w/])/?u/[\w-]{3,20}\b", ""),
]
_COMPILED = [(mark, re.compile(source), into) for mark, source, into in _STEPS]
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


def strip_markup(text: str) -> str:
    if _ANY_MARK.search(text):
        for mark, compiled, into in _COMPILED:
            if mark in text:
                text = compiled.sub(into, text)
        if "@" in text or "＠" in text:  # an e-mail address is left whole, for its mask
            text = pattern(_MENTION).sub(r"\1", text)
    return text
