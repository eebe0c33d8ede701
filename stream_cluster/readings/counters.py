"""Tells counters and numeric ids from measurements by how their values move."""

import math
from collections import Counter

import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.readings.evidence import Movement

_LEAST_STEPS = 8
_RISES_PER_SENSOR = 4


def reason_to_call_counter(numbers: Floats, whole: bool, named_total: bool, movement: Movement) -> str | None:
    rises, falls, resets = movement.rises, movement.falls, movement.resets
    if whole and len(numbers) > _LEAST_STEPS:
        [(step, times)] = Counter(np.diff(numbers).tolist()).most_common(1)
        if step > 0 and times >= 0.9 * (len(numbers) - 1):
            return "a counter: whole numbers that rise by a fixed step"
    if not rises or numbers.min() < 0 or resets + movement.unseen_falls > rises // 5:
        return None
    before, steps = np.array(movement.steps).T
    # A few falls are readings out of order, but only among steps too even for noise.
    if falls > (rises // 10 if whole and np.mean(steps == np.median(steps)) > 0.7 else rises // 200):
        return None
    if named_total and rises >= 3:
        return "a counter: named like a total, and it rises for each sensor"
    if whole and rises >= 3 and not falls and (steps == 1).all():
        return "a counter: it rises by one at a time for each sensor"
    if rises < max(_LEAST_STEPS, _RISES_PER_SENSOR * len(movement.latest)):
        return None
    if whole or resets or _are_increments(before, steps):
        return "a counter: it only rises for each sensor, or starts again"
    return None


def _are_increments(before: Floats, steps: Floats) -> bool:
    """A smooth drift has even steps, and in a noisy one a long step tends to follow a short one."""
    if len(steps) < 3 * _LEAST_STEPS or len(np.unique(steps.round(9))) <= _LEAST_STEPS:
        return False
    if np.median(np.abs(steps - before) / steps) < 0.15:
        return False
    ranks = [np.argsort(np.argsort(each)).astype(np.float64) for each in (before, steps)]
    return bool(np.corrcoef(ranks[0], ranks[1])[0, 1] > -0.25)


def is_fixed_for_each_sensor(movement: Movement) -> bool:
    """True of a device's number or site, and of a count that is too slow to be seen rising."""
    return (
        movement.steady >= max(_LEAST_STEPS, 4 * movement.rises)
        and not movement.falls + movement.resets + movement.unseen_falls
        and all(step == 1 for _, step in movement.steps)
        and len({value for value, _ in movement.latest.values()}) > 1
    )


def may_be_ids(numbers: Floats) -> bool:
    """Ids are consecutive or scattered. A measurement's values bunch, and a setting's are round."""
    distinct = np.unique(numbers)
    if len(distinct) < (3 if distinct[0] >= 100 else 5) or distinct[0] < 0 or not (distinct % 5).any():
        return False
    gaps = np.diff(distinct)
    spread_evenly = len(distinct) >= 0.7 * (distinct[-1] - distinct[0] + 1) or np.median(gaps) > 2
    return bool(spread_evenly and np.mean(np.diff(numbers) == 0) < 2 / len(distinct))


def take_turns(numbers: Floats) -> bool:
    period = len(np.unique(numbers))
    return len(numbers) >= period + _LEAST_STEPS and bool(
        np.mean(numbers[period:] == numbers[:-period]) > 0.9
    )


def are_drawn_evenly(numbers: Floats) -> bool:
    """A chi-squared test, with a margin of three standard deviations."""
    _, counts = np.unique(numbers, return_counts=True)
    expected, freedom = counts.mean(), len(counts) - 1
    misfit = ((counts - expected) ** 2).sum() / expected
    return bool(expected >= 6 and misfit < freedom + 3 * math.sqrt(2 * freedom))
