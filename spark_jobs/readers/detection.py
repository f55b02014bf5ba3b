"""A file's format. Its content decides, not its name."""

import re

from ml.errors import UserError
from spark_jobs.readers import delimited
from spark_jobs.readers.json_lines import decoded
from spark_jobs.readers.plain_text import END_OF_TURN
from spark_jobs.readers.records import Records
from spark_jobs.readers.source import LongLine, Source
from spark_jobs.settings import Format

_MAGIC: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_JSON = re.compile(r'\ufeff?\s*(\{\s*(["}]|$)|\[\s*([\[{"\]]|$))')
_LINES = 20


def detect(source: Source) -> Format:
    with source.bytes() as file:
        magic = file.read(4)
    if magic in _MAGIC:
        return _MAGIC[magic]
    if magic == b"\xd0\xcf\x11\xe0":
        raise UserError(f"{source.path} is an old or locked workbook. Save it as xlsx or CSV.")
    try:
        lines = source.first_lines(_LINES)
    except LongLine:
        with source.text() as file:
            if _JSON.match(start := file.read(100_000)) and "\n" not in start.strip():
                return "json"
        raise
    if not lines:
        raise UserError(f"{source.path} is empty. Give a file of pairs, dialogues or messages.")
    if found := _json([line for line in lines if not line.startswith(("#", "//", "```"))], source):
        return found
    if table := delimited.find_table(source):
        return "tsv" if table[1] == "\t" else "csv"
    if source.partner:
        return "parallel"
    if 2 * sum(END_OF_TURN in line for line in lines) >= len(lines):
        return "eou"
    if 2 * sum(bool(re.match(r'"?[01]"?\t.*\t', line)) for line in lines) >= len(lines):
        return "douban"
    raise delimited.no_header(source)


def _json(lines: list[str], source: Source) -> Format | None:
    values = [
        decoded(line, number, source) if _JSON.match(line) else None
        for number, line in enumerate(lines, 1)
    ]
    records = [value for value in values if value is not None]
    if len(lines) == len(records) == 1:  # one record, or a document on one line
        (value,) = records
        if isinstance(value, dict):
            return "jsonl" if Records(source).layout(tuple(value)) else "json"
        return "jsonl" if all(isinstance(each, str) for each in value) else "json"
    if records and 2 * len(records) >= len(lines):
        return "jsonl"
    if lines and _JSON.match(lines[0]):
        return "json" if values[0] is None else "jsonl"
    return None
