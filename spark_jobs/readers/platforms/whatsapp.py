"""WhatsApp's exported text, from Android or iOS, in any locale. Its lines are in order."""

import re
from collections.abc import Iterator

from spark_jobs.readers.probe import Probe
from spark_jobs.readers.shapes import EVENT, Item, Message, Turn
from spark_jobs.readers.source import Source

_OWN = "\u200e"  # iOS puts it before each of WhatsApp's own words
_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\ufeff"
_BETWEEN = r"[^\d\[\]\n]"  # such as ", ", " klo ", " 下午" and " p. m."
_DATE = rf"\d{{1,4}}{_BETWEEN}{{1,3}}\d\d?{_BETWEEN}{{1,3}}\d{{1,4}}"
_TIME = r"\d\d?(?:[:.]| h )\d\d(?:(?:[:.]| min )\d\d)?"
_WHEN = (
    rf"(?:{_DATE}{_BETWEEN}{{1,16}}{_TIME}"
    rf"|{_BETWEEN}{{0,8}}{_TIME}{_BETWEEN}{{1,16}}{_DATE}){_BETWEEN}{{0,20}}?"
)
_STYLES = [
    re.compile(rf"[{_MARKS}]*{style}")
    for style in (rf"\[{_WHEN}\] ", rf"{_WHEN} [-–] ", rf"{_WHEN}: (?=[^:]+: )")
]
_SPEAKER = re.compile(r'([^:"“”„«»]{1,100}?)(?::\s|：|:$)')  # a changed subject may hold a colon
# Android's own words: <Media omitted>, an attached file's name, and <This message was edited>.
_PLACEHOLDER = re.compile(
    rf"^[{_MARKS}]*(?:<[^<>\d][^<>\n]*>$|[^\n]{{1,200}}\.\w{{2,5}} ?[(（][^()\n]{{1,40}}[)）]$"
    r"|[^\s:]{1,20}: https://(?:maps\.google|foursquare)\S*$)|\s<[^<>\n\d]* [^<>\n]*>\Z",
    re.MULTILINE,
)
_NOTHING_SAID = re.compile(
    r"(?i)(?:null|This message was deleted|You deleted this message|Missed (?:voice|video) call"
    r"|Waiting for this message|live location shared|POLL:\n.*|Diese Nachricht wurde gelöscht"
    r"|Du hast diese Nachricht gelöscht|Verpasster (?:Sprach|Video)anruf|Se eliminó este mensaje"
    r"|Este mensaje fue eliminado|Eliminaste este mensaje|(?:Video)?llamada (?:de voz )?perdida"
    r"|Ce message a été supprimé|Vous avez supprimé ce message|Appel (?:vocal|vidéo) manqué"
    r"|(?:Es[st]a )?mensagem (?:foi )?apagada|Você apagou es[st]a mensagem|Chamada de \w+ perdida"
    r"|Questo messaggio è stato eliminato|Hai eliminato questo messaggio"
    r"|Dit bericht is verwijderd|(?:U hebt|Je hebt) dit bericht verwijderd"
    r"|Данное сообщение удалено|Вы удалили данное сообщение|(?:Ta wiadomość została usunięta"
    r"|Usun(?:ąłeś|ęłaś|ięto) (?:tę )?wiadomość)|(?:Det här|Detta) meddelandet? (?:har raderats"
    r"|raderades)|Du raderade det(?: här|ta) meddelandet?|Denne (?:besked|meldingen) (?:blev|ble"
    r"|er) slettet|Tämä viesti (?:on poistettu|poistettiin)|Tato zpráva byla (?:odstraněna"
    r"|smazána)|Acest mesaj a fost șters|Це повідомлення (?:було )?видалено"
    r"|このメッセージ(?:は削除されました|を削除しました)|[此这這][条則]?(?:消息|信息"
    r"|訊息)已被?[删刪]除|삭제된 메시지입니다|(?:यह|आपने यह) (?:मैसेज|संदेश) (?:डिलीट|हटा"
    r"|मिटा) [^\n]{1,20}|הודעה זו נמחקה|Tin nhắn này đã bị x[oó][aá]|Bu mesaj silindi"
    r"|Bu mesajı sildiniz|Pesan ini (?:telah )?dihapus|Anda menghapus pesan ini"
    r"|تم حذف هذه الرسالة|(?:image|video|audio|sticker|GIF|document|Contact card) omitted)\.?",
    re.DOTALL,
)


def _style(probe: Probe) -> re.Pattern[str] | None:
    starts = (style for line in probe.lines[:5] for style in _STYLES if style.match(line))
    return None if probe.json else next(starts, None)


def recognises(probe: Probe) -> bool:
    """Other programs' logs have such times too, but not before a name and a colon."""
    if not (style := _style(probe)) or probe.table:
        return False
    starts = (style.match(line) for line in probe.start.splitlines())
    return any(_SPEAKER.match(start.string, start.end()) for start in starts if start)


def read(source: Source) -> Iterator[Item]:
    style = _style(Probe(source)) or _STYLES[0]
    start, lines, attached = 0, list[str](), False
    for number, line in enumerate(source.lines(), 1):
        if found := style.match(line.replace("\u00a0", " ").lstrip(" \t")):
            if start:
                yield _message(start, "".join(lines), attached)
            start, lines, attached = number, [found.string[found.end() :]], line.startswith(_OWN)
        elif start:
            lines.append(line)
    if start:
        yield _message(start, "".join(lines), attached)


def _message(line: int, written: str, attached: bool) -> Message:
    """`attached`: iOS has marked the line as one with a picture or a file."""
    first = written.partition("\n")[0]
    if not (named := _SPEAKER.match(first)):
        return Message(None, Turn(written, None, None, line, EVENT))
    speaker, said = named[1].strip(f"{_MARKS}~ \u202f\u00a0"), written[named.end() :].strip()
    said = re.sub(f"{_OWN}(?=[@+\u202a\u2068])", "", said)  # before a mention or a number
    if said.startswith(_OWN) and not attached and not _PLACEHOLDER.match(said):
        return Message(None, Turn(said, speaker, None, line, EVENT))
    if attached and _OWN in said:
        caption = said.partition(_OWN)[0]
        said = "" if re.search(r"\.\w{2,5}(?: •.*| ?)$", caption[-200:]) else caption
    said = _PLACEHOLDER.sub("", said.replace(f"{_OWN}<", "<")).strip()
    return Message(None, Turn("" if _NOTHING_SAID.fullmatch(said) else said, speaker, None, line))
