"""How each model groups the readings of a report."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.engine import Engine
from stream_cluster.models.base import Labels, OnlineClusterer
from stream_cluster.models.encoding import ColumnKey, column_keys, encode, fields_of, means_of, units_of
from stream_cluster.models.frames import to_columns
from stream_cluster.models.kmeans import KMeans
from stream_cluster.models.measures import silhouette
from stream_cluster.report.sampling import Readings

TITLES = {"cobweb": "Cobweb", "kmeans": "Mini-batch k-means", "batch": "Batch k-means"}
_SILHOUETTE_READINGS = 1500
_EVERY_K_UP_TO = 10
_LARGER_KS = 7
_NOTABLE_SHARE = 0.01
# Rows times columns times centres, over all the starts of one fit.
_WORK = 10_000_000
_HUGE = 1e100


class Centres(NamedTuple):
    """The centres of k-means, and the unit in which it measures each column."""

    ids: Ints
    rows: Floats
    units: Floats


class Grouping(NamedTuple):
    """Each reading's cluster, or -1, and whether it is an outlier there."""

    clusters: Ints
    outliers: Bools
    centres: Centres | None = None

    @property
    def fitting(self) -> Bools:
        fitting: Bools = (self.clusters >= 0) & ~self.outliers
        return fitting

    def sizes(self) -> dict[int, int]:
        """How many readings each cluster has, the largest first."""
        ids, sizes = np.unique(self.clusters[self.clusters >= 0], return_counts=True)
        return {int(ids[at]): int(sizes[at]) for at in np.argsort(-sizes, kind="stable")}


class Space(NamedTuple):
    """The readings as rows. The means and units rest on the `sound` ones, so that spikes cannot skew them."""

    keys: list[ColumnKey]
    rows: Floats
    sound: Bools
    means: Floats
    units: Floats

    def numeric(self, columns: list[int]) -> list[int]:
        """Those of the columns that hold numbers."""
        return [j for j in columns if self.keys[j][1] is None and not np.isnan(self.rows[:, j]).all()]

    def points(self, which: Bools | Ints | slice) -> Floats:
        """Rows in standard units, with NaN for what is missing."""
        points: Floats = (self.rows[which] - self.means) / self.units
        return points


class Study(NamedTuple):
    """`silhouettes` are batch k-means', by k, on `scored` readings."""

    space: Space
    groupings: dict[str, Grouping]
    silhouettes: dict[int, float]
    scored: int


def study(engine: Engine, readings: Readings) -> Study:
    groupings = {
        name: _settled(model, readings, readings.arrival.get(name))
        for name, model in engine.models.items()
        if model.clusters()
    }
    space = _space(readings, groupings.get("cobweb"), engine.cobweb.field_weights)
    k = engine.kmeans.n_clusters
    if "kmeans" in groupings:
        groupings["kmeans"] = groupings["kmeans"]._replace(centres=_online_centres(engine.kmeans, space))
        notable = _NOTABLE_SHARE * len(space.rows)
        large = {cluster for cluster, size in groupings["kmeans"].sizes().items() if size >= notable}
        k = k or len(large | {cluster.id for cluster in engine.kmeans.clusters()})
    sound = np.flatnonzero(space.sound)
    scored = space.points(np.sort(np.random.default_rng(0).permutation(sound)[:_SILHOUETTE_READINGS]))
    silhouettes = _silhouettes(scored, k or 1)
    if readings.arrival:
        groupings["batch"] = _batch(space, k or max(silhouettes, key=silhouettes.__getitem__, default=1))
    return Study(space, groupings, silhouettes, len(scored))


def _settled(model: OnlineClusterer, readings: Readings, arrival: Labels | None) -> Grouping:
    """The final clusters. A reading that fits none, because its cluster has moved on, keeps its first one."""
    final = model.label_many(readings.features, learn=False)
    if arrival is None:
        return Grouping(final.cluster, final.outlier)
    left_behind = final.outlier & ~arrival.outlier & (arrival.cluster >= 0)
    return Grouping(np.where(left_behind, arrival.cluster, final.cluster), final.outlier & ~left_behind)


def _space(readings: Readings, cobweb: Grouping | None, weights: Mapping[str, float] | None) -> Space:
    columns = to_columns(readings.features)
    fields = fields_of(columns)
    rows = encode(fields, columns).clip(-_HUGE, _HUGE)
    sound = ~np.isnan(rows).all(axis=1)
    if cobweb and (sound & ~cobweb.outliers).any():
        sound &= ~cobweb.outliers
    units = units_of(fields, rows[sound], standard=True, weights=weights)
    return Space(column_keys(fields), rows, sound, means_of(rows[sound]), units)


def _online_centres(model: OnlineClusterer, space: Space) -> Centres:
    ids, columns = model.centre_columns()
    unknown = [(np.full(len(ids), mean), np.inf) for mean in space.means]
    centres, units = zip(*map(columns.get, space.keys, unknown), strict=True)
    return Centres(ids, np.array(centres).T, np.array(units))


def _fit(points: Floats, k: int) -> KMeans:
    return KMeans(k, n_init=min(max(_WORK // (points.size * k), 2), 10)).fit(points)


def _batch(space: Space, k: int) -> Grouping:
    points = space.points(space.sound)
    model = _fit(points, min(k, len(points)))
    used = np.unique(model.labels_)
    centres = Centres(used, model.cluster_centers_[used] * space.units + space.means, space.units)
    clusters = model.predict(space.points(slice(None)))
    return Grouping(clusters, ~space.sound & (clusters >= 0), centres)


def _silhouettes(points: Floats, k: int) -> dict[int, float]:
    """For each small k, and a ladder of larger ones that passes through the given one."""
    filled = np.nan_to_num(points)
    most = min(len(np.unique(filled, axis=0)), len(points) - 1)
    ladder = np.geomspace(_EVERY_K_UP_TO, max(1.5 * k, _EVERY_K_UP_TO), _LARGER_KS).round().astype(int)
    tried = sorted(each for each in {*range(_EVERY_K_UP_TO), *ladder.tolist(), k} if 2 <= each <= most)
    scores = {each: silhouette(filled, _fit(points, each).labels_) for each in tried}
    return {each: score for each, score in scores.items() if not np.isnan(score)}
