"""The best cut of a group on a single field, by Kittler and Illingworth's minimum error (1986)."""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.jit import kernel


@kernel
def _best_threshold(ordered: Floats, fewest: int) -> tuple[int, float]:
    """`ordered` holds each field's values in order, with the missing ones last."""
    best_field, best_threshold, least = 0, math.inf, math.inf
    for field in range(len(ordered)):
        values, count, total, squares = ordered[field], 0, 0.0, 0.0
        while count < len(values) and not math.isnan(values[count]):
            gap = values[count] - values[0]
            count, total, squares = count + 1, total + gap, squares + gap * gap
        whole, low_total, low_squares, next_try = squares / count - (total / count) ** 2, 0.0, 0.0, fewest
        for left in range(1, count - fewest + 1):
            gap, right = values[left - 1] - values[0], count - left
            low_total, low_squares = low_total + gap, low_squares + gap * gap
            if left < next_try:
                continue
            next_try = left + 1 + min(left, right) // 8
            low = low_squares / left - (low_total / left) ** 2
            high = (squares - low_squares) / right - ((total - low_total) / right) ** 2
            pooled = (low * left + high * right) / count
            cost = left * math.log((low + pooled) / 2 / whole / (left / count) ** 2)
            cost += right * math.log((high + pooled) / 2 / whole / (right / count) ** 2)
            # Scaled by the sides' sizes, or a cut in any tail would win by costing nothing.
            cost /= math.sqrt(left * right)
            if cost < least:
                best_field, best_threshold, least = field, values[left], cost
    return best_field, best_threshold


def best_field_cut(values: Floats, fewest: int) -> Ints:
    """Each row's side, 0 or 1, with at least `fewest` rows on both."""
    ordered = values.T.copy()
    ordered.sort()
    field, threshold = _best_threshold(ordered, fewest)
    return np.where(values[:, field] >= threshold, 1, 0)
