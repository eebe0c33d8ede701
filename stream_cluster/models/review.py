"""The periodic review: found new clusters, regroup, hand out ids, and notice silence and drift."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints, Records
from stream_cluster.models.describing import moves_from
from stream_cluster.models.grouping import MAX_CLUSTERS, members_of, renumber
from stream_cluster.models.labelling import OUTLIER_STRAIN, judge
from stream_cluster.models.learning import CLOCK, COUNT, LEARNED_AS, WEIGHT, is_silent
from stream_cluster.models.memory import Memory
from stream_cluster.models.scales import FAR_WIDER, learn_resolutions, learn_scales, wild_values
from stream_cluster.models.strays import FEWEST_STRAYS, find_regime
from stream_cluster.models.table import FEW_READINGS, Table, fit_table, gaps_between, refresh_all
from stream_cluster.tracking.description import EventKind
from stream_cluster.tracking.drift import DRIFT_SPREADS, is_beyond_chance, total_drift
from stream_cluster.tracking.identity import trace

MAX_DORMANT = 64
_SAME_PLACE = 2.5
_UNVETTED_READINGS = 256
_LONGEST_REVIEW_GAP = 2**18

# Takes the recent rows, their groups, and which rows' groups may hide a new regime. Returns better groups.
Regroup: TypeAlias = Callable[[Floats, Ints, Bools], Ints]


class Change(NamedTuple):
    kind: EventKind
    cluster: int
    others: list[int]


def places_of(rows: Floats, table: Table) -> Ints:
    """The place in the table of the active cluster that learned each row, or -1."""
    active = np.flatnonzero(table.clusters["active"])
    if not len(active):
        return np.full(len(rows), -1)
    ids = table.clusters["id"][active]
    order = np.argsort(ids)
    found = order[np.searchsorted(ids, rows[:, LEARNED_AS], sorter=order).clip(max=len(ids) - 1)]
    return np.where(ids[found] == rows[:, LEARNED_AS], active[found], -1)


class Review:
    """One review of a model's memory. It leaves the changes it made in `changes`."""

    def __init__(self, memory: Memory, shaped: bool) -> None:
        self._memory, self._shaped, self._progress = memory, shaped, memory.progress[0]
        self._unvetted = memory.count < _UNVETTED_READINGS
        self._refitted = False
        self.changes: list[Change] = []

    def take_newcomers(self, fewest: int) -> list[Floats]:
        """Take out of the strays each group of rows that is a new regime."""
        memory, strays, newcomers = self._memory, self._memory.strays.read(), []
        self._progress["stray_patience"] = max(FEWEST_STRAYS // 2, len(strays) // 16)
        self._learn_new_fields(strays)
        if not len(memory.table.clusters):
            tame = (
                ~wild_values(strays[:, : len(memory.columns)]).any(axis=1)
                if len(strays)
                else np.zeros(0, bool)
            )
            newcomers, strays = [strays[tame]] if tame.any() else [], strays[~tame]
        elif memory.table.clusters["active"].sum() < MAX_CLUSTERS:
            while (
                found := find_regime(strays, memory.table, memory.columns, memory.count, fewest)
            ) is not None:
                newcomers.append(strays[found])
                strays = np.delete(strays, found, axis=0)
        memory.strays.write(strays)
        return newcomers

    def _learn_new_fields(self, strays: Floats) -> None:
        """Give units to the columns that have enough values by now, and their norms to the clusters."""
        memory = self._memory
        if memory.columns["within"].all():
            return
        sample = memory.sample.read()
        rows = np.concatenate([sample, strays])
        new = (~np.isnan(rows[:, : len(memory.columns)])).sum(axis=0) >= min(2 * FEW_READINGS, len(rows) / 2)
        new = np.flatnonzero(new & (memory.columns["within"] == 0))
        if not len(new) or not len(rows):
            return
        rows[:, new] = np.where(wild_values(rows[:, new]), np.nan, rows[:, new])
        columns, sample = memory.columns.copy(), rows[: len(sample)]
        learn_scales(columns, fit_table(rows, np.zeros(len(rows), np.int64), columns, shaped=False))
        memory.columns[new], self._unvetted = columns[new], True
        memory.sample.write(sample)
        places = places_of(sample, memory.table)
        if (places >= 0).any():
            norms = fit_table(sample[places >= 0], places[places >= 0], columns, shaped=False).norms
            _set_reference(norms)
            memory.table.norms[: len(norms), new] = norms[:, new]
        refresh_all(*memory.table, memory.columns)

    def regroup(self, newcomers: list[Floats], regroup: Regroup) -> None:
        """Put the newcomers among the recent readings, let the model regroup them, and carry the ids over."""
        memory, sample = self._memory, self._memory.sample.read()
        self._retire_silent()
        before = places_of(sample, memory.table)
        rows, before = np.concatenate([sample[before >= 0], *newcomers]), before[before >= 0]
        if not len(rows):
            return
        known = len(memory.table.clusters)
        groups = np.concatenate([before, *(np.full(len(new), known + n) for n, new in enumerate(newcomers))])
        if newcomers:
            order = np.argsort(rows[:, COUNT])
            rows, groups = rows[order], groups[order]
        learn_resolutions(memory.columns, rows)
        if newcomers:
            learn_scales(memory.columns, fit_table(rows, renumber(groups), memory.columns, shaped=False))
        routine = memory.count >= self._progress["next_review"]
        suspect = (
            np.append(memory.table.clusters["stirred"] > 0, [True] * len(newcomers))[groups] + routine > 0
        )
        after = renumber(regroup(rows, renumber(groups), suspect))
        before = np.where(groups < known, groups, -1)
        wild = self._wild_rows(rows, after) if self._unvetted else np.zeros(len(rows), bool)
        rows, before, after, tainted = rows[~wild], before[~wild], after[~wild], set(after[wild].tolist())
        rows[:, LEARNED_AS] = self._adopt(rows, before, after, tainted)[after]
        memory.sample.write(rows)

    def _wild_rows(self, rows: Floats, groups: Ints) -> Bools:
        """Spikes that got in while no cluster was tight enough to turn them away."""
        wild = np.zeros(len(rows), bool)
        for members in members_of(groups):
            if len(members) >= FEWEST_STRAYS:
                wild[members] = wild_values(rows[members, : len(self._memory.columns)]).any(axis=1)
        return wild & (np.bincount(groups, wild) < np.bincount(groups) / 2)[groups]

    def _adopt(self, rows: Floats, before: Ints, after: Ints, tainted: set[int]) -> Ints:
        """Rebuild the table around the new groups, and return their ids. Tainted ones are fitted anew."""
        old, fresh = self._memory.table, self._fit(rows, after)
        lineages = trace(before, after, old.clusters["size"].tolist())
        # A cluster with no recent readings took no part in the regrouping.
        absent = np.bincount(before + 1, minlength=len(old.clusters) + 1)[1:] == 0
        kept = absent.copy()
        for group, (heir_of, split_from, unchanged) in enumerate(lineages):
            narrowed = _far_wider_share(old.norms, fresh.norms[group], self._memory.columns)
            # A tight regime that is left where a wild one was has nothing else in common with it.
            for place in [place for place in heir_of if narrowed[place] > 0.5]:
                heir_of.remove(place)
                self.retire(place)
                kept[place], unchanged, self._refitted = True, False, True
            others = old.clusters["id"][heir_of[1:] if heir_of else split_from].tolist()
            if heir_of:
                home: int | None = heir_of[0]
            else:
                widened = _far_wider_share(fresh.norms[group], old.norms, self._memory.columns)
                home = _same_place(fresh.take([group]), old, kept & (narrowed <= 0.5) & (widened <= 0.5))
            if home is None:
                fresh.clusters[group]["id"] = self._progress["next_id"]
                self._progress["next_id"] += 1
                self._note("split" if others else "born", fresh, group, others)
                continue
            # Else wild readings would widen a cluster for dozens of half-lives.
            refit = group in tainted or narrowed[home] > 0
            _inherit(fresh, group, old, home, unchanged and not refit, len(heir_of) > 1 or refit)
            self._refitted |= refit
            kept[home] = False
            if (retirement := Change("dormant", int(old.clusters[home]["id"]), [])) in self.changes:
                self.changes.remove(retirement)
            elif not old.clusters[home]["active"]:
                self._note("returned", fresh, group, [])
            elif len(heir_of) > 1:
                self._note("merged", fresh, group, others)
                taken_in = heir_of[1:]
                kept[taken_in], old.clusters["active"][taken_in], old.clusters["mute"][taken_in] = True, 0, 1
        self._memory.table = fresh.plus(old.take(kept))
        return fresh.clusters["id"]

    def _fit(self, rows: Floats, groups: Ints) -> Table:
        table = fit_table(rows, groups, self._memory.columns, self._shaped)
        clusters, faded = table.clusters, rows[:, WEIGHT] * 0.5 ** (self._progress["clock"] - rows[:, CLOCK])
        clusters["size"] = clusters["usual_weight"] = np.bincount(groups, rows[:, WEIGHT])
        clusters["weight"] = np.bincount(groups, faded)
        members = members_of(groups)
        first, last = rows[[group[0] for group in members]], rows[[group[-1] for group in members]]
        clusters["born"], clusters["last_seen"], clusters["last_clock"] = (
            first[:, COUNT],
            last[:, COUNT],
            last[:, CLOCK],
        )
        memory = np.maximum(clusters["weight"], self._progress["least_memory"])
        table.norms["count"] = np.minimum(table.norms["count"], memory[:, None])
        _set_reference(table.norms)
        return table

    def _retire_silent(self) -> None:
        clusters = self._memory.table.clusters
        # The last cluster to have had a reading stays, so that every reading gets a label.
        silent = is_silent(clusters, self._progress) & (
            clusters["last_seen"] < clusters["last_seen"].max(initial=0)
        )
        for place in np.flatnonzero(silent & (clusters["active"] > 0)).tolist():
            self.retire(place)

    def retire(self, place: int) -> None:
        """Make a cluster dormant."""
        self._memory.table.clusters[place]["active"] = 0
        self._note("dormant", self._memory.table, place, [])

    def finish(self) -> None:
        """Rescale, look for drift, and set the time of the next review."""
        memory = self._memory
        clusters, norms = memory.table
        learn_scales(memory.columns, memory.table)
        refresh_all(clusters, norms, memory.columns)
        self._watch_drift()
        self._mute_wild()
        norms["reviewed"], norms["reviewed_variance"], clusters["unease"] = (
            norms["mean"],
            norms["variance"],
            0.0,
        )
        clusters["stirred"] = 0
        strays = memory.strays.read()
        memory.strays.write(strays[judge(strays, memory.table)[1] > OUTLIER_STRAIN])
        self._schedule()

    def _schedule(self) -> None:
        """Routine reviews grow rare while nothing changes. A stirred cluster calls for one itself."""
        progress, count = self._progress, self._memory.count
        progress["last_review"] = count
        if count < progress["next_review"]:
            progress["credit"] = max(progress["credit"] - 1, 0)
            if self._refitted or any(change.kind in ("born", "split") for change in self.changes):
                progress["review_gap"] = min(progress["review_gap"], 512)
                progress["next_review"] = min(progress["next_review"], count + 512)
            return
        if count < len(self._memory.sample.rows):
            progress["review_gap"] = count // (3 if count < 128 else 2)
        elif not (self._refitted or any(change.kind == "split" for change in self.changes)):
            progress["review_gap"] = min(4 * progress["review_gap"], _LONGEST_REVIEW_GAP)
        progress["next_review"] = count + progress["review_gap"]

    def forget_surplus(self) -> None:
        """Drop the dormant clusters that were smallest and have been gone longest."""
        clusters = self._memory.table.clusters
        dormant = np.flatnonzero(clusters["active"] == 0)
        worth = clusters["size"][dormant] / (self._memory.count + 1 - clusters["last_seen"][dormant])
        forgotten = dormant[np.argsort(-worth, kind="stable")[MAX_DORMANT:]]
        self._memory.table = self._memory.table.take(np.delete(np.arange(len(clusters)), forgotten))

    def _mute_wild(self) -> None:
        """Else a cluster of a fault's wild readings would, once dormant, excuse every later outlier."""
        clusters, norms = self._memory.table
        active = norms[clusters["active"] > 0]
        for cluster_id in {change.cluster for change in self.changes if change.kind == "dormant"}:
            own = norms[clusters["id"] == cluster_id]
            shared = (own["count"] > 0) & (active["count"] > 0)
            outside = shared & (
                (active["mean"] - own["mean"]) ** 2 > 9 * own["variance"] + 1e-12 * own["mean"] ** 2
            )
            covered = shared.any(axis=1) & ~outside.any(axis=1)
            clusters["mute"][clusters["id"] == cluster_id] |= np.count_nonzero(covered) > 1

    def _watch_drift(self) -> None:
        memory = self._memory
        clusters, norms = memory.table
        moves, chances = moves_from(memory, "announced")
        for place in np.flatnonzero(clusters["active"]).tolist():
            if total_drift(moves[place], chances[place]) < DRIFT_SPREADS:
                continue
            recent = memory.sample.read()
            recent = recent[recent[:, LEARNED_AS] == clusters[place]["id"], : len(memory.columns)]
            if is_beyond_chance(moves[place], chances[place], clusters[place]["wobble"], recent):
                norms["announced"][place] = norms["mean"][place]
                self._note("drifted", memory.table, place, [])

    def _note(self, kind: EventKind, table: Table, place: int, others: list[int]) -> None:
        self.changes.append(Change(kind, int(table.clusters[place]["id"]), others))


def _set_reference(norms: Records) -> None:
    norms["reference"] = norms["announced"] = norms["mean"]
    norms["seen"] = norms["reference_count"] = norms["count"]
    norms["reference_variance"] = norms["variance"]


def _same_place(group: Table, old: Table, candidates: Bools) -> int | None:
    """The cluster, among those with no recent readings, that stood where a new group stands."""
    if not candidates.any():
        return None
    shared = ((group.norms["count"] > 0) & (old.norms["count"] > 0)).sum(axis=1)
    chance = shared / group.clusters["size"][0]
    gaps = np.where(candidates, gaps_between(group.norms, old.norms)[0] - chance, np.inf)
    near = np.flatnonzero(gaps < _SAME_PLACE**2)
    return int(near[np.lexsort((gaps[near], old.clusters["mute"][near]))[0]]) if len(near) else None


def _far_wider_share(wide: Records, tight: Records, columns: Records) -> Floats:
    """The share of the numeric columns in which some norms are far wider than others."""
    far_wider = wide["variance"] > FAR_WIDER**2 * (tight["variance"] + columns["resolution"] ** 2)
    far_wider &= tight["count"] > 4 * FEW_READINGS
    share: Floats = far_wider.sum(axis=1) / max(np.count_nonzero(columns["values"] == 0), 1)
    return share


def _inherit(fresh: Table, group: int, old: Table, home: int, unchanged: bool, new_reference: bool) -> None:
    cluster, norms, past = fresh.clusters[group], fresh.norms[group], old.clusters[home]
    if unchanged:
        loadings = norms["loading"].copy()
        fresh.clusters[group], fresh.norms[group] = past, old.norms[home]
        norms["loading"] = loadings
        return
    cluster["id"], cluster["born"] = past["id"], min(past["born"], cluster["born"])
    for name in ("size", "usual_weight"):
        cluster[name] = max(past[name], cluster[name]) if past["active"] else past[name] + cluster[name]
    if not new_reference and past["born"] < fresh.clusters["born"].min() - 1:
        for name in ("seen", "reference", "reference_variance", "reference_count", "announced"):
            norms[name] = old.norms[home][name]
