"""Finds the cluster of each reading, and how well it fits there."""

import math
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.jit import helper, kernel
from stream_cluster.models.table import Table

CHUNK = 64
OUTLIER_SIGMAS = 7.0
# Strain grows with the square of a reading's distance from its cluster, and is 1 where outliers begin.
OUTLIER_STRAIN = 1.0
EDGE_STRAIN = 0.35
_HUGE = 1e100  # Larger values are cut to this, so that their squares stay finite.


@helper
def clean(value: float) -> float:
    return min(max(value, -_HUGE), _HUGE) if abs(value) < math.inf else math.nan


@helper
def _nearest_in_chunk(rows: Floats, clusters: Records, norms: Records, found: Ints, scratch: Floats) -> None:
    """The inner loops run across rows: they become vector code, and no row's sum depends on its batch."""
    count, width = len(rows), norms.shape[1]
    least, cost, along, gain = scratch[width], scratch[width + 1], scratch[width + 2], scratch[width + 3]
    for i in range(count):
        least[i], found[i] = math.inf, -1
        for j in range(width):
            scratch[j, i] = rows[i, j]
    for j in range(width):
        for i in range(count):
            scratch[j, i] = clean(scratch[j, i])
    for c in range(len(clusters)):
        if not clusters[c]["active"]:
            continue
        offset, shaped = clusters[c]["offset"], clusters[c]["shaped"]
        for i in range(count):
            cost[i], along[i], gain[i] = offset, 0.0, 1.0
        for j in range(width):
            norm, values = norms[c, j], scratch[j]
            centre, precision, penalty = norm["centre"], norm["precision"], norm["penalty"]
            factor, factor_gain = norm["factor"], norm["factor_gain"]
            for i in range(count):
                gap = values[i] - centre
                cost[i] += 0.0 if math.isnan(gap) else gap * gap * precision + penalty
            if factor_gain > 0:
                for i in range(count):
                    gap = values[i] - centre
                    along[i] += 0.0 if math.isnan(gap) else gap * factor
                    gain[i] += 0.0 if math.isnan(gap) else factor_gain
        if shaped:
            last_gain, log_gain = 1.0, 0.0
            for i in range(count):
                if gain[i] != last_gain:
                    last_gain, log_gain = gain[i], math.log(gain[i])
                cost[i] += log_gain - along[i] ** 2 / gain[i]
        for i in range(count):
            # Arithmetic, since a choice would become a branch that the processor cannot foresee.
            found[i] += (c - found[i]) & -int(cost[i] < least[i])
        for i in range(count):
            least[i] = min(cost[i], least[i])


@helper
def measure(row: Floats, cluster: Any, norms: Records) -> tuple[float, float, float]:
    """A reading's strain in a cluster, its squared distance, and the number of fields compared."""
    distance, worst, freedom = 0.0, 0.0, 0.0
    for j in range(len(norms)):
        if abs(row[j]) < math.inf:
            norm = norms[j]
            gap = row[j] - norm["centre"]
            sigmas_squared = gap * (gap * norm["tolerance"])
            distance += sigmas_squared + row[j] * norm["surprise"]
            worst = max(worst, sigmas_squared)
            freedom += norm["freedom"]
    if freedom == 0:
        return math.inf, 0.0, 0.0
    limit = max(OUTLIER_SIGMAS**2, freedom + 9 * math.sqrt(freedom * cluster["wobble"]))
    return max(worst * (1 / OUTLIER_SIGMAS**2), (distance - freedom) / (limit - freedom)), distance, freedom


@helper
def _second_look(row: Floats, clusters: Records, norms: Records) -> tuple[int, float]:
    """Place a reading that does not fit its nearest cluster: where it fits, or where its sound fields do."""
    best, best_cost, best_strain = -1, math.inf, math.inf
    for c in range(len(clusters)):
        strain = measure(row, clusters[c], norms[c])[0]
        if not clusters[c]["active"]:
            cost = strain - 1 if strain <= OUTLIER_STRAIN and not clusters[c]["mute"] else math.inf
            if strain >= EDGE_STRAIN:  # It may be a new regime's, so it is an outlier of the dormant cluster.
                strain /= EDGE_STRAIN
        elif strain <= OUTLIER_STRAIN:
            cost = strain - 3
        else:
            cost = math.inf
            for j in range(norms.shape[1]):
                norm = norms[c, j]
                if abs(row[j]) < math.inf and norm["precision"] > 0:
                    gap = (clean(row[j]) - norm["centre"]) ** 2 * norm["precision"]
                    cost = (0.0 if cost == math.inf else cost) + math.log1p(gap / 9)
        if cost < best_cost:
            best, best_cost, best_strain = c, cost, strain
    return best, best_strain


@kernel
def place(
    rows: Floats, clusters: Records, norms: Records, found: Ints, fits: Floats, scratch: Floats
) -> None:
    """Write each row's place in the table, or -1. Given room in `fits`, also what `measure` returns."""
    for start in range(0, len(rows), CHUNK):
        _nearest_in_chunk(rows[start : start + CHUNK], clusters, norms, found[start:], scratch)
    for i in range(len(fits)):
        strain, c = math.inf, found[i]
        if c >= 0:
            strain, fits[i, 1], fits[i, 2] = measure(rows[i], clusters[c], norms[c])
        if strain > OUTLIER_STRAIN:
            found[i], strain = _second_look(rows[i], clusters, norms)
            fits[i, 2] = 0.0
        fits[i, 0] = strain


@kernel
def label(rows: Floats, clusters: Records, norms: Records) -> tuple[Ints, Floats]:
    """The cluster id of each row, or -1, and the row's strain there."""
    ids, strains = np.empty(len(rows), np.int64), np.empty(len(rows))
    fits, scratch = np.empty((CHUNK, 3)), np.empty((norms.shape[1] + 4, CHUNK))
    for start in range(0, len(rows), CHUNK):
        chunk, found = rows[start : start + CHUNK], ids[start:]
        place(chunk, clusters, norms, found, fits[: len(chunk)], scratch)
        for i in range(len(chunk)):
            found[i], strains[start + i] = clusters[found[i]]["id"] if found[i] >= 0 else -1, fits[i, 0]
    return ids, strains


@kernel
def label_one(packed: bytes, clusters: Records, norms: Records) -> int:
    """The cluster id of one row of packed doubles. Few and plain arguments keep the call cheap."""
    row, values = np.empty((1, norms.shape[1])), np.frombuffer(packed, np.float64)
    for j in range(len(values)):
        row[0, j] = values[j]
    return int(label(row, clusters, norms)[0][0])


def _new_scratch(width: int) -> Floats:
    return np.empty((width + 4, CHUNK))


def nearest(rows: Floats, table: Table) -> Ints:
    """The place of each row's nearest active cluster, however far it is."""
    found = np.empty(len(rows), np.int64)
    place(rows, *table, found, np.empty((0, 3)), _new_scratch(table.norms.shape[1]))
    return found


def judge(rows: Floats, table: Table) -> tuple[Ints, Floats]:
    """The place of each row's cluster, or -1, and the row's strain there."""
    found, fits = np.empty(len(rows), np.int64), np.empty((len(rows), 3))
    place(rows, *table, found, fits, _new_scratch(table.norms.shape[1]))
    return found, fits[:, 0]
