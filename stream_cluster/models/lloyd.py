"""The steps of k-means on rows with missing values: seeding, assigning and averaging."""

import math

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.jit import kernel
from stream_cluster.models.labelling import nearest
from stream_cluster.models.scales import scaled
from stream_cluster.models.table import blank_table, fit_table


@kernel
def _seed(points: Floats, chances: Floats, chosen: Ints, owners: Ints) -> None:
    """Greedy k-means++: of several rows drawn by squared distance, each seed is the one that helps most."""
    width, count = points.shape
    least, trial, best = np.empty(count), np.empty(count), np.empty(count)
    total = float(count)
    for i in range(count):
        least[i] = 1.0
    for seed in range(len(chances)):
        best_total = math.inf
        for chance in chances[seed]:
            row, reach = 0, chance * total - least[0]
            while reach > 0 and row < count - 1:
                row += 1
                reach -= least[row]
            for i in range(count):
                trial[i] = 0.0
            for j in range(width):
                values, centre = points[j], points[j, row]
                for i in range(count):
                    trial[i] += (values[i] - centre) ** 2
            trial_total = 0.0
            for i in range(count):
                trial_total += min(trial[i], least[i]) if seed else trial[i]
            if trial_total < best_total:
                best_total, chosen[seed], trial, best = trial_total, row, best, trial
        total = best_total
        for i in range(count):
            if seed == 0 or best[i] < least[i]:
                least[i], owners[i] = best[i], seed


def seed_cells(
    rows: Floats, columns: Records, count: int, rng: np.random.Generator, tries: int
) -> tuple[Ints, Ints]:
    """The rows that k-means++ picks as seeds, and the seed nearest to each row."""
    points = np.ascontiguousarray(scaled(rows, columns).T)
    chosen, owners = np.zeros(count, np.int64), np.zeros(len(rows), np.int64)
    _seed(points, rng.random((count, tries)), chosen, owners)
    return chosen, owners


def nearest_centre(rows: Floats, centres: Floats, columns: Records) -> Ints:
    """The place of each row's nearest centre, in the columns' units of distance."""
    table = blank_table(*centres.shape)
    table.clusters["active"] = 1
    table.norms["centre"], table.norms["precision"] = centres, columns["scale"] ** -2
    return nearest(rows, table)


def lloyd(rows: Floats, groups: Ints, columns: Records, most_steps: int) -> Ints:
    """Average and assign until no assignment changes."""
    for _ in range(most_steps):
        before, groups = groups, nearest(rows, fit_table(rows, groups, columns, shaped=False))
        if np.array_equal(before, groups):
            break
    return groups
