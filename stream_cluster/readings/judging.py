"""The rules that give a field its role, from its name and the evidence of its values."""

import math
import re
from collections import Counter
from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.readings import counters, names
from stream_cluster.readings.evidence import Evidence
from stream_cluster.readings.times import looks_like_time, to_epoch_seconds
from stream_cluster.readings.validity import is_error_code
from stream_cluster.readings.values import Value, to_categories, to_number

Kind = Literal["sensor", "time", "numeric", "nominal", "ignored"]
FEATURE_KINDS = ("numeric", "nominal")
ENOUGH_VALUES = 16
MAX_NOMINAL_VALUES = 64

_DEVICE_TAG = re.compile(r"([^\W\d_]+[-_ #])+[a-zA-Z]?\d+")
_OPAQUE = re.compile(r"(?=.*\d)[\da-f:-]{8,}|[a-z\d+/]{3,}==?")
_WITH_UNIT = re.compile(r"\s*[-+]?\d+(?:\.\d+)?\s*((?:[^\W\d_]|[°%])[^\s\d]{0,5}\d?[^\s\d]{0,3})\s*")
_VALUES_TO_TELL_IDS = 128


class Role(NamedTuple):
    kind: Kind
    reason: str
    unit: str = ""
    """Text that follows each number of a numeric field."""
    doubtful: bool = False
    """More readings will show whether it is a feature. It is left out if the models can do without it."""


NUMBERS = Role("numeric", "its values are numbers")


def judge_name(name: str, values: list[Value]) -> Role | None:
    """The role that follows from the name, if any. It is final."""
    if names.sensor_fields([name]):
        return Role("sensor", "named like a sensor id")
    if names.time_fields([name]):
        if _are_times(values):
            return Role("time", "named like a time")
        return Role("ignored", "named like a time, but not a date in an unambiguous form such as ISO 8601")
    reason = names.reason_to_ignore(name)
    if reason and name.lower() != "id" and not (name.lower() == "unit" and _are_tags(values)):
        return Role("ignored", reason)
    return None


def judge_values(name: str, evidence: Evidence, others: Collection[str]) -> Role:
    """`others` are the names of the stream's fields."""
    values = evidence.sample
    if name.lower() == "id":
        repeats = 2 * len(set(values)) <= len(values)
        return (
            Role("sensor", "an id that repeats") if repeats else Role("ignored", "named like an identifier")
        )
    numbers = np.array([math.nan if isinstance(value, bool) else to_number(value) for value in values])
    finite = numbers[np.isfinite(numbers)]
    if names.means_battery_health(name, others, in_millivolts=bool(len(finite) and finite.max() > 1000)):
        return Role("ignored", "the health of the sensor's own battery")
    if 2 * len(finite) < len(values):
        return _judge_words(name, evidence)
    return _judge_numbers(name, finite, evidence)


def unit_of(values: list[Value]) -> str:
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, set(map(str, values)))}
    return (units.pop() or "") if len(units) == 1 else ""


def _judge_numbers(name: str, numbers: Floats, evidence: Evidence) -> Role:
    numbers = numbers[[not is_error_code(number) for number in numbers.tolist()]]
    if not len(numbers):
        return Role("ignored", "nothing but well-known error codes so far")
    if names.means_quantity(name):
        return NUMBERS
    if len(numbers) >= 4 and _are_times(numbers.tolist()) and np.mean(np.diff(numbers) >= 0) > 0.8:
        return Role("time", "its values are rising epoch times")
    whole = bool((numbers % 1 == 0).all())
    movement = evidence.movement
    if reason := counters.reason_to_call_counter(numbers, whole, names.means_total(name), movement):
        return Role("ignored", reason)
    if not whole or names.means_state(name) or len(numbers) < ENOUGH_VALUES:
        return NUMBERS
    if counters.is_fixed_for_each_sensor(movement):
        return Role("ignored", "it tells the sensors apart, and hardly changes for any of them")
    if not evidence.has_sensor and counters.may_be_ids(numbers):
        if counters.take_turns(numbers):
            return Role("sensor", "whole numbers that take turns, as device ids do")
        if len(numbers) < _VALUES_TO_TELL_IDS:
            return Role("numeric", "whole numbers that may be device ids", doubtful=True)
        if counters.are_drawn_evenly(numbers):
            return Role("sensor", "whole numbers that come equally often, as device ids do")
    if not movement.falls and movement.resets <= movement.rises // 4 and 2 * len(set(numbers)) > len(numbers):
        return Role("numeric", "whole numbers not yet seen to fall, which may be a counter", doubtful=True)
    return NUMBERS


def _judge_words(name: str, evidence: Evidence) -> Role:
    values = evidence.sample
    if unit := unit_of(values):
        return Role("numeric", f"its values are numbers in {unit!r}", unit)
    counts = Counter(filter(None, to_categories(values)))

    def mostly(words: Collection[str]) -> bool:
        return 2 * sum(counts[word] for word in words) > len(values)

    if any(character.isdigit() for word in counts for character in word):
        if _are_times(values):
            return Role("time", "its values are dates")
        if 2 * sum(looks_like_time(str(value)) for value in values) > len(values):
            return Role("ignored", "dates or times, but not in an unambiguous form such as ISO 8601")
    if mostly([word for word in counts if len(word.split()) >= 4 or len(word) > 40]):
        return Role("ignored", "free text")
    is_state = names.means_state(name) or counts.keys() <= {"true", "false"}
    if not is_state and not evidence.learned_as and _are_tags(values):
        if len(counts) < len(values):
            return Role("sensor", "its values look like device tags")
        return Role("ignored", "its values look like identifiers")
    if not is_state and mostly(list(filter(_OPAQUE.fullmatch, counts))):
        return Role("ignored", "its values look like identifiers or raw bytes")
    if len(values) >= ENOUGH_VALUES and len(counts) > 0.6 * len(values):
        return Role("ignored", "most of its values are different")
    evidence.words = sorted({*evidence.words, *counts})[: MAX_NOMINAL_VALUES + 1]
    if len(evidence.words) > MAX_NOMINAL_VALUES:
        return Role("ignored", f"more than {MAX_NOMINAL_VALUES} different values")
    if not is_state and counters.is_fixed_for_each_sensor(evidence.movement):
        return Role("ignored", "it tells the sensors apart, and does not change for any of them")
    return Role("nominal", "a few values that repeat")


def _are_times(values: list[Value]) -> bool:
    return bool(np.isfinite(to_epoch_seconds(values)).mean() > 0.5)


def _are_tags(values: list[Value]) -> bool:
    return all(_DEVICE_TAG.fullmatch(str(value)) for value in set(values))
