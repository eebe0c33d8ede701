"""Decides how many regimes the recent readings hold, starting from the clusters as they are."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints, Records
from stream_cluster.models.labelling import nearest
from stream_cluster.models.table import Table, fit_table
from stream_cluster.models.valleys import valley
from stream_cluster.models.ward import ward

MAX_CLUSTERS = 256
# A split needs much more evidence than a standing border, so that borders do not flicker.
# A border falls when both its evidence and its gap in sigmas are below these.
_LEAST_SPLIT_EVIDENCE = 8.0
_NEW_BORDER = 3.0, 4.2
_STANDING_BORDER = 1.0, 3.5
# Until there are this many rows, no border has standing.
_SETTLED_ROWS = 256
_FEWEST_ROWS = 4
_NEIGHBOURS = 3
_FEW_PARTS, _MOST_PARTS = 8, 64
_CLEAR_SILHOUETTE = 0.4


def renumber(groups: Ints) -> Ints:
    """The same groups, numbered from 0 without gaps."""
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]


def members_of(groups: Ints) -> list[Ints]:
    """The rows of each group, in order."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def cut_cells(rows: Floats, cells: Ints, columns: Records, scale: Floats, most: int) -> tuple[Ints, Floats]:
    """Ward's grouping of the cells (numbered without gaps) into up to `most` groups, with silhouettes."""
    clusters, norms = fit_table(rows, cells, columns, shaped=False)
    present = norms["count"] > 0
    overall = (norms["mean"] * norms["count"]).sum(axis=0) / np.maximum(norms["count"].sum(axis=0), 1)
    centres = np.where(present, norms["mean"] - overall, 0.0) / scale
    cuts = np.zeros((min(most, len(clusters)) + 1, len(clusters)), np.int64)
    silhouettes = np.full(len(cuts), -1.0)
    ward(centres, clusters["size"].copy(), (norms["variance"] / scale**2).sum(axis=1), cuts, silhouettes)
    return cuts, silhouettes


class Grouping:
    """Splits and joins groups of rows. Cells are the model's fine-grained view: a cell for each row."""

    def __init__(self, rows: Floats, cells: Ints, columns: Records, shaped: bool, rng: np.random.Generator):
        self._rows, self._cells, self._columns, self._shaped = rows, cells, columns, shaped
        # Blurring each value over its sensor's step keeps the steps from looking like regimes.
        shape = (len(rows), len(columns))
        self._blurred = rows[:, : len(columns)] + (rng.random(shape) - 0.5) * columns["resolution"]
        self._blurred[:, (columns["within"] == 0) | (columns["importance"] == 0)] = np.nan

    def settle(self, groups: Ints, suspect: Bools) -> Ints:
        """Split the suspect groups that hold several regimes, then join the groups that share one."""
        if suspect.all() and groups.max() > 0:
            groups = np.zeros_like(groups) if len(groups) < _SETTLED_ROWS else self._start_afresh(groups)
        parts, _ = self._join(members_of(self.split(groups, suspect)), *_STANDING_BORDER)
        return self._to_groups(parts)[1]

    def _start_afresh(self, groups: Ints) -> Ints:
        """Many close regimes can be plain in the whole, while no one group has the readings to show it."""
        members = np.arange(len(groups))
        cells, cuts, silhouettes = self._cut(members)
        best = int(silhouettes.argmax())
        if silhouettes[best] < _CLEAR_SILHOUETTE or best <= max(groups.max() + 1, _FEW_PARTS):
            return groups
        parts, _ = self._join(members_of(self._polish(self._rows, cuts[best][cells])), *_NEW_BORDER)
        return self._to_groups(parts)[1] if len(parts) > groups.max() + 1 else groups

    def split(self, groups: Ints, suspect: Bools) -> Ints:
        """Split the groups that hold several regimes, of those whose rows are marked as suspect."""
        parts = []
        for members in members_of(groups):
            parts += self._split(members) if suspect[members[0]] else [members]
        return groups if len(parts) > MAX_CLUSTERS else self._to_groups(parts)[1]

    def _split(self, members: Ints) -> list[Ints]:
        if len(members) < 2 * _FEWEST_ROWS:
            return [members]
        rows = self._rows[members]
        for proposal in self._proposals(members):
            groups = self._polish(rows, proposal)
            parts, support = self._join([members[part] for part in members_of(groups)], *_NEW_BORDER)
            if support > max(2 * math.log(len(self._rows)) - 2, _LEAST_SPLIT_EVIDENCE):
                return [piece for part in parts for piece in self._split(part)]
        return [members]

    def _cut(self, members: Ints) -> tuple[Ints, Ints, Floats]:
        """Each member's cell, and Ward's cuts of the cells in the members' own units, with silhouettes."""
        rows, columns = self._rows[members], self._columns
        norms = fit_table(rows, np.zeros(len(rows), np.int64), columns, shaped=False).norms[0]
        spread = np.sqrt(norms["variance"] + columns["resolution"] ** 2 / 12)
        scale = np.where(
            (columns["values"] > 0) | (spread == 0), columns["scale"], spread / columns["importance"]
        )
        cells = renumber(self._cells[members])
        return cells, *cut_cells(rows, cells, columns, scale, min(_MOST_PARTS, len(rows) // _FEWEST_ROWS))

    def _proposals(self, members: Ints) -> Iterator[Ints]:
        """Ways to cut a group: by the silhouette, finely, on one field, and by the presence of a field."""
        cells, cuts, silhouettes = self._cut(members)
        if cells.max() > 0:
            # Many parts are costly to test, and one blob has a middling silhouette at any number of them.
            best = int(
                (silhouettes if silhouettes.max() > _CLEAR_SILHOUETTE else silhouettes[:_FEW_PARTS]).argmax()
            )
            yield cuts[best][cells]
            if best < _FEW_PARTS < len(cuts):
                yield cuts[_FEW_PARTS][cells]
        yield _best_field_cut(self._blurred[members])
        missing = np.isnan(self._blurred[members])
        halves = np.abs(missing.mean(axis=0) - 0.5)
        if halves.min() < 0.49:
            yield missing[:, halves.argmin()].astype(np.int64)

    def _polish(self, rows: Floats, groups: Ints) -> Ints:
        """A few rounds of fitting clusters and handing each row to the nearest."""
        for _ in range(3):
            table = fit_table(rows, renumber(groups), self._columns, self._shaped)
            table.clusters["active"] = table.clusters["size"] >= min(
                _FEWEST_ROWS, table.clusters["size"].max()
            )
            groups = nearest(rows, table)
        return renumber(groups)

    def _join(self, parts: list[Ints], least_evidence: float, widest_gap: float) -> tuple[list[Ints], float]:
        """Join neighbours with no valley between them, weakest first. Also sums the remaining evidence."""
        living = dict(enumerate(parts))
        if len(living) < 2:
            return parts, 0.0
        borders = {pair: self._valley(living, pair) for pair in self._neighbours(parts)}
        while weak := [
            p for p, (found, gap) in borders.items() if found < least_evidence and gap < widest_gap
        ]:
            keep, drop = min(weak, key=lambda pair: borders[pair][1])
            living[keep] = np.sort(np.concatenate([living[keep], living.pop(drop)]))
            touched = {part for pair in borders if keep in pair or drop in pair for part in pair} - {
                keep,
                drop,
            }
            borders = {
                pair: found for pair, found in borders.items() if keep not in pair and drop not in pair
            }
            borders.update({(keep, other): self._valley(living, (keep, other)) for other in sorted(touched)})
        weakest = [
            min((e for pair, (e, _) in borders.items() if part in pair), default=np.inf) for part in living
        ]
        support = sum(weakest) / 2 - least_evidence * (len(living) - 2) / 2 if len(living) > 1 else 0.0
        return list(living.values()), support

    def _valley(self, parts: dict[int, Ints], pair: tuple[int, int]) -> tuple[float, float]:
        first, second = parts[pair[0]], parts[pair[1]]
        return valley(self._blurred, np.concatenate([first, second]), len(first), self._columns)

    def _neighbours(self, parts: list[Ints]) -> list[tuple[int, int]]:
        if len(parts) <= _NEIGHBOURS + 1:
            return list(combinations(range(len(parts)), 2))
        members, groups = self._to_groups(parts)
        gaps = gaps_between(*[fit_table(self._rows[members], groups, self._columns, shaped=False)] * 2)
        np.fill_diagonal(gaps, np.inf)
        closest = np.argsort(gaps, axis=1, kind="stable")[:, :_NEIGHBOURS].tolist()
        return sorted({(min(a, b), max(a, b)) for a, others in enumerate(closest) for b in others if a != b})

    def _to_groups(self, parts: list[Ints]) -> tuple[Ints, Ints]:
        members = np.concatenate(parts)
        order = np.argsort(members)
        return members[order], np.repeat(np.arange(len(parts)), [len(part) for part in parts])[order]


def gaps_between(first: Table, second: Table) -> Floats:
    """The squared distance between each cluster of one table and each of another, in their own sigmas."""
    gaps = np.empty((len(first.norms), len(second.norms)))
    for gap, norms in zip(gaps, first.norms, strict=True):
        variance = (norms["variance"] + second.norms["variance"]) / 2 + 0.02 / np.maximum(
            norms["precision"], 1e-300
        )
        shared = (norms["count"] > 0) & (second.norms["count"] > 0)
        gap[:] = ((norms["mean"] - second.norms["mean"]) ** 2 / variance * shared).sum(axis=1)
    return gaps


def _best_field_cut(values: Floats) -> Ints:
    """Cut on the one field and threshold that leave the two tightest sides (Kittler and Illingworth 1986)."""
    ordered = np.sort(values, axis=0)
    counts = len(values) - np.isnan(ordered).sum(axis=0)
    centred = np.nan_to_num(ordered - ordered[counts // 2 % len(values), np.arange(len(counts))])
    places = (
        np.unique(np.linspace(0, 1, 48) ** 2 * (len(values) / 2 - _FEWEST_ROWS)).astype(np.int64)
        + _FEWEST_ROWS
    )
    left = np.concatenate([places, len(values) - places])[:, None]
    right, sums, squares = counts - left, centred.cumsum(axis=0), (centred**2).cumsum(axis=0)
    low_sums, low_squares = sums[left[:, 0] - 1], squares[left[:, 0] - 1]
    with np.errstate(all="ignore"):
        whole = squares[-1] / counts - (sums[-1] / counts) ** 2
        low = low_squares / left - (low_sums / left) ** 2
        high = (squares[-1] - low_squares) / right - ((sums[-1] - low_sums) / right) ** 2
        pooled = (low * left + high * right) / counts
        cost = left * np.log((low + pooled) / 2 / whole / (left / counts) ** 2)
        cost += right * np.log((high + pooled) / 2 / whole / (right / counts) ** 2)
        # Per row of the smaller side, or a cut in any tail would win by costing nothing.
        cost /= np.sqrt(left * right)
    cost[~np.isfinite(cost) | (right < _FEWEST_ROWS)] = np.inf
    place, field = np.unravel_index(cost.argmin(), cost.shape)
    return np.where(values[:, field] >= ordered[left[place, 0], field], 1, 0)
