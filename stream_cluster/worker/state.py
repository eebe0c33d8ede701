"""The engine's state in a compacted topic: a snapshot in chunks, then a journal of the readings since.

The keys are `snapshot-N` and `journal-N`, counted from 0 again at each snapshot, so compaction bounds the
topic. Whatever lies before the last `snapshot-0` is stale. Only committed records are read, and a snapshot
is written in one transaction, so the last one is whole.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import msgspec

from stream_cluster.engine import Engine, Outcome
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import CALL_TIMEOUT, Client, Producer, Retriable
from stream_cluster.settings import Settings
from stream_cluster.worker.layout import Topics, state_topic

CHUNK_BYTES = 512 << 10
MAX_JOURNAL_ENTRIES = 200
MAX_WINDOW = 128
READ_ATTEMPTS = 3
FIRST_KEY = b"snapshot-0"

Record = tuple[bytes | None, bytes | None]


class Entry(msgspec.Struct):
    """The value of a state record."""

    parts: list[bytes]
    """One chunk of a snapshot, or the packed readings of each batch of a transaction."""
    offsets: dict[str, dict[int, int]] = {}
    """How far the input has been learned. A broker forgets the offsets of a group that is idle for a week."""
    next_ids: dict[str, int] | None = None
    """Only in the marker of a reset: for each model, the first id that the new one may issue."""


class Restored(NamedTuple):
    engine: Engine
    offsets: dict[int, int]


def read_state(client: Client, topics: Topics, settings: Settings | None = None) -> Restored | None:
    """The last committed state, or None if there never was one. After a reset, its engine is a new one.

    With no settings, take those that the model was learned with.
    """
    records = _since_last_snapshot(client, topics.state)
    if not records:
        return None
    try:
        engine, latest = _restore(settings, records)
    except (UserError, msgspec.DecodeError) as error:
        raise UserError(
            f"Cannot restore the model from the topic {topics.state!r}: {error}\n"
            "Nothing was changed. Another --group starts a new model, with new cluster ids."
        ) from error
    return Restored(engine, latest.offsets.get(topics.input, {}))


def write_snapshot(producer: Producer, topics: Topics, engine: Engine, offsets: Mapping[int, int]) -> None:
    """Replace the model, within the open transaction. `offsets` are the input's, and may be empty."""
    snapshot, position = engine.snapshot(), {topics.input: dict(offsets)}
    values = [
        msgspec.msgpack.encode(Entry([snapshot[at : at + CHUNK_BYTES]], {} if at else position))
        for at in range(0, len(snapshot), CHUNK_BYTES)
    ]
    producer.send(topics.state, values, [b"snapshot-%d" % n for n in range(len(values))], partition=0)


def write_reset(
    producer: Producer, topics: Topics, offsets: Mapping[int, int], next_ids: Mapping[str, int]
) -> None:
    """Have the next leader start a new model with its own settings, whose ids begin at `next_ids`."""
    marker = Entry([], {topics.input: dict(offsets)}, dict(next_ids))
    producer.send(topics.state, [msgspec.msgpack.encode(marker)], [FIRST_KEY], partition=0)


class StateLog:
    """Loads the state once, then appends to it. After a failed transaction, make a new one."""

    def __init__(self, client: Client, topics: Topics) -> None:
        self._client = client
        self._topic = topics.state
        self._input = topics.input
        self._room = 0  # Bytes that the journal may still take. With none, the next write is a snapshot.
        self._entries = 0
        self._bytes_per_reading = 0.0

    def load(self, settings: Settings) -> Restored | None:
        """The last committed state, or None if there never was one. Fence the last writer first."""
        records = _since_last_snapshot(self._client, self._topic)
        if not records:
            return None
        try:
            engine, latest = _restore(settings, records)
        except (UserError, msgspec.DecodeError) as error:
            raise UserError(
                f"Cannot restore the model from the topic {self._topic!r}: {error}\n"
                "Nothing was changed. Another --group starts a new model, with new cluster ids."
            ) from error
        return Restored(engine, latest.offsets.get(self._input, {}))

    def save(
        self, producer: Producer, engine: Engine, outcomes: Sequence[Outcome], offsets: Mapping[int, int]
    ) -> int:
        """Add what `outcomes` changed to the open transaction, and return the bytes written."""
        position = {self._input: dict(offsets)}
        if value := self._journal_entry(engine, outcomes, position):
            keys, values = [b"journal-%d" % self._entries], [value]
            self._entries += 1
            self._room -= len(value)
        else:
            snapshot = engine.snapshot()
            values = [
                msgspec.msgpack.encode(Entry([snapshot[at : at + CHUNK_BYTES]], {} if at else position))
                for at in range(0, len(snapshot), CHUNK_BYTES)
            ]
            keys = [b"snapshot-%d" % number for number in range(len(values))]
            self._entries = 0
            self._room = len(snapshot)
        producer.send(self._topic, values, keys, partition=0)
        return sum(map(len, values))

    def _journal_entry(
        self, engine: Engine, outcomes: Sequence[Outcome], position: dict[str, dict[int, int]]
    ) -> bytes | None:
        """The transaction as a journal entry, or None if it is time for a snapshot."""
        room = min(self._room, CHUNK_BYTES)
        readings = sum(len(outcome.labels) for outcome in outcomes)
        # The estimate spares a busy worker from packing readings only to throw them away.
        if self._entries >= MAX_JOURNAL_ENTRIES or readings * self._bytes_per_reading >= room:
            self._bytes_per_reading *= 0.99  # So that an estimate from freak readings is made again.
            return None
        parts = [engine.pack_readings(outcome.readings) for outcome in outcomes]
        value = msgspec.msgpack.encode(Entry(parts, position))
        self._bytes_per_reading = len(value) / max(1, readings)
        return value if len(value) <= room else None


def read_live_engine(client: Client, group: str) -> Engine:
    """The group's last committed engine. It joins no group and writes nothing."""
    topic = state_topic(group)
    if topic not in client.topics():
        raise UserError(
            f"No worker has run in the group {group!r}: the topic {topic!r} does not exist. "
            "Give the worker's --output-topic, or its --group if it has one."
        )
    # Once the worker has written a newer snapshot, compaction may take records from under a reader.
    for attempts_left in reversed(range(READ_ATTEMPTS)):
        try:
            if records := _since_last_snapshot(client, topic):
                return _restore(None, records)[0]
        except Retriable:
            raise
        except (UserError, msgspec.DecodeError) as error:
            if not attempts_left:
                raise UserError(f"Cannot read the model from the topic {topic!r}: {error}") from error
    raise UserError(f"The group {group!r} has no model yet: its worker has committed no readings.")


def _restore(settings: Settings | None, records: list[Record]) -> tuple[Engine, Entry]:
    """The engine, and the entry that holds its offsets."""
    keys = [key or b"" for key, _ in records]
    chunks = sum(key.startswith(b"snapshot-") for key in keys)
    expected = [b"snapshot-%d" % n for n in range(chunks)]
    expected += [b"journal-%d" % n for n in range(len(keys) - chunks)]
    if not chunks or keys != expected:
        raise UserError("records are missing from it, or something else has written to it")
    entries = [msgspec.msgpack.decode(value or b"", type=Entry) for _, value in records]
    if (next_ids := entries[0].next_ids) is not None:
        engine = Engine(settings or Settings())
        for name, next_id in next_ids.items():
            engine.models[name].next_id = next_id
        return engine, entries[0]
    engine = Engine.restore(settings, b"".join(part for entry in entries[:chunks] for part in entry.parts))
    for entry in entries[chunks:]:
        for part in entry.parts:
            engine.replay(part)
    return engine, entries[-1] if len(entries) > chunks else entries[0]


def _since_last_snapshot(client: Client, topic: str) -> list[Record]:
    """Read backwards in windows: the topic may hold many snapshots that are not compacted yet."""
    with closing(client.reader(topic)) as reader:
        first, end = reader.bounds(0)
    records: list[Record] = []
    window = 16
    while end > first:
        start = max(first, end - window)
        earlier = _read(client, topic, start, end)
        if snapshots := [index for index, (key, _) in enumerate(earlier) if key == FIRST_KEY]:
            return earlier[snapshots[-1] :] + records
        records = earlier + records
        end, window = start, min(2 * window, MAX_WINDOW)
    return records


def _read(client: Client, topic: str, start: int, end: int) -> list[Record]:
    records: list[Record] = []
    with closing(client.reader(topic)) as reader:
        reader.start({0: start})
        deadline = time.monotonic() + CALL_TIMEOUT
        while reader.position(0) < end:
            if time.monotonic() > deadline:
                raise Retriable(f"Could not read the model from {topic!r} in time.")
            for batch in reader.poll(0.01):
                rows = zip(batch.offsets, batch.keys, batch.values, strict=True)
                records += [(key, value) for offset, key, value in rows if offset < end]
                deadline = time.monotonic() + CALL_TIMEOUT
    return records
