"""From exchanges to the slots of each reply, and the details of each message."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from ml.data.exchanges import FROM_FEEDBACK, Exchanges
from ml.details.finder import Finder, plain
from ml.details.lexicon import KNOWN, VERY_COMMON, Lexicon, Recognize, words_of
from ml.details.mining import GAP, Sentence, gapped, mine_values, values_in
from ml.details.naming import is_agents_name
from ml.details.patterns import PERSON, WORDS, Detail
from ml.details.standing import MANY, Customers, Mention, are_slots
from ml.parts import Spread
from ml.text.language import dictionary

_PHRASE = 3  # words before a detail


def lexicon_of(exchanges: Exchanges, language: str) -> Lexicon:
    sayers, words = Counter[str](), cache(words_of)
    for rows in exchanges.conversations:
        sayers.update({word for turn in exchanges.turns(rows)[0] for word in words(turn)})
    return Lexicon(dictionary(language, KNOWN), sayers)


def analyse(
    exchanges: Exchanges, lexicon: Lexicon, recognize: Recognize | None, spread: Spread = map
) -> tuple[list[list[Detail]], list[list[Detail]]]:
    """The slots of each response, and what to hide of each context."""
    replies, messages = ([*dict.fromkeys(t)] for t in (exchanges.responses, exchanges.contexts))
    lexicon.read(replies, messages, recognize)
    found = _find(replies, lexicon, lexicon.finder(), spread)
    hidden = _find(messages, lexicon, lexicon.finder(strict=True), spread)
    very_common = {word for word, zipf in lexicon.zipf.items() if zipf >= VERY_COMMON}
    parsed = {text: gapped(text, found[text]) for text in replies}
    echoes = [*_echoes(exchanges, very_common)]
    values = mine_values([parsed[text] for text in exchanges.responses], echoes)
    for text in replies:
        if mined := [*values_in(parsed[text], values)]:
            found[text] = sorted(found[text] + mined)
            parsed[text] = gapped(text, found[text])
    details = [found[text] for text in exchanges.responses]

    mentions: list[Mention] = []
    for number, rows in enumerate(exchanges.conversations):
        for row in rows:
            text, own = exchanges.responses[row], details[row]
            for detail, places in zip(own, _places(parsed[text]), strict=True):
                said = [word for word in words_of(detail.of(text)) if word not in very_common]
                is_echo = bool(said) and said[0] in echoes[row] and echoes[row] >= {*said[1:-1]}
                mentions.append(
                    Mention(plain(detail.of(text)), detail.kind, number, is_echo, places)
                )
    hidden_rows = [hidden[text] for text in exchanges.contexts]
    verdicts = iter(are_slots(mentions, _customers(exchanges, details, hidden_rows)))
    return [[each for each in own if next(verdicts)] for own in details], hidden_rows


def _find(
    texts: Sequence[str], lexicon: Lexicon, finder: Finder, spread: Spread
) -> dict[str, list[Detail]]:
    work = [(text, lexicon.entities(text)) for text in texts]
    return dict(zip(texts, spread(lambda each: finder(*each), work), strict=True))


def _echoes(exchanges: Exchanges, very_common: set[str]) -> Iterator[set[str]]:
    """For each response, its words that a context had already said."""
    words = cache(words_of)
    for rows in exchanges.conversations:
        said = set[str]()
        for row in rows:
            said.update(words(exchanges.contexts[row]))
            yield said.intersection(words(exchanges.responses[row])) - very_common


def _places(reply: Sequence[Sentence]) -> Iterator[tuple[int, ...]]:
    """Of each detail: hashes of its place in the reply, in its sentence, and in its phrase."""
    whole = hash(tuple(each.words for each in reply))
    for number, (words, _) in enumerate(reply):
        for at in (at for at, word in enumerate(words) if word == GAP):
            places = hash((whole, number, at)), hash((words, at))
            phrase = words[max(at - _PHRASE, 0) : at + 2]
            yield (*places, hash(phrase)) if len(phrase) - phrase.count(GAP) >= _PHRASE else places


def _customers(
    exchanges: Exchanges, details: Sequence[list[Detail]], hidden: Sequence[list[Detail]]
) -> Customers:
    """A conversation's marks are its speaker if it names one, or else its people's names."""
    staff = {
        word
        for text, own in zip(exchanges.responses, details, strict=True)
        for each in own
        if each.kind in WORDS and is_agents_name(text, each)
        for word in words_of(each.of(text))
    }
    askers, marks = exchanges.table["asker"].to_pylist(), []
    are_people = len({*askers} - {FROM_FEEDBACK}) > MANY  # and not "customer" and "agent"
    unheard = set[int]()
    for number, rows in enumerate(exchanges.conversations):
        if askers[rows.start] == FROM_FEEDBACK:
            unheard.add(number)
            marks.append(set[str]())
            continue
        own = {f"#{askers[rows.start]}"} if are_people and askers[rows.start] else set()
        for texts, found in (exchanges.contexts, hidden), (exchanges.responses, details):
            people = (each.of(texts[r]) for r in rows for each in found[r] if each.kind == PERSON)
            own |= {words[0] for words in map(words_of, people) if words} - staff
        marks.append(own)
    return Customers(marks, unheard)
