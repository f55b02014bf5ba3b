"""What each common question asks for, so that it is not put to a customer who has already said.

Agents do ask again at times, and a selector that imitates them does too. Nobody likes to be asked.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ml.details.lexicon import words_of
from ml.details.patterns import ADDRESS, AMOUNT, DATE, ID, PERSON, TIME
from ml.parts import Facts
from ml.plus.skeletons import Skeletons, key_of

_FILE = "questions.json"
_TELLING = (PERSON, DATE, TIME, AMOUNT, ID, ADDRESS)  # kinds. A number or a place may be anything
_FEWEST, _SHORT = 10, 6  # answers to one question; words in an answer that is little else
_USUAL, _MOST, _SELDOM = 0.04, 0.5, 0.35  # shares of its answers
_VOLUNTEERED = 10  # times as often in answers as in opening messages, at most
_QUESTION = re.compile(r"(?<![^.!?。！？\n])[^.!?。！？\n]++[?？]")
_READ = 100_000  # exchanges
Marks = set[int]  # of a customer's turns: hashes of their words, and of their details' kinds


def marks_of(words: Iterable[str], kinds: Iterable[str]) -> Marks:
    return {*map(key_of, [*words, *(f"<{kind}>" for kind in kinds if kind in _TELLING)])}


def learn_questions(skeletons: Skeletons, folder: Path) -> Facts:
    """Skeletons that end with the same question pool its answers, however they begin."""
    heard, unasked = defaultdict[str, list[tuple[Marks, Marks]]](list), Counter[int]()
    askers = defaultdict[str, set[int]](set)
    for skeleton, marks, before in _messages(skeletons):
        if skeleton is None:
            unasked.update(marks)
        elif asked := _QUESTION.findall(skeletons.get(skeleton).bare):
            heard[question := " ".join(words_of(asked[-1]))].append((marks, before))
            askers[question].add(int(skeletons.keys[skeleton]))
    wanted = {
        key: sorted(marks)
        for question, own in heard.items()
        if len(own) >= _FEWEST and (marks := _wanted(own, unasked))
        for key in sorted(askers[question])
    }
    (folder / _FILE).write_text(json.dumps(wanted))
    return {"questions": len(wanted)}


def load_questions(folder: Path) -> dict[int, Marks]:
    """By the key of a skeleton, the marks of its usual answers."""
    return {int(key): {*marks} for key, marks in json.loads((folder / _FILE).read_bytes()).items()}


def _wanted(heard: Sequence[tuple[Marks, Marks]], unasked: Counter[int]) -> Marks:
    """Not "yes", which nobody says unasked, nor the question's subject, which came before it."""
    answers, earlier = zip(*heard, strict=True)
    counts = Counter(mark for answer in answers for mark in answer)
    usual = {
        mark
        for mark, count in counts.items()
        if _USUAL * len(answers) <= count <= _VOLUNTEERED * unasked[mark]
        and _share(earlier, {mark}) < _share(answers, {mark}) / 2
    }
    return usual if _share(answers, usual) >= _MOST and _share(earlier, usual) < _SELDOM else set()


def _share(turns: Sequence[Marks], marks: Marks) -> float:
    return sum(not marks.isdisjoint(turn) for turn in turns) / len(turns)


def _messages(skeletons: Skeletons) -> Iterator[tuple[int | None, Marks, Marks]]:
    """Each opening message; and each short answer, with what it answers and what came before."""
    exchanges, hidden = skeletons.exchanges.first(_READ), skeletons.pairs["hidden"]
    for rows in exchanges.conversations:
        before = Marks()
        for row in takewhile(lambda row: not exchanges.in_chat[row], rows):
            said, kinds = words_of(exchanges.contexts[row]), hidden[row].as_py()
            marks = marks_of({*said} - skeletons.very_common, (each["kind"] for each in kinds))
            if row == rows.start:
                yield None, marks, before
            elif len(said) <= _SHORT:
                yield int(skeletons.of_rows[row - 1]), marks, before
            before = before | marks
