"""Settings of reading, cleaning and Spark."""

import re
from dataclasses import dataclass

from ml.runtime import UserError
from ml.settings import Section, setting

SPARK_FILES = ".spark"  # beside its log: the folder of its temporary files
COMMONPLACE = 10  # dialogues: what more of them say is nobody's own
NO_COLUMN = "none"  # for the dialogue, the time or the label


@dataclass(frozen=True)
class ReadOptions:
    """How to read one file. What is left empty is worked out from its content."""

    format: str | None = None
    encoding: str | None = None
    context_column: str | None = None
    response_column: str | None = None
    dialogue_column: str | None = None
    text_column: str | None = None
    speaker_column: str | None = None
    time_column: str | None = None
    role: str | None = None  # whose replies alone are kept
    label_column: str | None = None


@dataclass(frozen=True)
class CorpusSettings(Section):
    max_words: int = setting(30, "pairs with a longer side are dropped", 1, 200)
    validation: float = setting(0.02, "share of pairs held out for validation", 1e-9, 0.4)
    test: float = setting(0.04, "share of pairs held out for testing", 1e-9, 0.4)
    min_held_out: int = setting(
        100, "a smaller share grows towards this many pairs, up to a tenth of the corpus", 0
    )


@dataclass(frozen=True)
class CleaningSettings(Section):
    mask: bool = setting(True, "mask e-mail and IP addresses, phone and card numbers, and keys")
    strip_markup: bool = setting(True, "take out HTML, Markdown, links and @mentions")
    blocklist: str = setting(
        "", "a file of words and phrases, one a line; else the home's blocklist.txt, if it has one"
    )


@dataclass(frozen=True)
class SparkSettings(Section):
    master: str = setting("local[*]", "where cleaning and mining run")
    memory: str = setting("2g", "the driver's Java heap")

    def __post_init__(self) -> None:
        size = re.fullmatch(r"(\d+)([mg])", self.memory.lower())
        if not size or int(size[1]) * (1024 if size[2] == "g" else 1) < 512:
            raise UserError(
                f'spark.memory is {self.memory!r}; give at least "512m", or as in "4g".'
            )


PRESETS = {"paper": {"corpus": {"validation": 0.0005, "test": 0.0005, "min_held_out": 10_000}}}
