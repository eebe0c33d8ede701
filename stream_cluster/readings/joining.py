"""Joins one-metric readings into the latest values of each sensor. One `Join` is one partition's state."""

import math
from collections import OrderedDict
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from stream_cluster.readings.values import Value

MAX_JOINED_METRICS = 256
"""For one sensor. Further metrics are used in their own readings only."""
MAX_JOINED_VALUES = 500_000
"""For one partition. Past it, the sensors that have been silent longest are forgotten."""

Change = tuple[str, float, dict[str, Value]]
"""A sensor, epoch seconds or NaN, and the metrics that it sent. Applying changes again rebuilds a join."""


class Joined(NamedTuple):
    values: dict[str, Value]
    whole: bool
    """Whether they can be taken for all that the sensor measures."""
    fresh: bool
    """Whether a round of the sensor's metrics has ended. Readings within a round mostly repeat each other."""


class _Latest(msgspec.Struct, array_like=True):
    values: dict[str, Value]
    times: dict[str, float]
    whole: bool
    this_round: set[str]
    round_size: int = 0
    """Of the last round that a repeat ended. With a slow sensor, `values` expire between rounds."""


class Join:
    def __init__(self, max_age: float) -> None:
        self._max_age = max_age
        self._sensors: OrderedDict[str, _Latest] = OrderedDict()
        self._size = 0
        self._usual_metrics = MAX_JOINED_METRICS

    def apply(self, change: Change) -> Joined:
        """Return the sensor's latest values."""
        sensor, time, metrics = change
        latest = self._sensors.get(sensor)
        if latest is None:
            latest = self._sensors[sensor] = _Latest({}, {}, whole=False, this_round=set())
        self._sensors.move_to_end(sensor)
        values, times = latest.values, latest.times
        self._size -= len(values)
        if not latest.whole and not values.keys().isdisjoint(metrics):
            # A metric has come round again, so the others have had their turn.
            self._usual_metrics, latest.whole = len(values), True
        oldest, period = time - self._max_age, time - times.get(next(iter(metrics)), math.nan)
        if times and min(times.values()) < oldest:
            for name in [name for name, seen in times.items() if seen < oldest]:
                del values[name], times[name]
        for name, value in metrics.items():
            if name in values or len(values) < MAX_JOINED_METRICS:
                values[name], times[name] = value, math.inf if math.isnan(time) else time
        latest.whole = latest.whole or len(metrics) > 1 or len(values) >= self._usual_metrics
        self._size += len(values)
        while self._size > MAX_JOINED_VALUES:
            self._size -= len(self._sensors.popitem(last=False)[1].values)
        repeated = not latest.this_round.isdisjoint(metrics)
        if repeated:
            latest.round_size, latest.this_round = len(latest.this_round), set()
        latest.this_round.update(metrics)
        complete = latest.whole and len(latest.this_round) >= max(len(values), latest.round_size)
        if complete or len(latest.this_round) > MAX_JOINED_METRICS:
            latest.this_round = _after_the_pause(times, period)
        return Joined(values | metrics, latest.whole, repeated or complete)

    def to_state(self) -> dict[str, Any]:
        return {"sensors": list(self._sensors.items()), "usual_metrics": self._usual_metrics}

    @classmethod
    def from_state(cls, max_age: float, state: dict[str, Any]) -> "Join":
        join = cls(max_age)
        join._sensors.update(msgspec.convert(state["sensors"], list[tuple[str, _Latest]]))
        join._size = sum(len(each.values) for each in join._sensors.values())
        join._usual_metrics = state["usual_metrics"]
        return join


def _after_the_pause(times: dict[str, float], period: float) -> set[str]:
    """The metrics that have begun the sensor's next round, if a lost message has put ours out of step."""
    for before, after in pairwise(sorted(times.values())):
        if after - before > 0.6 * period > 0:
            return {name for name, time in times.items() if time >= after}
    return set()
