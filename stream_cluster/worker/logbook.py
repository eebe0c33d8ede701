"""A value that keeps changing, in a compacted topic: a snapshot, then a journal of what happened since.

The keys are `snapshot-N` and `journal-N` after a prefix, counted from 0 again at each snapshot, so compaction
bounds the topic. Whatever lies before the last `snapshot-0` is stale. Only committed records are read, and a
snapshot or a journal entry is written in one transaction, so each is whole.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import msgspec

from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import CALL_TIMEOUT, Client, Producer, Retriable
from stream_cluster.messages import Batch

CHUNK_BYTES = 512 << 10
MAX_JOURNAL_RECORDS = 200
JOURNAL_SNAPSHOTS = 4  # How many times the snapshot's size a journal may reach. It bounds a restore.
MAX_WINDOW = 256


class Note(msgspec.Struct, omit_defaults=True):
    """What holds once a snapshot or a journal entry has been applied."""

    offsets: dict[str, dict[int, int]] = {}
    """How far each topic has been read. A broker forgets the offsets of a group that is idle for a week."""
    next_ids: dict[str, int] | None = None
    """Only in the marker of a reset: for each model, the first id that the new one may issue."""


class Chunk(msgspec.Struct):
    """The value of a record. The last chunk of a snapshot or an entry has its note."""

    data: bytes
    note: Note | None


class Record(NamedTuple):
    offset: int
    key: bytes
    value: bytes


class Contents(NamedTuple):
    snapshot: bytes
    journal: list[bytes]
    note: Note


class Logbook:
    """After a failed transaction, make a new one."""

    def __init__(self, topic: str, partition: int = 0, prefix: bytes = b"") -> None:
        self.topic, self._partition, self._prefix = topic, partition, prefix
        self.first_key = prefix + b"snapshot-0"
        self._room = 0  # Bytes that the journal may still take. With none, the next write is a snapshot.
        self._records = 0
        self._snapshot_bytes = 0
        self._bytes_per_item = 0.0

    def write_snapshot(self, producer: Producer, snapshot: bytes, note: Note) -> int:
        """Add it to the open transaction, and return the bytes written."""
        self._records, self._snapshot_bytes = 0, len(snapshot)
        self._room = JOURNAL_SNAPSHOTS * len(snapshot)
        return self._send(producer, b"snapshot", 0, _chunks(snapshot, note))

    def write(
        self,
        producer: Producer,
        items: int,
        changes: Callable[[], list[bytes]],
        snapshot: Callable[[], bytes],
        note: Note,
    ) -> int:
        """Journal the changes, which are of so many items, unless a snapshot is smaller or due."""
        room = min(self._room, self._snapshot_bytes)
        # The estimate spares a busy worker from packing changes only to throw them away.
        if self._records < MAX_JOURNAL_RECORDS and items * self._bytes_per_item < room:
            entry = msgspec.msgpack.encode(changes())
            self._bytes_per_item = len(entry) / max(1, items)
            if len(entry) <= room:
                values, first = _chunks(entry, note), self._records
                self._records += len(values)
                self._room -= len(entry)
                return self._send(producer, b"journal", first, values)
        self._bytes_per_item *= 0.99  # So that an estimate from freak items is made again.
        return self.write_snapshot(producer, snapshot(), note)

    def _send(self, producer: Producer, kind: bytes, first: int, values: list[bytes]) -> int:
        keys = [b"%b%b-%d" % (self._prefix, kind, first + number) for number in range(len(values))]
        producer.send(self.topic, values, keys, partition=self._partition)
        return sum(map(len, values))

    def read(self, client: Client) -> Contents | None:
        """What is committed, or None if nothing ever was."""
        records = self.since_last_snapshot(client)
        return self.assemble(records) if records else None

    def assemble(self, records: Sequence[Record]) -> Contents:
        keys = [record.key.removeprefix(self._prefix) for record in records]
        chunks = sum(key.startswith(b"snapshot-") for key in keys)
        expected = [b"snapshot-%d" % n for n in range(chunks)]
        expected += [b"journal-%d" % n for n in range(len(keys) - chunks)]
        if not chunks or keys != expected or note_of(records[-1]) is None:
            raise UserError("records are missing from it, or something else has written to it")
        wholes, data = [], []
        for chunk in map(_decode, records):
            data.append(chunk.data)
            if chunk.note is not None:
                wholes.append(b"".join(data))
                data, note = [], chunk.note
        journal = [part for entry in wholes[1:] for part in msgspec.msgpack.decode(entry, type=list[bytes])]
        return Contents(wholes[0], journal, note)

    def since_last_snapshot(self, client: Client) -> list[Record]:
        """Read backwards in windows: the topic may hold many snapshots that are not compacted yet."""
        with closing(client.reader(self.topic)) as reader:
            first, end = reader.bounds(self._partition)
        records: list[Record] = []
        window = 16
        while end > first:
            start = max(first, end - window)
            earlier = self._read(client, start, end)
            if snapshots := [index for index, each in enumerate(earlier) if each.key == self.first_key]:
                return earlier[snapshots[-1] :] + records
            records = earlier + records
            # Offsets with nothing of ours are mostly compacted away, so they can be crossed in long steps.
            end, window = start, min(4 * window, MAX_WINDOW) if earlier else 4 * window
        return records

    def records_in(self, batches: Iterable[Batch]) -> Iterator[Record]:
        for batch in batches:
            for offset, key, value in zip(batch.offsets, batch.keys, batch.values, strict=True):
                if (key or b"").startswith(self._prefix):
                    yield Record(offset, key or b"", value or b"")

    def _read(self, client: Client, start: int, end: int) -> list[Record]:
        records: list[Record] = []
        with closing(client.reader(self.topic)) as reader:
            reader.start({self._partition: start})
            deadline = time.monotonic() + CALL_TIMEOUT
            while reader.position(self._partition) < end:
                if time.monotonic() > deadline:
                    raise Retriable(f"Could not read the topic {self.topic!r} in time.")
                if batches := reader.poll(0.01):
                    records += [record for record in self.records_in(batches) if record.offset < end]
                    deadline = time.monotonic() + CALL_TIMEOUT
        return records


def note_of(record: Record) -> Note | None:
    return _decode(record).note


def _decode(record: Record) -> Chunk:
    try:
        return msgspec.msgpack.decode(record.value, type=Chunk)
    except msgspec.DecodeError:
        raise UserError(f"the record at offset {record.offset} is corrupt") from None


def _chunks(data: bytes, note: Note) -> list[bytes]:
    starts = range(0, len(data) or 1, CHUNK_BYTES)
    return [
        msgspec.msgpack.encode(Chunk(data[at : at + CHUNK_BYTES], note if at == starts[-1] else None))
        for at in starts
    ]
