"""Holds the concept tree's arrays."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models import upkeep
from stream_cluster.models.memory import pack_records, unpack_records
from stream_cluster.models.table import Table, pool
from stream_cluster.models.tree import FLOOR, GAIN, HEAD, MEAN, NODE, NONE, PRESENT, ROOT, SQUARES, Tree

# A leaf branches only while it holds more than this many budgeted nodes' share of the weight.
_LEAF_NODES = 3.0
# In spreads within clusters. Far-flung regimes would otherwise blur the concepts of close ones.
_WIDEST_SCALE = 4.0


class ConceptTree:
    """A concept tree of at most `budget` nodes, or of any size."""

    def __init__(self, budget: int | None, width: int = 0) -> None:
        head = np.zeros(1, HEAD)
        head["budget"], head["used"], head["free"] = budget or 0, 1, NONE
        head["least_share"] = _LEAF_NODES / budget if budget else 0.0
        nodes = np.zeros(ROOT + 1, NODE)
        nodes["parent"] = nodes["child"] = nodes["sibling"] = NONE
        self.arrays = Tree(head, nodes, np.zeros((ROOT + 1, 3, width)), np.zeros((2, width)))
        self._grow(budget - 1 if budget else 2 * upkeep.SPARE_NODES)

    def _grow(self, count: int) -> None:
        head, nodes, stats, units = self.arrays
        added = np.zeros(count, NODE)
        added["parent"] = added["child"] = NONE
        added["sibling"] = np.append(np.arange(1, count) + len(nodes), head["free"])
        head["free"] = len(nodes)
        stats = np.concatenate([stats, np.zeros((count, *stats.shape[1:]))])
        self.arrays = Tree(head, np.concatenate([nodes, added], dtype=NODE), stats, units)

    def add_column(self, position: int, values: int) -> None:
        """As `Memory.add_column`. Call `rescale` next."""
        head, nodes, stats, units = self.arrays
        stats = np.insert(stats, position, 0.0, axis=2)
        if values > 1:
            stats[:, PRESENT, position] = stats[:, PRESENT, position - 1]
        head["numeric"] += values == 0
        self.arrays = Tree(head, nodes, stats, np.insert(units, position, 0.0, axis=1))

    def rescale(self, columns: Records, acuity: float) -> None:
        """Score in the columns' present units. The statistics are in the sensors' units, and stay."""
        units, known = self.arrays.units, columns["within"] > 0
        scale = np.where(known, np.minimum(columns["spread"], _WIDEST_SCALE * columns["within"]), 0.0)
        gain = np.where(columns["values"] > 0, 1.0, scale / (2 * math.sqrt(math.pi)))
        units[GAIN], units[FLOOR] = gain * columns["importance"], (acuity * scale) ** 2
        upkeep.rescore(self.arrays, 1.0)

    def learn(self, rows: Floats) -> None:
        while (done := upkeep.learn_rows(self.arrays, rows)) < len(rows):
            rows = rows[done:]
            self._grow(len(self.arrays.nodes))

    def children(self, node: int) -> list[int]:
        """A node's children, heaviest first."""
        nodes = self.arrays.nodes
        found = np.flatnonzero(nodes["parent"] == node)
        return list(found[np.argsort(-nodes["weight"][found], kind="stable")].tolist())

    def depth(self) -> int:
        parents, depth = self.arrays.nodes["parent"], 0
        level = parents[parents != NONE]
        while len(level):
            level, depth = parents[level[level != ROOT]], depth + 1
        return depth

    def leaves(self) -> Ints:
        nodes = self.arrays.nodes
        return np.flatnonzero((nodes["child"][ROOT:] == NONE) & (nodes["weight"][ROOT:] > 0)) + ROOT

    def moments(self, nodes: Ints | int) -> tuple[Floats, Floats, Floats]:
        """For each column: the weight of readings that had it, their mean, and their variance."""
        stats = self.arrays.stats[nodes]
        present = stats[..., PRESENT, :]
        return present, stats[..., MEAN, :], stats[..., SQUARES, :] / np.maximum(present, 1e-300)

    def category_utility(self) -> float:
        """Of the root's partition."""
        nodes, children = self.arrays.nodes, self.children(ROOT)
        if not children:
            return 0.0
        return float(
            (nodes["score"][children].sum() - nodes[ROOT]["score"]) / nodes[ROOT]["weight"] / len(children)
        )

    def utility_of(self, table: Table) -> float:
        """The category utility of a partition into these clusters, in this tree's units."""
        weights, norms = table.clusters["weight"], table.norms
        # A rare cluster's statistics rest on more readings than it weighs.
        present = weights[:, None] * norms["count"] / (norms["count"].max(axis=1, keepdims=True) + 1e-300)
        mean, variance = pool(present, norms["mean"], norms["variance"])
        flat = ConceptTree(len(weights) + 1, len(mean))
        head, nodes, stats, units = flat.arrays
        head["numeric"], units[:] = self.arrays.head["numeric"], self.arrays.units
        nodes["parent"][ROOT + 1 :], nodes["weight"][ROOT:] = ROOT, [weights.sum(), *weights]
        stats[ROOT:, PRESENT] = np.vstack([present.sum(axis=0), present])
        stats[ROOT:, MEAN] = np.vstack([mean, norms["mean"]])
        stats[ROOT:, SQUARES] = np.vstack([variance, norms["variance"]]) * stats[ROOT:, PRESENT]
        upkeep.rescore(flat.arrays, 1.0)
        return flat.category_utility()

    def classify(self, rows: Floats, clock: float) -> Ints:
        """The leaf that each row reaches."""
        leaves = np.empty(len(rows), np.int64)
        upkeep.classify(self.arrays, rows, self.reading_weight(clock), leaves)
        return leaves

    def reading_weight(self, clock: float) -> float:
        """What a new reading weighs in the tree."""
        return float(2.0 ** min(clock - self.arrays.head["clock"][0], 60))

    def to_state(self) -> dict[str, Any]:
        head, units = self.arrays.head, self.arrays.units.copy()
        nodes, stats = self.arrays.nodes.copy(), self.arrays.stats.copy()
        # The working places hold only leftovers.
        stats[:ROOT], nodes["weight"][:ROOT], nodes["score"][:ROOT] = 0.0, 0.0, 0.0
        return {"head": pack_records(head), "nodes": pack_records(nodes), "stats": stats, "units": units}

    def load(self, state: Mapping[str, Any]) -> None:
        head, nodes = unpack_records(state["head"], HEAD), unpack_records(state["nodes"], NODE)
        self.arrays = Tree(head, nodes, np.array(state["stats"]), np.array(state["units"]))
