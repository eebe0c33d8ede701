"""The test that tells two regimes from two halves of one: do readings thin out between them?"""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.jit import helper, kernel, summing_helper

_BINS = 16
_SHALLOWEST_VALLEY = 0.8
_LEAST_SUPPORT = 2.0
_PRIOR_ROWS = 4.0
_FEWEST_VALUES = 5.0
_ENOUGH_SPAN = 0.7
_LEAST_SPARSE_SIGMAS = 4.0
# Once for the fit of the means, and once more because the cut was chosen on the same rows.
_OPTIMISM = 2.0


@helper
def _standardise(
    rows: Floats, members: Ints, split: int, residuals: Floats, gaps: Floats, sums: Floats
) -> int:
    """Each row's distance from its own side's mean, and the gap between the means, in pooled sigmas.

    A missing value has no distance. Returns the number of columns that both sides have.
    """
    counts, means, squares, width, shared = sums[0:2], sums[2:4], sums[4], len(gaps), 0
    for i in range(len(members)):
        row, count, mean = rows[members[i]], counts[int(i >= split)], means[int(i >= split)]
        for j in range(width):
            count[j] += 0.0 if math.isnan(row[j]) else 1.0
            mean[j] += 0.0 if math.isnan(row[j]) else row[j]
    for j in range(width):
        means[0, j], means[1, j] = means[0, j] / counts[0, j], means[1, j] / counts[1, j]
    for i in range(len(members)):
        row, mean, residual = rows[members[i]], means[int(i >= split)], residuals[i]
        for j in range(width):
            residual[j] = 0.0 if math.isnan(row[j]) else row[j] - mean[j]
            squares[j] += residual[j] ** 2
    for j in range(width):
        gap = means[1, j] - means[0, j]
        sigma = math.sqrt(squares[j] / (counts[0, j] + counts[1, j])) + 1e-6 * abs(gap) + 1e-300
        shared += not math.isnan(gap)
        # In sparse readings, a mean of one or two values would set a small group apart by chance.
        thin = counts[0, j] < min(_FEWEST_VALUES, split / 2) or counts[1, j] < min(
            _FEWEST_VALUES, (len(members) - split) / 2
        )
        squares[j], gaps[j] = (0.0, 0.0) if thin else (1 / sigma, gap / sigma)
    for i in range(len(members)):
        for j in range(width):
            residuals[i, j] *= squares[j]
    return shared


@summing_helper
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@summing_helper
def _span(row: Floats, gaps: Floats, direction: Floats) -> float:
    """The distance between the means along the direction, in the fields that a row has."""
    total = 0.0
    for j in range(len(gaps)):
        total += 0.0 if math.isnan(row[j]) else gaps[j] * direction[j]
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
                product[j] += level * residuals[i, j]
        length = before / _dot(step, product)
        for j in range(len(gaps)):
            direction[j] += length * step[j]
            rest[j] -= length * product[j]
        turn = _dot(rest, rest) / before
        for j in range(len(gaps)):
            step[j] = rest[j] + turn * step[j]


@helper
def _project(residuals: Floats, split: int, direction: Floats, ridge: float, out: Floats) -> float:
    """Each row's place between the means, at 0 and 1. NaN if it lacks the fields that tell them apart.

    `out` comes holding each row's `_span`. Returns their mean.
    """
    usual = 0.0
    for span in out:
        usual += span / len(out)
    for i in range(len(residuals)):
        span = out[i]
        # A row drags its own mean away from the other. Undo that, or many fields would fake a valley.
        drag = _dot(residuals[i], residuals[i]) * _OPTIMISM / (1 + ridge)
        drag /= split if i < split else split - len(residuals)
        place = (i >= split) + (_dot(residuals[i], direction) + drag) / span
        out[i] = place if span > _ENOUGH_SPAN * usual else math.nan
    return usual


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
    residuals, work, places = np.empty((count, width)), np.zeros((10, width)), np.empty(count)
    gaps, ridge = work[4], 0.01 + 2 * width / count
    if _standardise(rows, members, split, residuals, gaps, work[5:]) == 0:
        return math.inf, math.inf
    if _rests_on_one_word(gaps, columns, width * count / (split * (count - split))):
        return 0.0, 0.0
    _discriminant(residuals, gaps, ridge, work)
    for i in range(count):
        places[i] = _span(rows[members[i]], gaps, work[0])
    sparse = _project(residuals, split, work[0], ridge, places) < _ENOUGH_SPAN * _dot(gaps, work[0])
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
    sigmas = 2 * (mean_b - mean_a) / (sigma_a + sigma_b)
    # Sparse rows each choose a side by a few fields of their own, which fakes a shallow valley.
    return (0.0 if sparse and sigmas < _LEAST_SPARSE_SIGMAS else evidence * roughness), sigmas
