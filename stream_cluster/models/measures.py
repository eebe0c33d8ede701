"""Scores of a clustering."""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints


def silhouette(points: Floats, groups: Ints) -> float:
    """Rousseeuw's mean silhouette, from -1 to 1, or NaN for fewer than two groups.

    It compares every pair of points, so give it a sample.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return math.nan
    points = points - points.mean(axis=0)
    lengths = (points**2).sum(axis=1)
    # A multi-threaded matrix product would leave its threads spinning.
    distances = np.sqrt((lengths[:, None] + lengths - 2 * np.einsum("ik,jk", points, points)).clip(0))
    np.fill_diagonal(distances, 0.0)
    order, rows = np.argsort(groups, kind="stable"), np.arange(len(groups))
    sums = np.add.reduceat(distances[:, order], np.cumsum(sizes) - sizes, axis=1)
    inner = sums[rows, groups] / np.maximum(sizes[groups] - 1, 1)
    sums[rows, groups] = np.inf
    outer = (sums / sizes).min(axis=1)
    scores = (outer - inner) / np.maximum(np.maximum(outer, inner), 1e-300)
    return float((scores * (sizes[groups] > 1)).mean())


def adjusted_rand(first: Ints, second: Ints) -> float:
    """How alike two groupings of the same rows are: 1 for the same, and about 0 for chance."""
    first, second = (np.unique(groups, return_inverse=True)[1] for groups in (first, second))
    both, in_first, in_second = map(_pairs_within, (first * len(second) + second, first, second))
    if both == in_first == in_second:
        return 1.0
    expected = in_first * in_second / math.comb(len(first), 2)
    return (both - expected) / ((in_first + in_second) / 2 - expected)


def _pairs_within(groups: Ints) -> int:
    sizes = np.unique(groups, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())
