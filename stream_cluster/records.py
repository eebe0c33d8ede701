"""The JSON records that subscribers get."""

from collections.abc import Hashable, Iterable
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_cluster.arrays import Floats
from stream_cluster.readings.reader import ReadBatch, pick
from stream_cluster.readings.times import to_iso
from stream_cluster.text import printable
from stream_cluster.tracking.description import Cluster, Event, EventKind

Inferred = dict[Hashable, Any]
_MOST_VERDICT_TEXTS = 1 << 16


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
    cobweb: msgspec.Raw
    kmeans: msgspec.Raw
    """Each is a `Verdict`."""
    reading: msgspec.Raw


class InferredLabelRecord(LabelRecord, gc=False):
    inferred: Inferred


class EventRecord(msgspec.Struct):
    model: str
    kind: EventKind
    cluster: int
    others: list[int]
    time: str | None
    source: TopicSource | FileSource
    readings: int
    description: Cluster

    def encode(self) -> bytes:
        return _encode(self)

    def log_line(self) -> str:
        others = ", ".join(map(str, self.others))
        link = "from" if self.kind == "split" else "with"
        what = f"{self.kind} {link} {others}" if others else self.kind
        if self.kind == "drifted" and self.description.drifting_fields:
            moves = (
                f"{name} ({self.description.fields[name].drift:+.1f} spreads)"
                for name in self.description.drifting_fields
            )
            what += f" in {', '.join(moves)}"
        when = self.time or f"reading {self.readings:,}"
        return printable(f"{self.model} cluster {self.cluster} {what} at {when}: {self.description.summary}")


_encode = msgspec.json.Encoder().encode


class _VerdictTexts(dict[int, msgspec.Raw]):
    """The JSON of each verdict in use, by its code. Scores have three decimals, so verdicts recur."""

    def __missing__(self, code: int) -> msgspec.Raw:
        if len(self) >= _MOST_VERDICT_TEXTS:
            self.clear()
        cluster, thousandths = divmod(code // 2, 1001)
        verdict = (
            Verdict(cluster, bool(code % 2), thousandths / 1000) if code >= 0 else Verdict(None, False, 0.0)
        )
        self[code] = text = msgspec.Raw(_encode(verdict))
        return text


_verdict_texts = _VerdictTexts()


def to_verdicts(cluster: NDArray[np.int64], score: Floats, outlier: NDArray[np.bool_]) -> list[msgspec.Raw]:
    codes = (cluster * 1001 + (score * 1000).round().astype(np.int64)) * 2 + outlier
    return list(map(_verdict_texts.__getitem__, np.where(cluster < 0, -1, codes).tolist()))


def encode_labels(
    read: ReadBatch,
    sensors: list[str | None],
    times: list[str | None],
    verdicts: dict[str, list[msgspec.Raw]],
    inferred: list[Inferred] | None,
) -> list[bytes]:
    """Return one record for each reading."""
    sources = _sources(read, pick(read.batch.offsets, read.origins))
    columns = sensors, times, sources, verdicts["cobweb"], verdicts["kmeans"], map(msgspec.Raw, read.texts)
    records = map(LabelRecord, *columns) if inferred is None else map(InferredLabelRecord, *columns, inferred)
    return list(map(_encode, records))


def shown_times(read: ReadBatch, times: Floats) -> list[str | None]:
    """A reading with no time of its own shows its message's."""
    unknown = np.isnan(times)
    return to_iso(np.where(unknown, read.sent_times(), times) if unknown.any() else times)


def to_event_record(model: str, event: Event, read: ReadBatch, row: int, time: str | None) -> EventRecord:
    (source,) = _sources(read, [read.batch.offsets[read.origins[row]]])
    return EventRecord(
        model, event.kind, event.cluster, event.others, time, source, event.readings, event.description
    )


def _sources(read: ReadBatch, offsets: list[int]) -> Iterable[TopicSource | FileSource]:
    if read.batch.topic:
        return map(TopicSource, repeat(read.batch.topic), repeat(read.batch.partition), offsets)
    return map(FileSource, offsets)
