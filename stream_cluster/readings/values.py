"""What a value means as a number or as a word, whichever way the sensor spelled it."""

import math
from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from stream_cluster.arrays import Floats

Value = float | str | bool | None
Column = Floats | list[Value]
"""One field of consecutive readings. An array is a quick form of a list of floats, with NaN for None."""

MAX_WORD_LENGTH = 128
_MISSING = frozenset(
    [
        "",
        "-",
        "--",
        "?",
        "n/a",
        "#n/a",
        "na",
        "nan",
        "null",
        "unavailable",
        "inf",
        "-inf",
        "infinity",
        "-infinity",
    ]
)


def as_list(column: Column) -> list[Value]:
    if isinstance(column, list):
        return column
    return [None if math.isnan(number) else number for number in column.tolist()]


def first_value(values: Iterable[Any]) -> Value:
    for value in values:
        if type(value) in (str, int, float):
            found: Value = value
            return found
    return None


def is_missing(value: Value) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _MISSING)


def to_number(value: Value) -> float:
    """Return NaN for anything but a finite number."""
    try:
        number = math.nan if value is None else float(value)
    except (ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def to_numbers(column: Column, unit: str) -> Floats:
    if not isinstance(column, list):
        return column
    if unit:
        column = [value.rstrip().removesuffix(unit) if isinstance(value, str) else value for value in column]
    try:
        numbers = np.array(column, np.float64)
    except (ValueError, OverflowError):
        return np.fromiter(map(to_number, column), np.float64, len(column))
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def to_word(value: Value) -> str | None:
    """Spell a value as text, so that 7, 7.0 and "7" agree."""
    if is_missing(value):
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    return str(value).strip()[:MAX_WORD_LENGTH]


def to_words(values: list[Value]) -> list[str | None]:
    distinct: list[Any] = list(set(values))
    if set(map(type, distinct)) == {str} and _are_words(distinct):
        return cast(list[str | None], values)
    types = set(map(type, values))
    if len(types & {bool, int, float}) > 1:  # A set takes True, 1 and 1.0 for one value.
        return list(map(to_word, values))
    return list(map({value: to_word(value) for value in distinct}.__getitem__, values))


def _are_words(texts: list[str]) -> bool:
    """Whether `to_word` would leave them all as they are."""
    return (
        list(map(str.strip, texts)) == texts
        and max(map(len, texts)) <= MAX_WORD_LENGTH
        and _MISSING.isdisjoint(map(str.lower, texts))
    )


def to_categories(column: Column) -> list[str | None]:
    """Return the values of a nominal feature, in which letter case means nothing."""
    words = to_words(as_list(column))
    return list(map({word: word and word.lower() for word in set(words)}.__getitem__, words))
