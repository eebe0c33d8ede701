"""Batch k-means."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.arguments import check_field_weights, is_count, require
from stream_cluster.models.encoding import decode, encode, fields_of, means_of, units_of
from stream_cluster.models.fields import Value
from stream_cluster.models.frames import series_like, to_columns
from stream_cluster.models.lloyd import nearest_centre, seed_cells
from stream_cluster.models.table import COLUMN, fit_table

_STARTS = ("k-means++", "random")


class _Run(NamedTuple):
    inertia: float
    centres: Floats
    groups: Ints
    steps: int


class KMeans:
    """k-means on a whole table: Lloyd's steps, until no row changes its cluster.

    It follows scikit-learn's `KMeans`, and also takes nominal fields and missing values. Unlike the online
    models, it measures distances in the fields' raw units unless `scale` is set.

    Parameters
    ----------
    n_clusters
        The number of centres.
    init
        "k-means++", "random" for rows drawn at random, or the first centres as a table like the data.
    n_init
        How many starts to try. The one that ends with the least inertia is kept.
    max_iter
        The most steps from one start.
    scale
        Whether to measure each numeric field in its standard deviation. Centres stay in real units.
    field_weights
        How much a field counts in distances, by name. The default is 1.
    random_state
        Makes the starts repeatable.

    Examples
    --------
    >>> from stream_cluster import KMeans
    >>> model = KMeans(2, init=[[0, 0], [9, 9]]).fit([[1, 1], [1, 3], [8, 8], [10, 8]])
    >>> model.labels_.tolist(), model.cluster_centers_.tolist(), model.inertia_
    ([0, 0, 1, 1], [[1.0, 2.0], [9.0, 8.0]], 4.0)

    References
    ----------
    [^1]: Lloyd, S. (1982). Least squares quantization in PCM. IEEE Transactions on Information Theory 28.
    [^2]: Arthur, D. and Vassilvitskii, S. (2007). k-means++: the advantages of careful seeding. SODA 2007.

    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        scale: bool = False,
        field_weights: Mapping[Any, float] | None = None,
        random_state: int | None = 0,
    ) -> None:
        for name, count in {"n_clusters": n_clusters, "n_init": n_init, "max_iter": max_iter}.items():
            require(is_count(count, 1), name, count, "a whole number from 1")
        known = init in _STARTS if isinstance(init, str) else hasattr(init, "__len__")
        require(known, "init", init, '"k-means++", "random" or a table of centres')
        require(isinstance(scale, bool), "scale", scale, "True or False")
        seeded = random_state is None or is_count(random_state, 0)
        require(seeded, "random_state", random_state, "a whole number from 0, or None")
        check_field_weights(field_weights)
        self.n_clusters, self.init, self.n_init, self.max_iter = n_clusters, init, n_init, max_iter
        self.scale, self.field_weights, self.random_state = scale, field_weights, random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the rows of an array, a data frame or a dict of columns. `y` is not used."""
        table = to_columns(X)
        self._fields = fields_of(table)
        rows = encode(self._fields, table)
        filled = ~np.isnan(rows).all(axis=1)
        rows = rows if filled.all() else rows[filled]
        if len(rows) < self.n_clusters:
            raise ValueError(f"n_clusters is {self.n_clusters}, but only {len(rows)} rows have values.")
        self._columns: Records = np.zeros(self._fields.width, COLUMN)
        self._columns["mean"] = means_of(rows)
        self._columns["scale"] = units_of(self._fields, rows, self.scale, self.field_weights)
        best = min((self._converge(rows, start) for start in self._starts(rows)), key=lambda run: run.inertia)
        self.inertia_, self.cluster_centers_, self.n_iter_ = best.inertia, best.centres, best.steps
        self.labels_ = np.full(table.length, -1)
        self.labels_[filled] = best.groups
        return self

    def predict(self, X: Any) -> Any:
        """Each row's nearest centre, or -1 if it has no values: a series for a data frame, else an array."""
        if not hasattr(self, "cluster_centers_"):
            raise ValueError("Call fit before predict.")
        rows = self._rows(X, "X")
        groups = nearest_centre(rows, self.cluster_centers_, self._columns)
        return series_like(X, np.where(np.isnan(rows).all(axis=1), -1, groups))

    def fit_predict(self, X: Any, y: object = None) -> Any:
        """`fit`, and then `labels_` in the form that `predict` gives."""
        return series_like(X, self.fit(X).labels_)

    @property
    def centers(self) -> dict[int, dict[Hashable, float | Value]]:
        """For each cluster, the mean of each numeric field and the commonest value of each nominal one."""
        table = decode(self._fields, self.cluster_centers_)
        plain = {name: each if isinstance(each, list) else each.tolist() for name, each in table.items()}
        return {c: {name: each[c] for name, each in plain.items()} for c in range(self.n_clusters)}

    def _rows(self, table: Any, argument: str) -> Floats:
        columns, fitted = to_columns(table), dict.fromkeys(self._fields.column_names())
        given = columns.numeric.keys() | columns.nominal.keys()
        unnamed = all(isinstance(name, int) for name in given)
        if unnamed and len(given) == self._fields.width and not self._fields.nominal:
            numeric = dict(zip(fitted, columns.numeric.values(), strict=False))
            return encode(self._fields, columns._replace(numeric=numeric))
        if given.isdisjoint(fitted) or (unnamed and given != fitted.keys()):
            raise ValueError(f"{argument} must have the fields {list(fitted)}, not {sorted(given, key=str)}.")
        return encode(self._fields, columns)

    def _starts(self, rows: Floats) -> Iterator[Floats]:
        k, rng = self.n_clusters, np.random.default_rng(self.random_state)
        if not isinstance(self.init, str):
            centres = self._rows(self.init, "init")
            if len(centres) != k:
                raise ValueError(f"n_clusters is {k}, but init has {len(centres)} centres.")
            yield centres
            return
        for _ in range(self.n_init):
            if self.init == "random":
                yield rows[rng.choice(len(rows), k, replace=False)]
            else:
                yield rows[seed_cells(rows, self._columns, k, rng, tries=2 + int(math.log(k)))[0]]

    def _converge(self, rows: Floats, start: Floats) -> _Run:
        centres = np.where(np.isnan(start), self._columns["mean"], start)
        groups, steps = nearest_centre(rows, centres, self._columns), 1
        for _ in range(self.max_iter):
            before = self._fill_empty(rows, groups, centres)
            norms = fit_table(rows, before, self._columns, shaped=False).norms
            # A centre stays where it was in a field that none of its rows has.
            np.copyto(centres[: len(norms)], norms["mean"], where=norms["count"] > 0)
            groups, steps = nearest_centre(rows, centres, self._columns), steps + 1
            if np.array_equal(before, groups):
                break
        inertia = float(self._squared_distances(rows, centres[groups]).sum())
        return _Run(inertia, centres, groups, min(steps, self.max_iter))

    def _fill_empty(self, rows: Floats, groups: Ints, centres: Floats) -> Ints:
        """Give each centre that has no rows one of those that lie farthest from their own."""
        empty = np.flatnonzero(np.bincount(groups, minlength=len(centres)) == 0)
        if not len(empty):
            return groups
        distances = self._squared_distances(rows, centres[groups])
        farthest = np.argsort(-distances, kind="stable")[: len(empty)]
        # A row that only rounding keeps from its centre would be passed back and forth for ever.
        farthest = farthest[distances[farthest] > 1e-24 * self._squared_distances(rows[farthest], 0.0)]
        groups = groups.copy()
        groups[farthest] = empty[: len(farthest)]
        return groups

    def _squared_distances(self, rows: Floats, centres: Floats | float) -> Floats:
        distances: Floats = np.nansum(((rows - centres) / self._columns["scale"]) ** 2, axis=1)
        return distances
