"""Cobweb."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.models.arguments import HalfLife, is_count, is_positive, require
from stream_cluster.models.base import Labels, OnlineClusterer, to_labels
from stream_cluster.models.concepts import ConceptTree
from stream_cluster.models.explaining import Explainer
from stream_cluster.models.fields import Reading, Value
from stream_cluster.models.grouping import Grouping
from stream_cluster.models.learning import LEARNED_AS, SENSORS, TIME, WEIGHT
from stream_cluster.models.lloyd import nearest_centre
from stream_cluster.models.review import Review
from stream_cluster.models.scales import learn_scales
from stream_cluster.models.table import fit_table
from stream_cluster.models.tree import ROOT
from stream_cluster.tracking.description import Concept

_FEWEST_NODES = 16
_MOST_CELLS = 256


class Cobweb(OnlineClusterer):
    """Grows a tree of probabilistic concepts, and groups its leaves into clusters.

    Each reading is sorted down the tree. At every level it is added to a concept, founds one, or leads to
    a merge or a split, whichever gives the highest category utility; a misplaced concept is promoted. The
    leaves are grouped by Ward's method, and a cut stands only where the readings thin out. Fields keep
    their own units, and may be numeric, nominal or missing.

    Parameters
    ----------
    acuity
        The least spread that a concept may claim in a numeric field, as a part of that field's scale.
    max_nodes
        The most nodes in the tree. With None, and no half-life, this is the textbook algorithm.
    half_life
        How soon readings lose half their weight: a number of readings, a `timedelta` of event time, or
        None never to forget. "auto" is 400 readings, or three sweeps of a larger fleet.
    field_weights
        How much a field counts, by name. The default is 1.
    seed
        Makes the grouping repeatable.

    Examples
    --------
    >>> from stream_cluster import Cobweb
    >>> model = Cobweb()
    >>> for i in range(100):
    ...     model.learn_one({"temp": 20 + i % 5, "mode": "idle"})
    ...     model.learn_one({"temp": 60 + i % 7, "mode": "run"})
    >>> model.centers[model.predict_one({"temp": 21.4})]["mode"]
    'idle'

    References
    ----------
    [^1]: Fisher, D. (1987). Knowledge acquisition via incremental conceptual clustering. Machine Learning 2.
    [^2]: Gennari, J., Langley, P. and Fisher, D. (1989). Models of incremental concept formation. AI 40.

    """

    _shaped = True

    def __init__(
        self,
        acuity: float = 0.25,
        max_nodes: int | None = 384,
        half_life: HalfLife = "auto",
        field_weights: Mapping[Any, float] | None = None,
        seed: int | None = 0,
    ) -> None:
        require(is_positive(acuity), "acuity", acuity, "a positive number")
        valid = max_nodes is None or is_count(max_nodes, _FEWEST_NODES)
        require(valid, "max_nodes", max_nodes, f"a whole number from {_FEWEST_NODES}, or None")
        self.acuity, self.max_nodes = acuity, max_nodes
        self._tree = ConceptTree(max_nodes)
        super().__init__(half_life, field_weights, seed)

    @property
    def category_utility(self) -> float:
        """The category utility of the root's partition."""
        return self._shown_tree().category_utility()

    @property
    def published_category_utility(self) -> float:
        """The category utility of the partition into the active clusters."""
        table = self._memory.table
        table = table.take(table.clusters["active"] > 0)
        return self._tree.utility_of(table) if len(table.clusters) > 1 else 0.0

    @property
    def tree_counts(self) -> dict[str, int]:
        """The tree's nodes and depth, and how often each operator has been applied."""
        tree = self._shown_tree()
        head = tree.arrays.head[0]
        operators = {name: int(head[name]) for name in ("add", "create", "merge", "split", "promote")}
        return {"nodes": int(head["used"]), "depth": tree.depth(), **operators}

    def concepts(self, depth: int | None = None) -> Concept:
        """The root concept, with its descendants down to a depth."""
        return self._explainer().concept(ROOT, depth)

    def path(self, x: Reading) -> list[Concept]:
        """The concepts that a reading passes on its way down from the root, each without its children."""
        return self._explainer().path(self._row(x))

    def infer(self, x: Reading) -> dict[Hashable, float | Value]:
        """The likeliest value of each known field that the reading lacks."""
        return self._explainer().infer(self._row(x))[0]

    def infer_many(self, X: Any) -> list[dict[Hashable, float | Value]]:
        """`infer` for each row of an array or a data frame."""
        explainer = self._explainer()
        return [inferred for rows in self._intake.values(X) for inferred in explainer.infer(rows)]

    def label_and_infer(
        self,
        X: Any,
        *,
        learn: bool = True,
        weights: Floats | None = None,
        times: Floats | None = None,
        sensors: Ints | None = None,
    ) -> tuple[Labels, list[dict[Hashable, float | Value]]]:
        """`label_many`, and `infer` for each row by the model that labelled it."""
        if not learn:
            return self.label_many(X, learn=False), self.infer_many(X)
        inferred: list[dict[Hashable, float | Value]] = []
        context = {WEIGHT: weights, TIME: times, SENSORS: sensors}
        parts = self._learn_table(X, context, lambda rows: inferred.extend(self._explainer().infer(rows)))
        return to_labels(parts), inferred

    def _row(self, x: Reading) -> Floats:
        return np.frombuffer(bytearray(self._intake.pack(x)))[None]

    def _explainer(self) -> Explainer:
        return Explainer(self._shown_tree(), self._memory, self._intake.fields)

    def _shown_tree(self) -> ConceptTree:
        """The tree; or, since that starts only once the scales are known, one of the warm-up readings."""
        if len(self._memory.table.clusters) or not self._memory.progress["strayed"][0]:
            return self._tree
        rows, columns = self._memory.strays.read(), self._memory.columns.copy()
        learn_scales(columns, fit_table(rows, np.zeros(len(rows), np.int64), columns, shaped=False))
        tree, rows[:, LEARNED_AS] = copy.deepcopy(self._tree), 0
        tree.rescale(columns, self.acuity)
        tree.learn(rows)
        return tree

    def _add_column(self, name: Hashable, position: int, values: int) -> None:
        super()._add_column(name, position, values)
        self._tree.add_column(position, values)
        self._rescale()

    def _rescale(self) -> None:
        self._tree.rescale(self._memory.columns, self.acuity)

    def _learn(self, rows: Floats) -> None:
        self._tree.learn(rows)

    def _regroup(self, review: Review, newcomers: list[Floats]) -> None:
        self._rescale()
        for rows in newcomers:
            rows[:, LEARNED_AS] = 0
            self._tree.learn(rows)
        review.regroup(newcomers, self._settle)

    def _settle(self, rows: Floats, groups: Ints, suspect: Bools) -> Ints:
        grouping = Grouping(rows, self._leaf_of(rows), self._memory.columns, self._shaped, self._rng())
        return grouping.settle(groups, suspect)

    def _leaf_of(self, rows: Floats) -> Ints:
        """The nearest leaf to each row."""
        columns, leaves = self._memory.columns, self._tree.leaves()
        leaves = leaves[np.argsort(-self._tree.arrays.nodes["weight"][leaves], kind="stable")[:_MOST_CELLS]]
        present, means, _ = self._tree.moments(leaves)
        return nearest_centre(rows, np.where(present > 0, means, columns["mean"]), columns).clip(0)

    def to_state(self, *, lean: bool = False, tree: bool = False) -> dict[str, Any]:
        """A lean state leaves out the tree too, unless asked for it."""
        return super().to_state(lean=lean) | {"tree": self._tree.to_state() if tree or not lean else None}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        if state["tree"]:
            self._tree.load(state["tree"])
        else:
            self._tree = ConceptTree(self.max_nodes, len(self._memory.columns))
