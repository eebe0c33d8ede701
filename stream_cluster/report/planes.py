"""The flat views on which readings are drawn, and the cells of k-means on them."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.encoding import ColumnKey
from stream_cluster.report.groupings import Centres, Grouping, Space
from stream_cluster.report.wording import short

_CANDIDATES = 12
_TRIAL_READINGS = 2000
_WORTH_A_BLEND = 0.1


class Plane(NamedTuple):
    """A row's place is `(row[columns] - origin) @ axes.T`. With one field, y is the reading's number."""

    kind: Literal["field", "fields", "blend"]
    names: tuple[str, str]
    columns: Ints
    origin: Floats
    axes: Floats
    points: Floats
    """Each reading's place, or NaN."""

    @property
    def undrawn(self) -> int:
        return int(np.isnan(self.points).any(axis=1).sum())

    def costs(self, centres: Centres) -> Floats:
        """For each centre, a, b and c: of their places, the nearest to (x, y) has the least ax + by + c."""
        places = (centres.rows[:, self.columns] - self.origin) @ self.axes.T
        weights = np.ones(2) if self.kind == "blend" else self.axes @ centres.units[self.columns] ** -2
        return np.column_stack([-2 * places * weights, places**2 @ weights])


def ranked_columns(space: Space, grouping: Grouping) -> Ints:
    """The columns, from the one that differs most between clusters."""
    fitting = grouping.fitting & space.sound
    points, groups = np.nan_to_num(space.points(fitting)), grouping.clusters[fitting]
    between = np.zeros(len(space.keys))
    for group in np.unique(groups):
        between += points[groups == group].sum(axis=0) ** 2 / np.count_nonzero(groups == group)
    return np.lexsort((~points.any(axis=0), -(between / max(len(points), 1)).round(9)))


def choose_planes(space: Space, grouping: Grouping, numbers: Ints) -> list[Plane]:
    """The fields that part the clusters best, and a blend of all fields if that shows much more."""
    numeric = space.numeric(ranked_columns(space, grouping).tolist())
    trial = np.flatnonzero(grouping.fitting & space.sound)
    trial = trial[:: len(trial) // _TRIAL_READINGS + 1]
    groups = grouping.clusters[trial]
    if not numeric:
        return [_blend(space)]
    pairs = [sorted(pair) for pair in combinations(numeric[:_CANDIDATES], 2)] or [numeric]
    points = space.points(trial)
    clarity, pair = max(((_clarity(points[:, pair], groups), pair) for pair in pairs), key=lambda x: x[0])
    planes = [_of_fields(space, pair, numbers)]
    if len(space.keys) > len(pair):
        blend = _blend(space)
        if _clarity(blend.points[trial], groups)[0] > clarity[0] + _WORTH_A_BLEND:
            planes.append(blend)
    return planes


def cells(plane: Plane, centres: Centres, limits: Floats) -> dict[int, Floats]:
    """The corners of each Voronoi cell, within the lowest and the highest x and y."""
    (left, bottom), (right, top) = limits
    costs, found = plane.costs(centres), {}
    for at, cluster in enumerate(centres.ids.tolist()):
        corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]])
        for border in costs[at] - costs:
            corners = _clip(corners, corners @ border[:2] + border[2])
        if len(corners) and not (costs[:at] == costs[at]).all(axis=1).any():
            found[cluster] = corners
    return found


def share_in_own_cell(plane: Plane, centres: Centres, grouping: Grouping) -> float:
    drawn = grouping.fitting & ~np.isnan(plane.points).any(axis=1)
    costs = plane.costs(centres)
    nearest = centres.ids[(plane.points[drawn] @ costs[:, :2].T + costs[:, 2]).argmin(axis=1)]
    return np.count_nonzero(nearest == grouping.clusters[drawn]) / max(len(nearest), 1)


def _clip(corners: Floats, excess: Floats) -> Floats:
    """The part of a convex polygon where a linear function, given at the corners, is not above 0."""
    if (excess <= 0).all():
        return corners
    kept = []
    for at in range(len(corners)):
        if (excess[at - 1] <= 0) != (excess[at] <= 0):
            part = excess[at - 1] / (excess[at - 1] - excess[at])
            kept.append(corners[at - 1] + part * (corners[at] - corners[at - 1]))
        if excess[at] <= 0:
            kept.append(corners[at])
    return np.array(kept).reshape(-1, 2)


def _clarity(points: Floats, groups: Ints) -> tuple[float, float]:
    """The share of points that are nearest to their group's middle, and how clearly so."""
    whole = ~np.isnan(points).any(axis=1)
    if not whole.any():
        return 0.0, 0.0
    points, (_, groups) = points[whole], np.unique(groups[whole], return_inverse=True)
    middles = np.column_stack([np.bincount(groups, each) / np.bincount(groups) for each in points.T])
    distances = np.sqrt(((points[:, None] - middles) ** 2).sum(axis=2))
    rows = np.arange(len(points))
    own = distances[rows, groups]
    distances[rows, groups] = np.inf
    other = distances.min(axis=1)
    return round(float((own < other).sum()) / whole.size, 2), -float((own / (own + other + 1e-300)).mean())


def _of_fields(space: Space, pair: list[int], numbers: Ints) -> Plane:
    names = [short(space.keys[j][0], 32) for j in pair]
    columns, origin, axes = np.array(pair), np.zeros(len(pair)), np.eye(2, len(pair))
    if len(pair) == 2:
        return Plane("fields", (names[0], names[1]), columns, origin, axes, space.rows[:, pair])
    points = np.column_stack([space.rows[:, pair[0]], numbers])
    return Plane("field", (names[0], "reading number"), columns, origin, axes, points)


def _blend(space: Space) -> Plane:
    """The first two principal components."""
    points = np.nan_to_num(space.points(slice(None)))
    axes = np.zeros((2, len(space.keys)))
    axes[: len(space.keys)] = np.linalg.eigh(points[space.sound].T @ points[space.sound])[1].T[::-1][:2]
    leading = np.abs(axes).round(9).argmax(axis=1)
    axes *= np.sign(axes[[0, 1], leading])[:, None]
    first, second = (f"blend {n}, led by\n{_column_name(space.keys[j])}" for n, j in enumerate(leading, 1))
    places = np.where(np.isnan(space.rows).all(axis=1, keepdims=True), np.nan, points @ axes.T)
    return Plane(
        "blend", (first, second), np.arange(len(space.keys)), space.means, axes / space.units, places
    )


def _column_name(key: ColumnKey) -> str:
    name, value = key
    return short(name if value is None else f"{name} = {value}", 28)
