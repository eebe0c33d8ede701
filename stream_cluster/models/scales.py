"""Learns each column's units from the readings, so that no scaler is needed in front of a model."""

import numpy as np

from stream_cluster.arrays import Bools, Floats, Records
from stream_cluster.models.table import Table

_WILD_RANGES = 10.0
_NOMINAL_SCALE = 0.5
_MOST_WITHIN_SPREADS = 30.0
FAR_WIDER = 30.0  # A ratio of spreads that no one regime shows.


def wild_values(values: Floats) -> Bools:
    """Marks values far outside the bulk of their column, where no cluster can vouch for them yet."""
    ordered = np.sort(values, axis=0)
    last = np.maximum(len(values) - np.isnan(ordered).sum(axis=0) - 1, 0)
    trimmed, each = np.ceil(last * 0.15).astype(np.int64) * (last > 5), np.arange(len(last))
    low, high = ordered[trimmed, each], ordered[last - trimmed, each]
    reach = np.where(high > low, _WILD_RANGES * (high - low), 1.0)
    wild: Bools = (values < low - reach) | (values > high + reach)
    return wild


def learn_resolutions(columns: Records, rows: Floats) -> None:
    """A column's resolution is the least step seen between two of its values."""
    numeric = columns[: np.count_nonzero(columns["values"] == 0)]
    steps = np.diff(np.sort(rows[:, : len(numeric)], axis=0), axis=0)
    least = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
    # Two or three values that are far apart are set points, not steps.
    least = np.where(
        (np.count_nonzero(steps > 0, axis=0) < 3) & np.isfinite(least), np.minimum(least, 1), least
    )
    least = np.minimum(least, np.where(numeric["resolution"] > 0, numeric["resolution"], np.inf))
    numeric["resolution"] = np.where(np.isfinite(least), least, 0.0)


def learn_scales(columns: Records, table: Table) -> None:
    """Work out the spreads from the active clusters. A column that none has seen stays as it is."""
    clusters, norms = table.take(table.clusters["active"] > 0)
    weights = np.minimum(norms["count"], clusters["weight"][:, None] + 1)
    weights *= ~_engulfing(weights, norms, columns)
    seen = weights.sum(axis=0) > 0
    weights = weights / np.maximum(weights.sum(axis=0), 1e-300)
    mean = (weights * norms["mean"]).sum(axis=0)
    within = (weights * norms["variance"]).sum(axis=0) + columns["resolution"] ** 2 / 12
    spread = np.sqrt(within + (weights * (norms["mean"] - mean) ** 2).sum(axis=0))
    within = np.maximum(np.sqrt(within), np.where(within > 0, 1e-9, 1e-3) * np.abs(mean) + 1e-30)
    spread = np.maximum(spread, within)
    scale = np.where(columns["values"] > 0, _NOMINAL_SCALE, np.maximum(within, spread / _MOST_WITHIN_SPREADS))
    learned = {"mean": mean, "spread": spread, "within": within, "scale": scale / columns["importance"]}
    for name, values in learned.items():
        columns[name][seen] = values[seen]


def _engulfing(weights: Floats, norms: Records, columns: Records) -> Bools:
    """Marks, in each column, the far wider clusters that cover narrow ones which lie apart.

    Such a cluster holds transients, or a fault's wild readings. Its units would blur the others into one.
    """
    order, each = (
        np.argsort(np.where(weights > 0, norms["variance"], np.inf), axis=0),
        np.arange(len(columns)),
    )
    weight, mean, variance = weights[order, each], norms["mean"][order, each], norms["variance"][order, each]
    mean = mean - mean[:1]
    # Row n of these describes the n + 1 narrowest clusters together.
    sums = np.cumsum(weight * np.array([variance, mean, mean**2]), axis=1)
    within, middle, squares = sums / np.maximum(weight.cumsum(axis=0), 1e-300)
    within, between = within + columns["resolution"] ** 2, squares - middle**2
    engulfing = np.zeros(weights.shape, np.bool_)
    too_wide = np.where(between > 4 * within, FAR_WIDER**2 * within, np.inf)
    for n in np.flatnonzero((variance.max(axis=0, initial=0) > too_wide).any(axis=1)):
        covers = (mean - middle[n]) ** 2 + between[n] < 9 * variance
        engulfing[order, each] |= covers & (variance > too_wide[n])
    return engulfing


def scaled(rows: Floats, columns: Records) -> Floats:
    """The rows as points in the space where distances are measured. A missing value is at the mean."""
    points: Floats = (rows[:, : len(columns)] - columns["mean"]) / columns["scale"]
    points[np.isnan(points)] = 0.0
    return points
