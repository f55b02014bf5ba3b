"""The research corpora's formats, which have no header."""

from collections.abc import Iterator
from itertools import zip_longest

from ml.runtime import UserError
from spark_jobs.file_names import holds_responses
from spark_jobs.readers import delimited
from spark_jobs.readers.records import END_OF_MESSAGE, END_OF_TURN
from spark_jobs.readers.shapes import Dialogue, Item, Row, Turn, unsegmented
from spark_jobs.readers.source import Source
from spark_jobs.readers.tables import trimmed


def _turns(line: str) -> list[str]:
    turns = (turn.replace(END_OF_TURN, "").strip() for turn in line.split(END_OF_MESSAGE))
    return [turn for turn in turns if turn]


def read_eou(source: Source) -> Iterator[Item]:
    """DailyDialog's: a dialogue a line."""
    closed = False  # whether the file's dialogues end with the mark
    for number, line in enumerate(source.lines(), 1):
        text = line.rstrip(" \t\n")
        if text.startswith('"') and text.endswith(f'{END_OF_MESSAGE}"'):  # by a spreadsheet
            text = text[1:-1].replace('""', '"')
        if closed and text and not line.endswith("\n") and not text.endswith(END_OF_MESSAGE):
            raise source.cut_short()
        if END_OF_MESSAGE in text:
            closed = text.endswith(END_OF_MESSAGE)
            yield Dialogue(number, None, [Turn(unsegmented(turn)) for turn in _turns(text)])
        elif text:
            yield Row(number)


def read_douban(source: Source) -> Iterator[Item]:
    """A label, then turns. A row labelled 0 is another row with a false last turn."""
    for number, row in delimited.rows(source, 0, "\t", delimited.uses_quotes(source, 1, 3)):
        label, *turns = trimmed(row) or ["0"]
        if label.strip() == "1" and len(turns) > 1:
            yield Dialogue(number, None, [Turn(unsegmented(turn)) for turn in turns])
        elif label.strip() != "0":
            yield Row(number)


def read_parallel(source: Source) -> Iterator[Item]:
    """Two line-aligned files. Their pairs count as those of the file of contexts."""
    if not source.partner:
        raise UserError(
            f"{source.path} has no second file. Name the two alike, as a.src and a.tgt, or give "
            "the contexts and then the responses, with `--format parallel`."
        )
    if holds_responses(source.path, source.partner):
        return
    responses = Source(source.partner, source.options)
    for number, sides in enumerate(zip_longest(source.lines(), responses.lines()), 1):
        if not any(side and side.strip() for side in sides):
            continue
        if None in sides:
            short, other = (source, responses) if sides[0] is None else (responses, source)
            raise UserError(
                f"{short.path} has no line {number:,}, and {other.path} has. The two must have "
                "a line for each pair; one may be cut short."
            )
        context = "".join(_turns(sides[0])[-1:])
        yield Row(number, None, unsegmented(context), unsegmented(" ".join(_turns(sides[1]))))
