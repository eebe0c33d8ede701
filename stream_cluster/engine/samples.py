"""A bounded, weighted sample of labelled readings, for another engine to learn."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.readings.reader import ReadBatch
from stream_cluster.readings.table import Table


class Sample(msgspec.Struct):
    """Readings of one partition. An event that one of them causes names its offset and time."""

    partition: int
    table: Table
    offsets: Ints
    sent: Floats

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["partition"], Table(**state["table"]), state["offsets"], state["sent"])

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.partition, self.table.take(rows), self.offsets[rows], self.sent[rows])


class Candidates(NamedTuple):
    whole: Sample
    misfits: Bools


def candidates(read: ReadBatch, misfits: Bools) -> list[Candidates]:
    offsets = np.array(read.batch.offsets, np.int64)[np.array(read.origins, np.int64)]
    sent, found, start = read.sent_times(), [], 0
    for table in read.tables:
        rows = slice(start, start := start + len(table))
        whole = Sample(read.batch.partition, table, offsets[rows], sent[rows])
        if table.weights is None:
            found.append(Candidates(whole, misfits[rows]))
        elif len(learnable := np.flatnonzero(table.weights)):
            found.append(Candidates(whole.take(learnable), misfits[rows][learnable]))
    return found


def draw(parts: Sequence[Candidates], most: int) -> list[Sample]:
    """All the readings, or `most` of them in their order, whose weights add up to the number of all.

    Misfits get up to half of the places, at weight 1, so that a rare new regime is not sampled away.
    """
    sizes = [len(part.misfits) for part in parts]
    if sum(sizes) <= most:
        return [part.whole for part in parts]
    # By chance, since every nth reading could be the same sensor's each time.
    chance = np.random.default_rng(int(parts[0].whole.offsets[0]))
    weights = np.zeros(sum(sizes))
    misfits = np.flatnonzero(np.concatenate([part.misfits for part in parts]))
    favoured = chance.choice(misfits, min(len(misfits), most // 2), replace=False)
    weights[favoured] = 1
    others, places = np.flatnonzero(weights == 0), most - len(favoured)
    weights[chance.choice(others, places, replace=False)] = len(others) / places
    samples = []
    for part, own in zip(parts, np.split(weights, np.cumsum(sizes)[:-1]), strict=True):
        if len(rows := np.flatnonzero(own)):
            samples.append(part.whole.take(rows))
            samples[-1].table.weights = own[rows]
    return samples
