"""Saves the join of each partition in the transactions of whoever has the partition."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from stream_cluster import snapshot
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import CALL_TIMEOUT, Client, Producer, Refused, Retriable
from stream_cluster.readings.joining import Change
from stream_cluster.readings.partitions import Partitions
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.logbook import Logbook, Note

log = logging.getLogger(__name__)


class JoinLogs:
    def __init__(self, topics: Topics, width: int, partitions: Partitions) -> None:
        """`width` is the number of partitions of the topic for joins."""
        self.versions: dict[int, int] = {}
        """For each partition that has a join, the input offset at which that was last saved."""
        self._topics, self._width, self._partitions = topics, width, partitions
        self._books: dict[int, Logbook] = {}
        self._unsaved: defaultdict[int, list[Change]] = defaultdict(list)

    def load(self, client: Client, partition: int, version: int | None) -> None:
        """Restore the join that was saved at `version`, or with None the newest if there is any."""
        deadline = time.monotonic() + CALL_TIMEOUT
        try:
            # A commit reaches each topic in its own time, and waits behind other open transactions.
            while not self._try_load(client, partition, version):
                if time.monotonic() > deadline:
                    raise UserError("its last records are missing")
                time.sleep(0.1)
        except (Retriable, Refused):
            raise
        except UserError as error:
            log.error(
                "The joined metrics of partition %d are lost from the topic %r (%s). "
                "Its sensors have no cluster until each has sent its metrics again",
                partition,
                self._topics.joins,
                error,
            )

    def _try_load(self, client: Client, partition: int, version: int | None) -> bool:
        if not (contents := self._book(partition).read(client)):
            return version is None
        saved = contents.note.offsets.get(self._topics.input, {}).get(partition, -1)
        if version is not None and saved < version:
            return False
        state, journal = snapshot.unpack(contents.snapshot), list(map(snapshot.unpack, contents.journal))
        self._partitions.restore(partition, state)
        for changes in journal:
            self._partitions.replay(partition, changes)
        self.versions[partition] = saved
        return True

    def note(self, partition: int, changes: list[Change]) -> None:
        if changes:
            self._unsaved[partition] += changes

    def save(self, producer: Producer, offsets: Mapping[int, int]) -> int:
        """Add the changes to the open transaction, and return the bytes written."""
        written = 0
        for partition, changes in self._unsaved.items():
            self.versions[partition] = offsets[partition]
            note = Note({self._topics.input: {partition: offsets[partition]}})
            packed, whole = partial(_pack_changes, changes), partial(self._snapshot, partition)
            written += self._book(partition).write(producer, len(changes), packed, whole, note)
        self._unsaved.clear()
        return written

    def _snapshot(self, partition: int) -> bytes:
        return snapshot.pack(self._partitions.to_state(partition))

    def _book(self, partition: int) -> Logbook:
        if partition not in self._books:
            self._books[partition] = Logbook(self._topics.joins, partition % self._width, b"%d/" % partition)
        return self._books[partition]


def _pack_changes(changes: list[Change]) -> list[bytes]:
    return [snapshot.pack(changes)]
