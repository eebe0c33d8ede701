"""Decides how many regimes the recent readings hold, starting from the clusters as they are."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints, Records
from stream_cluster.models.cuts import best_field_cut
from stream_cluster.models.labelling import nearest
from stream_cluster.models.scales import FAR_WIDER
from stream_cluster.models.strays import FEWEST_STRAYS
from stream_cluster.models.table import fit_table, gaps_between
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
_FAR_SIGMAS = 15.0
_FEWEST_ROWS = 4
_NEIGHBOURS = 3
_POLISH_ROUNDS = 3
_FEW_PARTS, _MOST_PARTS = 8, 64
_CLEAR_SILHOUETTE = 0.4

# Takes the rows of two groups, and gives the evidence for a border and their gap in sigmas.
BorderTest = Callable[[Ints, Ints], tuple[float, float]]


def renumber(groups: Ints) -> Ints:
    """The same groups, numbered from 0 without gaps."""
    numbers: Ints = (np.bincount(groups) > 0).cumsum() - 1
    return numbers[groups]


def members_of(groups: Ints) -> list[Ints]:
    """The rows of each group, in order."""
    order = groups.astype(np.int16).argsort(kind="stable")  # Short integers sort by radix.
    return [order[start:stop] for start, stop in pairwise([0, *np.bincount(groups).cumsum().tolist()])]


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
        parts, _ = self._join(members_of(self.split(groups, suspect)), *_STANDING_BORDER, self._border)
        return self._to_groups(parts)[1]

    def _start_afresh(self, groups: Ints) -> Ints:
        """Many close regimes can be plain in the whole, while no one group has the readings to show it."""
        if self._gaps(self._rows, groups).min() > _FAR_SIGMAS**2:
            return groups
        members = np.arange(len(groups))
        cells, cuts, silhouettes = self._cut(members)
        best = int(silhouettes.argmax())
        if silhouettes[best] < _CLEAR_SILHOUETTE or best <= max(groups.max() + 1, _FEW_PARTS):
            return groups
        parts, _ = self._join(members_of(self._polish(self._rows, cuts[best][cells])), *_NEW_BORDER)
        # Wild readings make all the standing clusters look like one.
        sizes = np.bincount(groups)
        swallowed = max(
            np.count_nonzero(np.bincount(groups[part], minlength=len(sizes)) == sizes) for part in parts
        )
        return self._to_groups(parts)[1] if len(parts) > len(sizes) and swallowed < 2 else groups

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
                return [piece for part in self._far_apart(parts) for piece in self._split(part)]
        return [members]

    def _far_apart(self, parts: list[Ints]) -> list[Ints]:
        """Join faint borders that would ride on the evidence for a gulf. They get their own trial later."""
        if len(parts) < 3:
            return parts
        borders = {(a, b): self._valley(parts[a], parts[b]) for a, b in self._neighbours(parts)}
        if max(gap for _, gap in borders.values()) < _FAR_SIGMAS:
            return parts
        joined, _ = self._join(parts, _LEAST_SPLIT_EVIDENCE, _FAR_SIGMAS / 2)
        return joined if len(joined) > 1 else parts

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
        yield best_field_cut(self._blurred[members], _FEWEST_ROWS)
        missing = np.isnan(self._blurred[members])
        halves = np.abs(missing.mean(axis=0) - 0.5)
        if halves.min() < 0.49:
            yield missing[:, halves.argmin()].astype(np.int64)

    def _polish(self, rows: Floats, groups: Ints) -> Ints:
        """A few rounds of fitting clusters and handing each row to the nearest."""
        groups = renumber(groups)
        for _ in range(_POLISH_ROUNDS if groups.any() else 0):
            table = fit_table(rows, groups, self._columns, self._shaped)
            sizes = table.clusters["size"]
            table.clusters["active"] = sizes >= min(_FEWEST_ROWS, sizes.max())
            groups = nearest(rows, table)
        return renumber(groups)

    def _join(
        self, parts: list[Ints], least_evidence: float, widest_gap: float, test: BorderTest | None = None
    ) -> tuple[list[Ints], float]:
        """Join neighbours with no valley between them, nearest first. Also sums the remaining evidence."""
        living, test = dict(enumerate(parts)), test or self._valley
        borders = {(a, b): test(parts[a], parts[b]) for a, b in self._neighbours(parts)}

        def is_weak(pair: tuple[int, int]) -> bool:
            return borders[pair][0] < least_evidence and borders[pair][1] < widest_gap

        while weak := list(filter(is_weak, borders)):
            # Small parts may show a valley only once they are joined. Large ones would show it now.
            if len(weak) == len(borders) and sum(map(len, parts)) > 4 * _FEWEST_ROWS * len(living):
                return [np.sort(np.concatenate(parts))], 0.0
            keep, drop = joined = min(weak, key=lambda pair: borders[pair][1])
            living[keep] = np.sort(np.concatenate([living[keep], living.pop(drop)]))
            touched = [pair for pair in borders if keep in pair or drop in pair]
            for pair in touched:
                del borders[pair]
            for other in sorted({part for pair in touched for part in pair}.difference(joined)):
                borders[keep, other] = test(living[keep], living[other])
        if len(living) == 1:
            return list(living.values()), 0.0
        weakest = dict.fromkeys(living, math.inf)
        for pair, (evidence, _) in borders.items():
            weakest.update({part: min(weakest[part], evidence) for part in pair})
        return list(living.values()), (sum(weakest.values()) - least_evidence * (len(living) - 2)) / 2

    def _valley(self, first: Ints, second: Ints) -> tuple[float, float]:
        return valley(self._blurred, np.concatenate([first, second]), len(first), self._columns)

    def _border(self, first: Ints, second: Ints) -> tuple[float, float]:
        """A tight cluster inside a far wider one has no valley around it, but is another regime."""
        evidence, gap = self._valley(first, second)
        if evidence < _STANDING_BORDER[0]:
            sides = np.repeat([0, 1], [len(first), len(second)])
            norms = fit_table(
                self._blurred[np.append(first, second)], sides, self._columns, shaped=False
            ).norms
            narrow, wide = np.sort(
                norms["variance"][:, (norms["count"] >= FEWEST_STRAYS).all(axis=0)], axis=0
            )
            # In a few fields only, the tight one may be a sensor at the end of its range.
            if np.count_nonzero(wide > FAR_WIDER**2 * narrow) > len(wide) / 2:
                return math.inf, gap
        return evidence, gap

    def _neighbours(self, parts: list[Ints]) -> list[tuple[int, int]]:
        if len(parts) <= _NEIGHBOURS + 1:
            return list(combinations(range(len(parts)), 2))
        members, groups = self._to_groups(parts)
        gaps = self._gaps(self._rows[members], groups)
        closest = np.argsort(gaps, axis=1, kind="stable")[:, :_NEIGHBOURS].tolist()
        return sorted({(min(a, b), max(a, b)) for a, others in enumerate(closest) for b in others if a != b})

    def _gaps(self, rows: Floats, groups: Ints) -> Floats:
        """The squared sigmas between each two groups."""
        norms = fit_table(rows, groups, self._columns, shaped=False).norms
        gaps = gaps_between(norms, norms)
        np.fill_diagonal(gaps, np.inf)
        return gaps

    def _to_groups(self, parts: list[Ints]) -> tuple[Ints, Ints]:
        members = np.concatenate(parts)
        order = np.argsort(members)
        return members[order], np.repeat(np.arange(len(parts)), [len(part) for part in parts])[order]
