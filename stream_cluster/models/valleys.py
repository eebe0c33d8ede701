"""The test that tells two regimes from two halves of one: do readings thin out between them?"""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.jit import helper, kernel

_BINS = 16
_SHALLOWEST_VALLEY = 0.8
_LEAST_SUPPORT = 2.0
_PRIOR_ROWS = 4.0
# Once for the fit of the means, and once more because the cut was chosen on the same rows.
_OPTIMISM = 2.0


@helper
def _standardise(rows: Floats, members: Ints, split: int, residuals: Floats, gaps: Floats) -> int:
    """Each row's distance from its own side's mean, and the gap between the means, in pooled sigmas."""
    shared = 0
    for j in range(len(gaps)):
        count_a, count_b, mean_a, mean_b = 0, 0, 0.0, 0.0
        for i in range(len(members)):
            value = residuals[i, j] = rows[members[i], j]
            if not math.isnan(value):
                if i < split:
                    count_a, mean_a = count_a + 1, mean_a + value
                else:
                    count_b, mean_b = count_b + 1, mean_b + value
        mean_a, mean_b, squares = mean_a / count_a, mean_b / count_b, 0.0
        for i in range(len(members)):
            residuals[i, j] -= mean_a if i < split else mean_b
            squares += 0.0 if math.isnan(residuals[i, j]) else residuals[i, j] ** 2
        shared += count_a > 0 and count_b > 0
        sigma = math.sqrt(squares / (count_a + count_b)) + 1e-6 * abs(mean_b - mean_a) + 1e-300
        gaps[j] = (mean_b - mean_a) / sigma if count_a and count_b else 0.0
        for i in range(len(members)):
            residuals[i, j] /= sigma
    return shared


@helper
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += 0.0 if math.isnan(a[j]) else a[j] * b[j]
    return total


@helper
def _discriminant(residuals: Floats, gaps: Floats, ridge: float, work: Floats) -> None:
    """Fisher's direction, into work[0], by a few conjugate-gradient steps: more would fit noise."""
    direction, rest, step, product = work[0], work[1], work[2], work[3]
    for j in range(len(gaps)):
        rest[j], step[j] = gaps[j], gaps[j]
    for _ in range(min(len(gaps), 3)):
        before = _dot(rest, rest)
        if before < 1e-12:
            return
        for j in range(len(gaps)):
            product[j] = ridge * step[j]
        for i in range(len(residuals)):
            level = _dot(residuals[i], step) / len(residuals)
            for j in range(len(gaps)):
                product[j] += 0.0 if math.isnan(residuals[i, j]) else level * residuals[i, j]
        length = before / _dot(step, product)
        for j in range(len(gaps)):
            direction[j] += length * step[j]
            rest[j] -= length * product[j]
        turn = _dot(rest, rest) / before
        for j in range(len(gaps)):
            step[j] = rest[j] + turn * step[j]


@helper
def _project(
    residuals: Floats, split: int, gaps: Floats, direction: Floats, ridge: float, out: Floats
) -> None:
    """Each row's place between the means, at 0 and 1. NaN if it lacks the fields that tell them apart."""
    whole = _dot(gaps, direction)
    for i in range(len(residuals)):
        span = 0.0
        for j in range(len(gaps)):
            span += 0.0 if math.isnan(residuals[i, j]) else gaps[j] * direction[j]
        # A row drags its own mean away from the other. Undo that, or many fields would fake a valley.
        drag = _dot(residuals[i], residuals[i]) * _OPTIMISM / (1 + ridge)
        drag /= split if i < split else split - len(residuals)
        place = (i >= split) + (_dot(residuals[i], direction) + drag) / span
        out[i] = place if span > 0.7 * whole else math.nan


@helper
def _summary(places: Floats, usual: float) -> tuple[float, float, float, float]:
    """The mean, the sigma, the count within one sigma, and the sum of squared steps from row to row."""
    count, mean, variance, near, steps, last = 0, 0.0, 0.0, 0.0, 0.0, math.nan
    for place in places:
        if not math.isnan(place):
            count, mean = count + 1, mean + place
            steps, last = steps + (0.0 if math.isnan(last) else (place - last) ** 2), place
    mean /= count
    for place in places:
        variance += 0.0 if math.isnan(place) else (place - mean) ** 2 / count
    # A few rows can bunch up by chance, so their sigma leans towards the usual one.
    sigma = max(math.sqrt((count * variance + _PRIOR_ROWS * usual**2) / (count + _PRIOR_ROWS)), 0.02)
    for place in places:
        near += abs(place - mean) <= sigma
    return mean, sigma, near, steps / (2 * variance * count + 1e-300)


@helper
def _deviance(peak: float, peak_width: float, valley: float, valley_width: float) -> float:
    """Twice the log likelihood ratio for the valley's density being below the peak's."""
    expected = (peak + valley) * valley_width / (peak_width + valley_width)
    if valley >= expected:
        return 0.0
    dip = valley * math.log(valley / expected) if valley > 0 else 0.0
    return 2 * (peak * math.log(peak / (peak + valley - expected)) + dip)


@helper
def _rests_on_one_word(gaps: Floats, columns: Records, chance: float) -> bool:
    """Any nominal field parts the readings perfectly. That counts only if other fields differ with it."""
    total, strongest, j = _dot(gaps, gaps), 0.0, 0
    while j < len(gaps):
        values = columns[j]["values"]
        strongest = max(strongest, _dot(gaps[j : j + values], gaps[j : j + values]))
        j += max(values, 1)
    return total - strongest - chance < _LEAST_SUPPORT < strongest


@kernel
def valley(rows: Floats, members: Ints, split: int, columns: Records) -> tuple[float, float]:
    """The evidence for a valley between members[:split] and members[split:], and their gap in sigmas.

    The evidence is on the scale of a chi-squared statistic. Each side's rows must be in time order.
    """
    count, width = len(members), len(columns)
    residuals, work, places = np.empty((count, width)), np.zeros((5, width)), np.empty(count)
    gaps, ridge = work[4], 0.01 + 2 * width / count
    if _standardise(rows, members, split, residuals, gaps) == 0:
        return math.inf, math.inf
    if _rests_on_one_word(gaps, columns, width * count / (split * (count - split))):
        return 0.0, 0.0
    _discriminant(residuals, gaps, ridge, work)
    _project(residuals, split, gaps, work[0], ridge, places)
    usual = min(1 / math.sqrt(_dot(gaps, work[0])), 0.25)
    mean_a, sigma_a, peak_a, roughness_a = _summary(places[:split], usual)
    mean_b, sigma_b, peak_b, roughness_b = _summary(places[split:], usual)
    if not mean_b > mean_a:
        return 0.0, 0.0
    bin_width, bins, evidence = (mean_b - mean_a) / _BINS, np.zeros(_BINS), 0.0
    for place in places:
        if mean_a <= place < mean_b:
            bins[min(int((place - mean_a) / bin_width), _BINS - 1)] += 1
    for low in range(1, _BINS - 1):
        inside = 0.0
        for high in range(low, _BINS - 1):
            inside += bins[high]
            span = (high + 1 - low) * bin_width * _SHALLOWEST_VALLEY
            against_a = _deviance(peak_a, 2 * sigma_a, inside, span)
            evidence = max(evidence, min(against_a, _deviance(peak_b, 2 * sigma_b, inside, span)))
    # A signal that wanders slowly repeats itself: its readings are fewer witnesses than they seem.
    roughness = min(1.15 * (roughness_a * split + roughness_b * (count - split)) / count, 1.0)
    return evidence * roughness, 2 * (mean_b - mean_a) / (sigma_a + sigma_b)
