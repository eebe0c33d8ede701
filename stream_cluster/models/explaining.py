"""Reads concepts, paths and missing values out of the concept tree."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.models.concepts import ConceptTree
from stream_cluster.models.describing import describe_fields
from stream_cluster.models.fields import Fields, Value
from stream_cluster.models.labelling import judge
from stream_cluster.models.memory import Memory
from stream_cluster.models.tree import MEAN, PRESENT, ROOT
from stream_cluster.tracking.description import Concept, Norm

_NORM_PROBABILITY = 2 / 3
_FADED = 0.01
# A concept predicts a field only from this many readings; else the concept above it does.
_WITNESSES = 1.5


class Explainer:
    def __init__(self, tree: ConceptTree, memory: Memory, fields: Fields) -> None:
        self._tree, self._memory, self._fields = tree, memory, fields
        self._clock = float(memory.progress["clock"][0])
        self._unit = tree.reading_weight(self._clock)

    def concept(self, node: int, depth: int | None) -> Concept:
        weights = self._tree.arrays.nodes["weight"]
        present, means, variances = self._tree.moments(node)
        overall = self._tree.moments(ROOT)[1:]
        fields, summary = describe_fields(
            self._fields, present > 0, means, variances, overall, np.zeros(len(means))
        )
        place = judge(np.where(present > 0, means, np.nan)[None], self._memory.table)[0][0]
        children = [] if depth == 0 else self._tree.children(node)
        return Concept(
            weight=float(weights[node] / self._unit),
            share=float(weights[node] / max(weights[ROOT], 1e-300)),
            cluster=int(self._memory.table.clusters["id"][place]) if place >= 0 else -1,
            fields=fields,
            norms=self._norms(node),
            summary=summary,
            children=[self.concept(child, depth and depth - 1) for child in children],
        )

    def _norms(self, node: int) -> list[Norm]:
        (present, means, _), (all_present, all_means, _) = self._tree.moments(node), self._tree.moments(ROOT)
        predictiveness = present * means.clip(0, 1) / np.maximum(all_present * all_means, 1e-100)
        return [
            Norm(str(name), value, float(means[j]), min(float(predictiveness[j]), 1.0))
            for name, codes in self._fields.nominal.items()
            for j, value in enumerate(codes, self._fields.spans[name].start)
            if max(means[j], predictiveness[j]) >= _NORM_PROBABILITY and means[j] >= _FADED
        ]

    def path(self, row: Floats) -> list[Concept]:
        nodes = [int(self._tree.classify(row, self._clock)[0])]
        while nodes[-1] != ROOT:
            nodes.append(int(self._tree.arrays.nodes["parent"][nodes[-1]]))
        return [self.concept(node, depth=0) for node in reversed(nodes)]

    def infer(self, rows: Floats) -> list[dict[Hashable, float | Value]]:
        inferred: list[dict[Hashable, float | Value]] = [{} for _ in rows]
        lacking = np.flatnonzero(~np.isfinite(rows).all(axis=1))
        if not len(lacking):
            return inferred
        leaves = self._tree.classify(rows[lacking], self._clock)
        parents = self._tree.arrays.nodes["parent"]
        present, means = self._tree.arrays.stats[:, PRESENT], self._tree.arrays.stats[:, MEAN]
        spans = {name: slice(j, j + 1) for name, j in self._fields.numeric.items()} | self._fields.spans
        for name, span in spans.items():
            asked = ~np.isfinite(rows[lacking, span.start]) & (present[ROOT, span.start] > 0)
            nodes = leaves[asked]
            while (unsure := (present[nodes, span.start] < _WITNESSES * self._unit) & (nodes != ROOT)).any():
                nodes = np.where(unsure, parents[nodes], nodes)
            guesses: list[Any] = means[nodes, span.start].tolist()
            if name in self._fields.nominal:
                values = list(self._fields.nominal[name])
                guesses = [values[code] for code in means[nodes, span].argmax(axis=1)]
            for row, guess in zip(lacking[asked].tolist(), guesses, strict=True):
                inferred[row][name] = guess
        return inferred
