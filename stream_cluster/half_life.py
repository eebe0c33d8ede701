"""A half-life as users write it: a count of readings, or a duration such as "8h" or "1 h 30 min"."""

import math
import re
from datetime import timedelta

_UNITS = {
    604_800: ("w", "week", "weeks"),
    86_400: ("d", "day", "days"),
    3_600: ("h", "hr", "hrs", "hour", "hours"),
    60: ("min", "m", "mins", "minute", "minutes"),
    1: ("s", "sec", "secs", "second", "seconds"),
    0.001: ("ms",),
}
_SECONDS = {name: seconds for seconds, names in _UNITS.items() for name in names}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?) *([a-z]+) *")
_COUNT = re.compile(r"([0-9]{1,15})(?: *readings)?")
_LONGEST_TEXT = 64
_SHORTEST, _LONGEST = 0.001, 100 * 365 * 86_400


def parse_half_life(value: object) -> int | timedelta | None:
    """Return None for "auto", and raise ValueError for what is no half-life."""
    text = str(value).strip().lower()
    if text == "auto":
        return None
    if (count := _COUNT.fullmatch(text)) and int(count[1]):
        return int(count[1])
    if len(text) <= _LONGEST_TEXT and not _PART.sub("", text):
        parts = _PART.findall(text)
        seconds = sum(float(size) * _SECONDS.get(unit, math.nan) for size, unit in parts)
        if _SHORTEST <= seconds <= _LONGEST:
            return timedelta(seconds=seconds)
    raise ValueError("give a count of readings such as 5000, or a duration such as 8h, 30min or 2d")


def spell_half_life(half_life: int | timedelta) -> str:
    """Return text that `parse_half_life` reads as this half-life."""
    if isinstance(half_life, int):
        return str(half_life)
    seconds = half_life.total_seconds()
    unit = next((unit for unit in _UNITS if unit >= 1 and seconds % unit == 0), 1)
    return f"{seconds / unit:f}".rstrip("0").rstrip(".") + _UNITS[unit][0]
