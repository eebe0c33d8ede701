"""Carries cluster ids from one grouping of the recent readings to the next."""

from typing import NamedTuple

import numpy as np

from stream_cluster.arrays import Ints

_HEIR_SHARE = 0.6


class Lineage(NamedTuple):
    """Where a new group came from, as places in the old table."""

    # The clusters that live on in this group, heaviest first. The first lends its id.
    heir_of: list[int]
    # The clusters that gave it many of its readings without living on in it.
    split_from: list[int]
    # Whether it is just one old cluster's readings, so that the cluster's statistics stand.
    unchanged: bool


def trace(before: Ints, after: Ints, ranks: list[float]) -> list[Lineage]:
    """The lineage of each group. `before` holds each reading's old cluster, or -1, in time order.

    An id follows a cluster's older readings: the newer ones may be a new regime that it took in at first.
    """
    shape = (len(ranks) + 1, int(after.max()) + 1)
    pairs = (before + 1) * shape[1] + after
    counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    ages = np.bincount(pairs, np.linspace(1, 0.1, len(pairs)) ** 4, counts.size).reshape(shape)[1:]
    heirs = ages > _HEIR_SHARE * ages.sum(axis=1, keepdims=True)
    lineages = []
    for group, size in enumerate(counts.sum(axis=0)):
        heir_of = sorted(np.flatnonzero(heirs[:, group]).tolist(), key=lambda place: -ranks[place])
        donors = np.flatnonzero((counts[1:, group] >= size / 4) & ~heirs[:, group]).tolist()
        unchanged = (
            len(heir_of) == 1 and counts[heir_of[0] + 1].sum() == counts[heir_of[0] + 1, group] == size
        )
        lineages.append(Lineage(heir_of, donors, bool(unchanged)))
    return lineages
