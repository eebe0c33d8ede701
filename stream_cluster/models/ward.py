"""Ward's method over weighted cells, with the silhouette of every cut."""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.jit import helper, kernel


@helper
def _squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@helper
def _silhouette(sums: Floats, owner: Ints, weights: Floats, sizes: Floats) -> float:
    """sums[group, cell] is the sum of the distances from one of the cell's readings to the group's."""
    total, weight = 0.0, 0.0
    for cell in range(len(owner)):
        own, other = owner[cell], math.inf
        for group in range(len(owner)):
            if sizes[group] > 0 and group != own:
                other = min(other, sums[group, cell] / sizes[group])
        weight += weights[cell]
        if sizes[own] > 1:
            inner = sums[own, cell] / (sizes[own] - 1)
            total += weights[cell] * (other - inner) / (max(other, inner) + 1e-300)
    return total / weight


@kernel
def ward(centres: Floats, weights: Floats, scatters: Floats, cuts: Ints, silhouettes: Floats) -> None:
    """Fill cuts[k] with each cell's group, named by one of its cells, when there are k groups.

    A cell's scatter is the mean squared distance of its readings from its centre.
    """
    cells = len(weights)
    costs, sums = np.empty((cells, cells)), np.empty((cells, cells))
    sizes, owner = np.empty(cells), np.empty(cells, np.int64)
    for a in range(cells):
        sizes[a], owner[a] = weights[a], a
        for b in range(cells):
            squared = _squared_distance(centres[a], centres[b])
            costs[a, b] = squared * weights[a] * weights[b] / (weights[a] + weights[b])
            sums[a, b] = weights[a] * math.sqrt(squared + scatters[a] + scatters[b])
    for groups in range(cells, 1, -1):
        if groups < len(cuts):
            silhouettes[groups] = _silhouette(sums, owner, weights, sizes)
            for cell in range(cells):
                cuts[groups, cell] = owner[cell]
        keep, drop, least = 0, 0, math.inf
        for a in range(cells):
            for b in range(a if sizes[a] > 0 else 0):
                if costs[a, b] < least:
                    keep, drop, least = b, a, costs[a, b]
        for c in range(cells):
            joined = (sizes[keep] + sizes[c]) * costs[keep, c] + (sizes[drop] + sizes[c]) * costs[drop, c]
            cost = (joined - sizes[c] * least) / (sizes[keep] + sizes[drop] + sizes[c])
            costs[keep, c] = costs[c, keep] = cost if sizes[c] > 0 else math.inf
            sums[keep, c] += sums[drop, c]
            owner[c] = keep if owner[c] == drop else owner[c]
        for c in range(cells):
            costs[c, drop] = costs[drop, c] = math.inf
        sizes[keep], sizes[drop] = sizes[keep] + sizes[drop], 0.0
