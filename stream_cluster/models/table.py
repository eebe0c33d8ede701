"""The table of published clusters: one record for each cluster, and one for each cluster and column."""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.jit import helper, kernel, shared


def record_type(floats: str = "", ints: str = "") -> np.dtype[Any]:
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i8") for name in ints.split()])


# mean, spread: over all clusters. within: the spread inside a typical cluster, 0 until the field is known.
# resolution: the sensor's step. scale: the unit of distance. values: of the column's field, 0 if numeric.
COLUMN = record_type("mean spread within resolution scale importance", "values")

# The second line is derived by `refresh`, for labelling. The third is where the mean once stood.
NORM = record_type(
    "count mean variance loading "
    "centre precision penalty factor factor_gain tolerance surprise freedom "
    "seen reference reference_variance reference_count announced reviewed reviewed_variance"
)

# size: readings ever. weight: readings, faded by the half-life. wobble: how much the distances of its
# readings vary. unease: a running excess of readings at its edge. born, last_seen: counts of readings.
# stirred: it has changed its place or width, or grown uneasy, since the last review.
# mute: dormant and labelling nothing, since it was merged into another or covers several others.
CLUSTER = record_type(
    "size weight usual_weight offset wobble unease born last_seen last_clock",
    "id active shaped stirred mute",
)

FEW_READINGS = 5.0
GAUSSIAN_WOBBLE = 2.0
_POOLED_SHARE = 0.1
_UNSEEN_FIELD_PENALTY = 10.0


class Table(NamedTuple):
    clusters: Records
    norms: Records

    def take(self, which: Any) -> "Table":
        return Table(self.clusters[which], self.norms[which])

    def plus(self, other: "Table") -> "Table":
        clusters = np.concatenate([self.clusters, other.clusters], dtype=CLUSTER)
        return Table(clusters, np.concatenate([self.norms, other.norms], dtype=NORM))


def blank_table(count: int, width: int) -> Table:
    return Table(np.zeros(count, CLUSTER), np.zeros((count, width), NORM))


def pool(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each column over all groups, given each group's weight in each column."""
    weights = weights / np.maximum(weights.sum(axis=0), 1e-300)
    mean = (weights * means).sum(axis=0)
    return mean, (weights * (variances + (means - mean) ** 2)).sum(axis=0)


def fit_table(rows: Floats, groups: Ints, columns: Records, shaped: bool) -> Table:
    """A cluster for each group of rows. A shaped cluster has its own spreads and one common factor."""
    table = blank_table(int(groups.max()) + 1, len(columns))
    _fit_moments(rows, groups, table.clusters, table.norms, shaped)
    if shaped and columns["values"][0] == 0:
        _fit_loadings(rows, groups, table.clusters, table.norms, columns)
    refresh_all(table.clusters, table.norms, columns)
    return table


@kernel
def _fit_moments(rows: Floats, groups: Ints, clusters: Records, norms: Records, shaped: bool) -> None:
    for i in range(len(groups)):
        clusters[groups[i]]["size"] += 1.0
        for j in range(norms.shape[1]):
            if not math.isnan(rows[i, j]):
                norm = norms[groups[i], j]
                norm["count"] += 1.0
                norm["mean"] += rows[i, j]
    for c in range(len(clusters)):
        cluster = clusters[c]
        cluster["weight"], cluster["active"], cluster["shaped"] = cluster["size"], cluster["size"] > 0, shaped
        cluster["wobble"] = 4 * GAUSSIAN_WOBBLE
        for j in range(norms.shape[1]):
            norms[c, j]["mean"] /= max(norms[c, j]["count"], 1.0)
    for i in range(len(groups)):
        for j in range(norms.shape[1]):
            if not math.isnan(rows[i, j]):
                norm = norms[groups[i], j]
                norm["variance"] += (rows[i, j] - norm["mean"]) ** 2 / norm["count"]


@kernel
def _fit_loadings(rows: Floats, groups: Ints, clusters: Records, norms: Records, columns: Records) -> None:
    """One-factor analysis: fields that rise and fall together, as with a machine's load."""
    count, width = norms.shape
    residuals = np.zeros((len(groups), width))
    loadings, pulls = np.zeros((count, width)), np.zeros((count, width))
    for i in range(len(groups)):
        for j in range(width):
            norm = norms[groups[i], j]
            if columns[j]["values"] == 0 and norm["variance"] > 0 and not math.isnan(rows[i, j]):
                residuals[i, j] = (rows[i, j] - norm["mean"]) / math.sqrt(norm["variance"])
                loadings[groups[i], j] = 0.2 * residuals[i, j] + 0.01
    for _ in range(8):
        for i in range(len(groups)):
            level = 0.0
            for j in range(width):
                level += residuals[i, j] * loadings[groups[i], j]
            for j in range(width):
                pulls[groups[i], j] += level * residuals[i, j]
        for c in range(count):
            length, strength = 1e-12, 1e-12
            for j in range(width):
                pulls[c, j] = pulls[c, j] / max(norms[c, j]["count"], 1.0) - loadings[c, j] * (
                    1 - loadings[c, j] ** 2
                )
                length += loadings[c, j] ** 2
                strength += pulls[c, j] ** 2
            # Few rows in many columns correlate by chance.
            trust = clusters[c]["size"] / (clusters[c]["size"] + width)
            for j in range(width):
                loading = pulls[c, j] / math.sqrt(math.sqrt(strength * length))
                loadings[c, j], pulls[c, j] = min(max(loading, -0.995), 0.995), 0.0
                norms[c, j]["loading"] = loadings[c, j] * math.sqrt(trust)


@shared
def noise_floor(column: Any) -> Any:
    """The least variance a cluster may claim: a sensor that flickers by one step has not changed."""
    return column["resolution"] ** 2 / 12 + (1e-3 * column["within"]) ** 2


@helper
def refresh(cluster: Any, norms: Records, columns: Records) -> None:
    """Derive the figures that labelling reads from a cluster's statistics."""
    for j in range(len(columns)):
        norm, column = norms[j], columns[j]
        if column["within"] == 0:
            continue
        seen = norm["count"] >= min(FEW_READINGS, cluster["size"] / 2)
        norm["centre"] = norm["mean"] if seen else column["mean"]
        norm["penalty"] = 0.0 if seen else _UNSEEN_FIELD_PENALTY
        variance = (norm["variance"] if seen else column["spread"] ** 2) + noise_floor(column)
        if column["values"]:
            chance = (norm["centre"] + 1 / (min(cluster["size"], 1000.0) + 1)) * column["values"] / 2
            norm["surprise"] = max(-2 * math.log(chance), 0.0)
            norm["freedom"] = seen / max(column["values"], 1)
        else:
            # A spread measured on few readings may be much too small.
            trusted = min(cluster["size"], 10 * norm["count"] + 1)
            norm["tolerance"] = trusted / (variance * (trusted + 20))
            norm["freedom"] = seen
        if not cluster["shaped"]:
            norm["precision"] = 1 / column["scale"] ** 2
            continue
        pooled = _POOLED_SHARE + (1 - _POOLED_SHARE) * FEW_READINGS / (FEW_READINGS + norm["count"])
        variance = (1 - pooled) * variance + pooled * column["within"] ** 2
        own_variance = variance * (1 - norm["loading"] ** 2)
        norm["precision"] = column["importance"] ** 2 / own_variance
        norm["penalty"] += column["importance"] ** 2 * math.log(own_variance / column["within"] ** 2)
        norm["factor"] = norm["loading"] * math.sqrt(variance) * norm["precision"]
        norm["factor_gain"] = norm["loading"] ** 2 * variance * norm["precision"]
    if cluster["shaped"]:
        cluster["offset"] = -2 * math.log(cluster["weight"] + 1)


@kernel
def refresh_all(clusters: Records, norms: Records, columns: Records) -> None:
    for c in range(len(clusters)):
        refresh(clusters[c], norms[c], columns)


@kernel
def gaps_between(first: Records, second: Records) -> Floats:
    """The squared distance between each cluster of some norms and each of others, in their own sigmas.

    It is infinite for two that have no field in common.
    """
    gaps = np.full((len(first), len(second)), np.inf)
    for a in range(len(first)):
        for b in range(len(second)):
            for j in range(first.shape[1]):
                one, other = first[a, j], second[b, j]
                if one["count"] > 0 and other["count"] > 0:
                    variance = (one["variance"] + other["variance"]) / 2 + 0.02 / one["precision"]
                    so_far = gaps[a, b] if gaps[a, b] < math.inf else 0.0
                    gaps[a, b] = so_far + (one["mean"] - other["mean"]) ** 2 / variance
    return gaps
