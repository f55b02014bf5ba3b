"""The start of a file, by which its format is known. Its content decides, not its name."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import islice

import ijson

from spark_jobs.readers import delimited
from spark_jobs.readers.columns import plain_name
from spark_jobs.readers.json_document import is_one_record
from spark_jobs.readers.json_lines import decoded
from spark_jobs.readers.source import LongLine, Source
from spark_jobs.readers.tables import Table

_JSON = re.compile(r'\ufeff?\s*(\{\s*(["}]|$)|\[\s*([\[{"\]]|$))')
_XML_ROOT = re.compile(r"\ufeff?\s*(?:<[?!][^<]*>\s*)*<([\w:-]+)[\s>/]")
_LINES, _BYTES, _CHARACTERS, _EVENTS = 20, 1024, 1_000_000, 20_000


class Probe:
    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def magic(self) -> bytes:
        with self.source.bytes() as file:
            return file.read(_BYTES)

    @cached_property
    def start(self) -> str:
        with self.source.text() as file:
            return file.read(_CHARACTERS)

    @cached_property
    def lines(self) -> list[str]:
        """Of those that are not blank. A document may be on one line, of any length."""
        try:
            return self.source.first_lines(_LINES)
        except LongLine:
            if (_JSON.match(self.start) or self.root) and "\n" not in self.start.strip():
                return [self.start[:_BYTES]]
            raise

    def most_lines(self, source: str) -> bool:
        return 2 * sum(bool(re.search(source, line)) for line in self.lines) >= len(self.lines) > 0

    @cached_property
    def root(self) -> str | None:
        """Its tag, in XML or HTML."""
        found = _XML_ROOT.match(self.start[:100_000])
        return found[1] if found else None

    @cached_property
    def _records(self) -> list[str]:
        return [line for line in self.lines if not line.startswith(("#", "//", "```"))]

    @cached_property
    def json(self) -> str | None:
        """ "json", "jsonl", or None for neither."""
        lines = self._records
        values = [
            decoded(line, number, self.source) if _JSON.match(line) else None
            for number, line in enumerate(lines, 1)
        ]
        records = [value for value in values if value is not None]
        if len(lines) == len(records) == 1:  # one record, or a document on one line
            (value,) = records
            texts = isinstance(value, list) and all(isinstance(each, str) for each in value)
            return "jsonl" if texts or is_one_record(value, self.source) else "json"
        if lines and _JSON.match(lines[0]) and values[0] is None and len(lines[0]) <= 2:
            return "json"
        if records and 2 * len(records) >= len(lines):
            return "jsonl"
        if lines and _JSON.match(lines[0]):
            return "json" if values[0] is None else "jsonl"
        return None

    @cached_property
    def _paths(self) -> set[str]:
        paths = set[str]()
        for text in self._records if self.json == "jsonl" else [self.start] if self.json else ():
            plain = re.sub(r"\bNaN\b", "null", text.replace("\ufeff", "")).encode()
            with suppress(ijson.JSONError, ValueError, ArithmeticError):  # where the start ends
                for path, _, _ in islice(ijson.parse(plain, buf_size=_BYTES), _EVENTS):
                    if path.count(".") > _LINES:
                        break
                    paths.add("." + ".".join(key for key in path.split(".") if key != "item"))
        return paths

    def has(self, *keys: str) -> bool:
        """Whether JSON has all these, each a dotted path through lists. A first dot is the top."""
        return all(
            key in self._paths
            if key[0] == "."
            else any(path.endswith(f".{key}") for path in self._paths)
            for key in keys
        )

    @cached_property
    def table(self) -> tuple[Table, str] | None:
        """With its separator."""
        return None if self.json else delimited.find_table(self.source)

    def has_columns(self, *names: str) -> bool:
        wanted = {*map(plain_name, names)}
        return not self.json and any(
            wanted <= {*map(plain_name, re.split(r"[,;|\t]", line[:_BYTES].replace('"', "")))}
            for line in self.lines
        )
