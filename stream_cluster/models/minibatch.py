"""Mini-batch k-means."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.models.arguments import HalfLife, is_count, require
from stream_cluster.models.base import WARM_UP, OnlineClusterer
from stream_cluster.models.grouping import MAX_CLUSTERS, Grouping, cut_cells, members_of, renumber
from stream_cluster.models.learning import COUNT
from stream_cluster.models.lloyd import lloyd, seed_cells
from stream_cluster.models.review import Review
from stream_cluster.models.scales import learn_scales
from stream_cluster.models.strays import FEWEST_STRAYS
from stream_cluster.models.table import FEW_READINGS, fit_table

_CELLS = 96
_STOPPED_GAPS = 20
_WORTHWHILE = 0.1


class MiniBatchKMeans(OnlineClusterer):
    """k-means that learns from a stream, a small block of readings at a time.

    Each block goes to the nearest centres, and each centre then moves at its own rate. Centres are seeded
    by k-means++ from the warm-up readings. A centre that gets no readings goes dormant, and is seeded again,
    under a new id, where readings need it. Fields keep their own units, and may be nominal or missing.

    Parameters
    ----------
    n_clusters
        The number of centres. By default the silhouette chooses it, and a cut stands only where the
        readings thin out, so that one blob is one cluster.
    half_life
        How soon readings lose half their weight: a number of readings, a `timedelta` of event time, or
        None never to forget. "auto" is 400 readings, or three sweeps of a larger fleet.
    field_weights
        How much a field counts in distances, by name. The default is 1.
    seed
        Makes the seeding repeatable.

    Examples
    --------
    >>> from stream_cluster import MiniBatchKMeans
    >>> model = MiniBatchKMeans(n_clusters=2)
    >>> for i in range(100):
    ...     model.learn_one({"temp": 20 + 40 * (i % 2) + i % 5, "pressure": 101325 + 5000 * (i % 2) + i % 7})
    >>> sorted(round(centre["temp"]) for centre in model.centers.values())
    [22, 62]

    References
    ----------
    [^1]: Sculley, D. (2010). Web-scale k-means clustering. WWW 2010.

    """

    _shaped = False

    def __init__(
        self,
        n_clusters: int | None = None,
        half_life: HalfLife = "auto",
        field_weights: Mapping[Any, float] | None = None,
        seed: int | None = 0,
    ) -> None:
        valid = n_clusters is None or (is_count(n_clusters, 1) and n_clusters <= MAX_CLUSTERS)
        require(valid, "n_clusters", n_clusters, f"a whole number from 1 to {MAX_CLUSTERS}, or None")
        self.n_clusters = n_clusters
        super().__init__(half_life, field_weights, seed)

    @property
    def inertia(self) -> float:
        """The mean squared distance of recent readings from their centres, in scaled units."""
        clusters, norms = self._memory.table
        weights = clusters["weight"] * clusters["active"]
        spreads = (norms["variance"] / self._memory.columns["scale"] ** 2).sum(axis=1)
        return float(weights @ spreads / max(weights.sum(), 1e-300))

    def _centre_ids(self) -> Ints:
        if self.n_clusters is None:
            return super()._centre_ids()
        # A dead centre stays where it was until it is seeded again.
        clusters = self._memory.table.clusters
        latest_first = np.lexsort((-clusters["last_seen"], -clusters["active"]))
        return np.sort(clusters["id"][latest_first[: self.n_clusters]])

    def _warm_up(self) -> int:
        return max(WARM_UP, 2 * (self.n_clusters or 0))

    def _fewest_newcomers(self) -> int:
        # Before a centre is taken from another regime, it must be clear which regimes are still there.
        return FEWEST_STRAYS * (1 if self.n_clusters is None or self._is_young() else 4)

    def _is_young(self) -> bool:
        return self._memory.count <= 1.25 * len(self._memory.sample.rows)

    def _regroup(self, review: Review, newcomers: list[Floats]) -> None:
        k = self.n_clusters
        if k is None:
            review.regroup(newcomers, lambda rows, *rest: self._grouping(rows).settle(*rest))
            return
        review.regroup(newcomers, partial(self._keep_count, k))
        clusters = self._memory.table.clusters
        active = np.flatnonzero(clusters["active"])
        for place in active[np.argsort(-clusters["last_seen"][active], kind="stable")][k:]:
            review.retire(place)

    def _grouping(self, rows: Floats) -> Grouping:
        columns, rng = self._memory.columns, self._rng()
        _, cells = seed_cells(rows, columns, min(_CELLS, len(rows)), rng, tries=1)
        return Grouping(rows, cells, columns, self._shaped, rng)

    def _keep_count(self, k: int, rows: Floats, groups: Ints, suspect: Bools) -> Ints:
        """Share k centres among the groups whose readings go on. The others lose theirs if need be."""
        live = self._goes_on(rows[:, COUNT], groups)[groups]
        if not live.any():
            return groups
        rows, current = rows[live], renumber(groups[live])
        if self._is_young() and live.all():
            found = self._best_start(rows, current, k)
        elif current.max() + 1 == k and not self._memory.table.clusters["stirred"].any():
            return groups
        else:
            found = self._merge_down(rows, self._grouping(rows).split(current, suspect[live]), k)
        current = self._merge_down(rows, current, k)
        gain = self._scatter(rows, current) - self._scatter(rows, found)
        result = groups.copy()
        result[live] = (
            groups.max() + 1 + (found if found.max() > current.max() or gain > _WORTHWHILE else current)
        )
        return result

    def _goes_on(self, counts: Floats, groups: Ints) -> Bools:
        """For each group, whether its last reading is recent, by its own pace."""
        first, last = counts[np.array([members[[0, -1]] for members in members_of(groups)])].T
        sizes = np.bincount(groups)
        patience = _STOPPED_GAPS * (last - first) / sizes + 2 * self._memory.progress["turn_gap"]
        goes_on: Bools = (self._memory.count - last <= patience) | (sizes <= FEW_READINGS)
        return goes_on

    def _merge_down(self, rows: Floats, groups: Ints, k: int) -> Ints:
        if groups.max() < k:
            return groups
        columns = self._memory.columns
        return renumber(cut_cells(rows, groups, columns, columns["scale"], k)[0][k][groups])

    def _scatter(self, rows: Floats, groups: Ints) -> float:
        """The sum of the logs of the variances within groups, which no choice of scales can flatter."""
        columns = self._memory.columns
        norms = fit_table(rows, groups, columns, shaped=False).norms
        within = (norms["count"] * norms["variance"]).sum(axis=0) / np.maximum(norms["count"].sum(axis=0), 1)
        floor = columns["resolution"] ** 2 / 12 + (columns["spread"] / 30) ** 2 + 1e-300
        return float(np.log(within + floor).sum())

    def _best_start(self, rows: Floats, groups: Ints, k: int) -> Ints:
        """Seed too many centres by k-means++, and merge them down: k seeds alone often miss a regime."""
        rng, starts = self._rng(), []
        for units in (np.zeros_like(groups), groups):
            columns = self._memory.columns.copy()
            learn_scales(columns, fit_table(rows, units, columns, shaped=False))
            found = renumber(seed_cells(rows, columns, min(3 * k, len(rows)), rng, tries=2)[1])
            found = renumber(cut_cells(rows, found, columns, columns["scale"], k)[0][-1][found])
            for _ in range(3):
                learn_scales(columns, fit_table(rows, found, columns, shaped=False))
                found = renumber(lloyd(rows, found, columns, most_steps=2))
            starts.append(found)
        return min(starts, key=lambda found: self._scatter(rows, found))
