"""Event times: many spellings in, ISO 8601 UTC milliseconds out. A time with no zone is taken as UTC."""

import math
import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import repeat
from operator import itemgetter, sub
from typing import cast

import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.readings.values import Column, Value, to_number

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# From 1990 to 2100. The span is under a factor of 1,000, so a number's size tells its unit.
_EARLIEST, _LATEST = 631_152_000, 4_102_444_800
_UNITS_PER_SECOND = (1.0, 1e3, 1e6, 1e9)
_FRACTIONS = np.array([f".{milliseconds:03}Z" for milliseconds in range(1000)], object)
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?P<clock>.*)")
_DAY_FIRST = re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})(?P<clock>.*)")
_CLOCK = re.compile(r"[ T,]+(?P<hour>\d\d?)(?P<rest>:.*?) ?(?:UTC|GMT)?")
_TIME_LIKE = re.compile(
    r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{2,4}|\b\d\d?:\d\d\b|\b[A-Z][a-z]+ \d\d?, \d{4}"
)


def looks_like_time(text: str) -> bool:
    """Also true of what cannot be placed in time: a clock with no date, or the ambiguous 01/02/2027."""
    return _TIME_LIKE.search(text) is not None


def to_epoch_seconds(column: Column) -> Floats:
    """Return NaN where a value is no time."""
    if not isinstance(column, list):
        return _scale_to_seconds(column)
    try:
        texts = cast(list[str], column)
        moments = list(map(datetime.fromisoformat, texts))
        # With no zone and no dash, a number such as 1801011210123 would pass for a date.
        dashed = moments and not moments[0].tzinfo and set(map(itemgetter(4), texts)) == {"-"}
        epoch = _EPOCH.replace(tzinfo=None) if dashed else _EPOCH
        seconds = map(timedelta.total_seconds, map(sub, moments, repeat(epoch)))
        return np.fromiter(seconds, np.float64, len(column))
    except (TypeError, ValueError):
        return np.fromiter(map(_parse, column), np.float64, len(column))


def to_iso(seconds: Floats) -> list[str | None]:
    known = ~np.isnan(seconds)
    if not known.any():
        return [None] * len(seconds)
    # Rounding to microseconds first keeps .311 from becoming .310 through its binary form.
    milliseconds = (np.where(known, seconds, 0) * 1e6).round().astype(np.int64) // 1000
    # Many readings share their second, and spelling out a date is the slow part.
    wholes, which = np.unique(milliseconds // 1000, return_inverse=True)
    heads = np.datetime_as_string(wholes.view("M8[s]")).astype(object)
    texts: list[str | None] = (heads[which] + _FRACTIONS[milliseconds % 1000]).tolist()
    for row in np.flatnonzero(~known).tolist():
        texts[row] = None
    return texts


def _scale_to_seconds(numbers: Floats) -> Floats:
    seconds = np.full(len(numbers), np.nan)
    for units in _UNITS_PER_SECOND:
        np.divide(numbers, units, seconds, where=(numbers >= _EARLIEST * units) & (numbers < _LATEST * units))
    return seconds


def _parse(value: Value) -> float:
    number = to_number(value)
    if not math.isnan(number) or not isinstance(value, str):
        fitting = (units for units in _UNITS_PER_SECOND if _EARLIEST * units <= number < _LATEST * units)
        return number / next(fitting, math.nan)
    for parser in (datetime.fromisoformat, _parse_numeric_date, parsedate_to_datetime):
        try:
            moment = parser(value.strip())
        except (ValueError, OverflowError):
            continue
        return (moment - (_EPOCH if moment.tzinfo else _EPOCH.replace(tzinfo=None))).total_seconds()
    return math.nan


def _parse_numeric_date(text: str) -> datetime:
    date = _YEAR_FIRST.fullmatch(text) or _DAY_FIRST.fullmatch(text)
    if date is None:
        raise ValueError(text)
    clock = _CLOCK.fullmatch(date["clock"])
    time = f"T{clock['hour']:0>2}{clock['rest']}" if clock else date["clock"]
    return datetime.fromisoformat(f"{date['year']}-{date['month']:0>2}-{date['day']:0>2}{time}")
