"""The input partitions that a worker has, and how far it has labelled each."""

import logging
import time
from collections.abc import Mapping

import numpy as np

from stream_cluster.arrays import Ints
from stream_cluster.kafka.interface import Committed, Reader
from stream_cluster.messages import Batch

log = logging.getLogger(__name__)

PROBE_SECONDS = 15.0
OFFSET_NOTE = "stream-cluster"  # Tells offsets that came with a model from those that an operator set.
_JOIN_NOTE = f"{OFFSET_NOTE} join="


def offset_note(join_version: int | None) -> str:
    return OFFSET_NOTE if join_version is None else f"{_JOIN_NOTE}{join_version}"


def join_version(committed: Committed) -> int | None:
    version = committed.note.removeprefix(_JOIN_NOTE)
    return int(version) if committed.note.startswith(_JOIN_NOTE) and version.isdecimal() else None


def by_worker(committed: Committed) -> bool:
    return committed.note.startswith(OFFSET_NOTE)


class Source:
    def __init__(
        self,
        reader: Reader,
        partitions: frozenset[int],
        committed: Mapping[int, Committed],
        learned: Mapping[int, int],
    ) -> None:
        self._reader = reader
        self.lost = 0
        """Offsets that were deleted unread, since the last commit."""
        self.offsets = {p: self._start(p, committed.get(p), learned.get(p)) for p in sorted(partitions)}
        """The next offset to label, in each partition."""
        self._heard_at = time.monotonic()
        reader.start(self.offsets)

    def poll(self, timeout: float) -> list[Batch]:
        batches = self._reader.poll(timeout)
        if batches or time.monotonic() - self._heard_at >= PROBE_SECONDS:
            if not batches:
                self._reader.bounds(min(self.offsets))  # To a reader, an outage looks like a quiet topic.
            self._heard_at = time.monotonic()
        return batches

    def advance(self, batch: Batch) -> None:
        """Note that the batch is labelled."""
        expected, end = self.offsets[batch.partition], batch.offsets[-1] + 1
        self.offsets[batch.partition] = end
        if end - expected - len(batch.offsets) > 1:
            self._explain_gaps(batch.partition, np.array([expected - 1, *batch.offsets]))

    def lags(self) -> dict[int, int]:
        lags = {partition: self._reader.lag(partition) for partition in self.offsets}
        return {partition: lag for partition, lag in lags.items() if lag is not None}

    def _explain_gaps(self, partition: int, offsets: Ints) -> None:
        """A reader jumps over deleted offsets in silence, as it does over markers and aborted messages."""
        gaps = np.flatnonzero(np.diff(offsets) > 2)  # One offset is a transaction's marker.
        if len(gaps):
            first, _ = self._reader.bounds(partition)
            for before, after in zip(offsets[gaps].tolist(), offsets[gaps + 1].tolist(), strict=True):
                self._lose(partition, before + 1, min(after, first))

    def _start(self, partition: int, committed: Committed | None, learned: int | None) -> int:
        """The group's offset, which an operator may have moved; else the model's; else the earliest."""
        first, _ = self._reader.bounds(partition)
        offset = committed.offset if committed else first if learned is None else learned
        if committed and not by_worker(committed) and learned not in (None, offset):
            log.warning("The offset of partition %d was moved from %d to %d", partition, learned, offset)
        self._lose(partition, offset, first)
        return max(offset, first)

    def _lose(self, partition: int, start: int, end: int) -> None:
        if start < end:
            self.lost += end - start
            log.warning(
                "Offsets %d to %d of partition %d were deleted unread: give the topic a longer retention",
                start,
                end - 1,
                partition,
            )
