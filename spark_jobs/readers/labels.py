"""A column of labels, which may say whether each reply is a true one, or may be a class."""

from ml.runtime import UserError
from spark_jobs.readers.marks import truth
from spark_jobs.readers.source import Source

_FALSE = ("-1", "-1.0", "bad", "rejected", "wrong", "incorrect", "undesirable")
_TRUE = ("+1", "good", "chosen", "accepted", "right", "correct", "desirable")
_EITHER = "negative"  # a false reply, or a mood


class Labels:
    def __init__(self, source: Source) -> None:
        self.source, self.false, self.other = source, "", ""

    def is_false(self, written: str, line: int) -> bool:
        plain = written.strip().casefold()
        false = truth(plain) is False or plain in (*_FALSE, _EITHER)
        if false:
            self.false = written
        if plain == _EITHER or (plain and not (false or truth(plain) or plain in _TRUE)):
            self.other = written
        if self.false and self.other and not self.source.options.label_column:
            seen = " and ".join(repr(each[:40]) for each in dict.fromkeys((self.false, self.other)))
            raise UserError(
                f"{self.source.path}, line {line}: with {seen}, the labels could be classes, or "
                f"could mark false replies. To leave out those labelled {self.false[:40]!r}, give "
                "`--label-column label`; to keep every row, `--label-column none`."
            )
        return false
