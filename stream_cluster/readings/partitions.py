"""Reads the batches of any input partition, and keeps each partition's join apart from the others'."""

from typing import Any

from stream_cluster.messages import Batch
from stream_cluster.readings.encodings import make_decoder
from stream_cluster.readings.joining import Change, Join
from stream_cluster.readings.reader import ReadBatch, read_batch
from stream_cluster.settings import Settings


class Partitions:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._decode = make_decoder(settings)
        self._max_age = settings.join_age.total_seconds()
        self._joins: dict[int, Join] = {}

    def read(self, batch: Batch) -> ReadBatch:
        join = self._joins.get(batch.partition) or Join(self._max_age)
        read = read_batch(batch, self._decode, self._settings, join)
        if read.changes:
            self._joins[batch.partition] = join
        return read

    def replay(self, partition: int, changes: list[Change]) -> None:
        if changes:
            join = self._joins.setdefault(partition, Join(self._max_age))
            for change in changes:
                join.apply(change)

    def forget(self) -> None:
        """Start every join afresh, as a second pass over the same messages must."""
        self._joins.clear()

    def to_state(self, partition: int) -> dict[str, Any]:
        """The join of a partition that has had changes."""
        return self._joins[partition].to_state()

    def restore(self, partition: int, state: dict[str, Any]) -> None:
        self._joins[partition] = Join.from_state(self._max_age, state)
