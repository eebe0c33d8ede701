"""What the engine makes of a batch."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from stream_cluster.arrays import Bools
from stream_cluster.messages import DeadLetter
from stream_cluster.models.base import Labels
from stream_cluster.readings.table import Table
from stream_cluster.records import EventRecord, Inferred


class Journal(msgspec.Struct):
    """Readings of one partition, in the order in which they were learned."""

    tables: list[Table]
    partition: int


class Outcome(NamedTuple):
    labels: list[bytes]
    origins: Sequence[int]
    """For each label, its message's place in the batch."""
    dead_letters: list[DeadLetter]
    skipped: int
    timed: bool
    """Whether any reading had a time of its own."""
    events: list[EventRecord]
    outliers: dict[str, int]
    """How many readings each model took for outliers."""
    misfits: Bools
    """For each label, whether Cobweb had no cluster that the reading fits."""
    invalid: dict[str, int]
    """For each feature that had any, how many values were error codes, out of range or not numbers."""
    readings: Journal
    """What `pack_readings` takes."""


class Findings:
    """What the models make of one batch, part by part."""

    def __init__(self, models: Iterable[str], infer: bool = False) -> None:
        self._labels: dict[str, list[Labels]] = {name: [_no_labels(0)] for name in models}
        self.invalid: Counter[str] = Counter()
        self.inferred: list[Inferred] | None = [] if infer else None

    def add(self, model: str, labels: Labels) -> None:
        self._labels[model].append(labels)

    def add_unlabelled(self, rows: int) -> None:
        for parts in self._labels.values():
            parts.append(_no_labels(rows))
        if self.inferred is not None:
            self.inferred += [{}] * rows

    def labels(self) -> dict[str, Labels]:
        return {
            name: Labels(*map(np.concatenate, zip(*parts, strict=True)))
            for name, parts in self._labels.items()
        }


def _no_labels(rows: int) -> Labels:
    return Labels(np.full(rows, -1, np.int64), np.zeros(rows), np.zeros(rows, np.bool_))
