"""The rules that give a field its role, from its name and a sample of its values."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from stream_cluster.readings import names
from stream_cluster.readings.times import looks_like_time, to_epoch_seconds
from stream_cluster.readings.values import Value, to_number

Kind = Literal["sensor", "time", "numeric", "nominal", "ignored"]

_DEVICE_TAG = re.compile(r"([^\W\d_]+[-_ #])+[a-zA-Z]?\d+")
_WITH_UNIT = re.compile(r"\s*[-+]?\d+(?:\.\d+)?\s*((?:[^\W\d_]|[°%])[^\s\d]{0,5}\d?[^\s\d]{0,3})\s*")
_LEAST_STEPS = 8


class Role(NamedTuple):
    kind: Kind
    reason: str
    unit: str = ""
    """Text that follows each number of a numeric field."""


def judge(name: str, values: list[Value], sensors: Sequence[str | None]) -> Role:
    """`values` are the field's first, none of them missing, and `sensors` are their senders."""
    numbers = [math.nan if isinstance(value, bool) else to_number(value) for value in values]
    is_time = np.isfinite(to_epoch_seconds(values)).mean() > 0.5
    if names.sensor_fields([name]):
        return Role("sensor", "named like a sensor id")
    if names.time_fields([name]):
        if is_time:
            return Role("time", "named like a time")
        return Role("ignored", "named like a time, but not a date in an unambiguous form such as ISO 8601")
    if name.lower() == "id" and len(set(values)) < len(values):
        return Role("sensor", "an id that repeats")
    if reason := names.reason_to_ignore(name):
        return Role("ignored", reason)
    if np.isfinite(numbers).mean() < 0.5:
        return Role("time", "its values are dates") if is_time else _judge_words(name, values)
    if is_time and np.mean(np.diff(numbers) >= 0) > 0.8:
        return Role("time", "its values are rising epoch times")
    if _counts(numbers, [None] * len(numbers)) or _counts(numbers, sensors):
        return Role("ignored", "a counter: whole numbers that rise by a fixed step")
    return Role("numeric", "its values are numbers")


def _judge_words(name: str, values: list[Value]) -> Role:
    words = list(map(str, values))
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, words)}
    if len(units) == 1 and (unit := units.pop()):
        return Role("numeric", f"its values are numbers in {unit!r}", unit)
    if np.mean([looks_like_time(word) for word in words]) > 0.5:
        return Role("ignored", "dates or times, but not in an unambiguous form such as ISO 8601")
    if np.mean([len(word.split()) for word in words]) >= 4 or np.mean(list(map(len, words))) > 40:
        return Role("ignored", "free text")
    if all(map(_DEVICE_TAG.fullmatch, words)) and not names.means_state(name):
        if len(set(words)) < len(words):
            return Role("sensor", "its values look like device tags")
        return Role("ignored", "its values look like identifiers")
    if len(set(words)) > 0.75 * len(words):
        return Role("ignored", "nearly every value is different")
    return Role("nominal", "a few values that repeat")


def _counts(numbers: list[float], sensors: Sequence[str | None]) -> bool:
    """A measurement that drifts upward has noise in its steps, and a counter has none."""
    series: dict[str | None, list[float]] = {}
    for sensor, number in zip(sensors, numbers, strict=True):
        series.setdefault(sensor, []).append(number)
    steps = Counter(after - before for own in series.values() for before, after in pairwise(own))
    if steps.total() < _LEAST_STEPS or not all(number.is_integer() for number in numbers):
        return False
    [(step, times)] = steps.most_common(1)
    return step > 0 and times >= 0.8 * steps.total()
