"""Ward's method over weighted cells, with the silhouette of every cut."""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.jit import helper, kernel, summing_helper


@helper
def _least(values: Floats) -> int:
    place, least = 0, math.inf
    for i in range(len(values)):
        if values[i] < least:
            place, least = i, values[i]
    return place


@summing_helper
def _squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@helper
def _silhouette(sums: Floats, owner: Ints, weights: Floats, sizes: Floats, nearest: Floats) -> float:
    """sums[group, cell] is the sum of the distances from one of the cell's readings to the group's."""
    for cell in range(len(owner)):
        nearest[cell] = math.inf
    for group in range(len(owner)):
        for cell in range(len(owner) if sizes[group] > 0 else 0):
            nearest[cell] = min(
                nearest[cell], math.inf if owner[cell] == group else sums[group, cell] / sizes[group]
            )
    total, weight = 0.0, 0.0
    for cell in range(len(owner)):
        weight += weights[cell]
        if sizes[owner[cell]] > 1:
            inner = sums[owner[cell], cell] / (sizes[owner[cell]] - 1)
            total += weights[cell] * (nearest[cell] - inner) / (max(nearest[cell], inner) + 1e-300)
    return total / weight


@kernel
def ward(centres: Floats, weights: Floats, scatters: Floats, cuts: Ints, silhouettes: Floats) -> None:
    """Fill cuts[k] with each cell's group, named by one of its cells, when there are k groups.

    A cell's scatter is the mean squared distance of its readings from its centre.
    """
    cells = len(weights)
    costs, sums = np.empty((cells, cells)), np.empty((cells, cells))
    sizes, owner = np.empty(cells), np.empty(cells, np.int64)
    partners, partner_costs = np.empty(cells, np.int64), np.empty(cells)
    for a in range(cells):
        sizes[a], owner[a] = weights[a], a
        for b in range(cells):
            squared = _squared_distance(centres[a], centres[b])
            costs[a, b] = squared * weights[a] * weights[b] / (weights[a] + weights[b])
            sums[a, b] = weights[a] * math.sqrt(squared + scatters[a] + scatters[b])
        costs[a, a] = math.inf
        partners[a] = _least(costs[a])
        partner_costs[a] = costs[a, partners[a]]
    for groups in range(cells, 1, -1):
        if groups < len(cuts):
            silhouettes[groups] = _silhouette(sums, owner, weights, sizes, np.empty(cells))
            for cell in range(cells):
                cuts[groups, cell] = owner[cell]
        drop = _least(partner_costs)
        keep, least = partners[drop], partner_costs[drop]
        for c in range(cells):
            joined = (sizes[keep] + sizes[c]) * costs[keep, c] + (sizes[drop] + sizes[c]) * costs[drop, c]
            cost = (joined - sizes[c] * least) / (sizes[keep] + sizes[drop] + sizes[c])
            costs[keep, c] = costs[c, keep] = cost if sizes[c] > 0 and c != keep else math.inf
            sums[keep, c] += sums[drop, c]
            owner[c] = keep if owner[c] == drop else owner[c]
        for c in range(cells):
            costs[c, drop] = costs[drop, c] = math.inf
        sizes[keep], sizes[drop] = sizes[keep] + sizes[drop], 0.0
        # A merge never brings a group nearer to a third, so only these need a new partner.
        for c in range(cells):
            if c == keep or partners[c] == keep or partners[c] == drop:
                partners[c] = _least(costs[c]) if sizes[c] > 0 else -1
                partner_costs[c] = costs[c, partners[c]] if sizes[c] > 0 else math.inf
