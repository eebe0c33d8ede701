"""Samples on their way from the followers to the leader."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from stream_cluster import snapshot
from stream_cluster.engine.samples import Sample
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import Client, Reader

log = logging.getLogger(__name__)


class Parcel(NamedTuple):
    """One record of the samples topic."""

    samples: Sequence[Sample]
    offsets: Mapping[int, int]
    """How far the sender has labelled its partitions. Only the last parcel of a transaction has them."""
    awaited: bool
    """Whether the sender waits for a model that has learned this."""


def pack(parcel: Parcel, room: int) -> list[bytes]:
    """The parcel as records of at most `room` bytes. A reading that alone is larger is left out."""
    value = snapshot.pack(parcel)
    if len(value) <= room or not parcel.samples:
        return [value]
    samples = parcel.samples
    if len(samples) == 1:
        rows = np.arange(len(samples[0].table))
        samples = [samples[0].take(half) for half in np.array_split(rows, 2)] if len(rows) > 1 else []
    half = len(samples) // 2
    first = pack(Parcel(samples[:half], {}, False), room) if half else []
    return first + pack(parcel._replace(samples=samples[half:]), room)


class Inbox:
    """The leader's end. `offset` is saved with the model, so each sample is learned once."""

    def __init__(
        self, client: Client, topic: str, offset: int | None, followed: bool, resources: ExitStack
    ) -> None:
        """With no offset, what is there was meant for a model that has been replaced."""
        self._topic, self._followed = topic, followed
        self._open = resources.enter_context(ExitStack())
        self._reader: Reader = self._open.enter_context(closing(client.reader(topic)))
        first, self._end = self._reader.bounds(0)
        self.offset = self._end if offset is None else offset
        if 0 < self.offset < first - 1:  # The last offset read is followed by a transaction marker.
            log.warning("Samples were deleted from %r before they were learned", topic)
        if not first <= self.offset <= self._end:
            self.offset = first
        self.active = followed or self.offset < self._end
        """False once there is nothing more to expect."""
        if self.active:
            self._reader.start({0: self.offset})
        else:
            self._open.close()

    def poll(self) -> list[Parcel]:
        if not self.active:
            return []
        parcels = []
        for batch in self._reader.poll(0):
            for offset, value in zip(batch.offsets, batch.values, strict=True):
                try:
                    samples, offsets, awaited = snapshot.unpack(value or b"")
                except UserError as error:
                    log.error("Offset %d of %r is not learned: %s", offset, self._topic, error)
                else:
                    parcels.append(Parcel(list(map(Sample.from_state, samples)), offsets, awaited))
            self.offset = batch.offsets[-1] + 1
        if not self._followed and self._reader.position(0) >= self._end:
            self.offset, self.active = max(self.offset, self._end), False
            self._open.close()
        return parcels
