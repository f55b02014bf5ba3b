"""Messages' times, as numbers that put them in order."""

import re
import warnings
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)[./-](\d\d?)[./-]\d{2,4}")
_ANY_DAY = datetime(2000, 1, 1)


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@lru_cache(maxsize=1024)
def moments(written: str) -> tuple[float | None, float | None]:
    """Read with the month first, and with the day first. None where it cannot be read so."""
    if re.fullmatch(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", written):
        return (float(written),) * 2
    try:
        return (_seconds(datetime.fromisoformat(written)),) * 2
    except ValueError, OverflowError:
        parts = _DAY_AND_MONTH.search(written)
    if not parts:
        return (_parsed(written, dayfirst=False),) * 2
    return (
        _parsed(written, dayfirst=False) if int(parts[1]) <= 12 else None,
        _parsed(written, dayfirst=True) if int(parts[2]) <= 12 else None,
    )


def _parsed(written: str, dayfirst: bool) -> float | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a time zone's name that it lacks
            return _seconds(parser.parse(written[:100], default=_ANY_DAY, dayfirst=dayfirst))
    except ValueError, ArithmeticError:
        return None
