"""The JSON records that subscribers get."""

from collections.abc import Iterable
from itertools import repeat

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_cluster.readings.reader import ReadBatch, pick
from stream_cluster.readings.times import to_iso
from stream_cluster.readings.values import Floats


class TopicSource(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


class FileSource(msgspec.Struct, gc=False):
    line: int


class Verdict(msgspec.Struct, gc=False):
    cluster: int | None
    outlier: bool
    score: float


class LabelRecord(msgspec.Struct, gc=False):
    sensor: str | None
    time: str | None
    source: TopicSource | FileSource
    cobweb: Verdict
    kmeans: Verdict
    reading: msgspec.Raw


NO_VERDICT = Verdict(None, False, 0.0)
_YEAR_10000_MS = 253_402_300_800_000
_encode = msgspec.json.Encoder().encode


def to_verdicts(cluster: NDArray[np.int64], score: Floats, outlier: NDArray[np.bool_]) -> list[Verdict]:
    verdicts = list(map(Verdict, cluster.tolist(), outlier.tolist(), score.round(3).tolist()))
    for row in np.flatnonzero(cluster < 0).tolist():
        verdicts[row] = NO_VERDICT
    return verdicts


def encode_labels(
    read: ReadBatch, sensors: list[str | None], times: Floats, verdicts: dict[str, list[Verdict]]
) -> list[bytes]:
    """Return one record for each reading. One with no time of its own shows its message's."""
    batch = read.batch
    offsets = pick(batch.offsets, read.origins)
    sources: Iterable[TopicSource | FileSource] = map(FileSource, offsets)
    if batch.topic:
        sources = map(TopicSource, repeat(batch.topic), repeat(batch.partition), offsets)
    if np.isnan(times).any():
        sent = np.array(pick(batch.timestamps, read.origins), np.float64)
        times = np.where(np.isnan(times) & (sent >= 0) & (sent < _YEAR_10000_MS), sent / 1000, times)
    readings = map(msgspec.Raw, read.texts)
    records = map(
        LabelRecord, sensors, to_iso(times), sources, verdicts["cobweb"], verdicts["kmeans"], readings
    )
    return list(map(_encode, records))
