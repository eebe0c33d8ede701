"""The state that all partitions share: the engine's snapshot, and a journal of the readings learned since."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec

from stream_cluster.engine import Engine
from stream_cluster.engine.outcome import Journal
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import Client, Producer, Refused, Retriable
from stream_cluster.settings import Settings
from stream_cluster.worker.layout import Topics, state_topic
from stream_cluster.worker.logbook import Contents, Logbook, Note, note_of
from stream_cluster.worker.published import withdraw_model

READ_ATTEMPTS = 3


class Restored(NamedTuple):
    engine: Engine
    offsets: dict[int, int]
    """How far the input has been learned."""
    samples_offset: int | None = None
    """The next sample to learn. None after an import or a reset."""
    other_input: str | None = None
    """The topic that it was learned from, if that is not the input."""


class StateLog:
    """Appends to the state. After a failed transaction, make a new one."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._book = Logbook(topics.state)

    def save(
        self,
        producer: Producer,
        engine: Engine,
        learned: Sequence[Journal],
        offsets: Mapping[int, int],
        samples_offset: int,
    ) -> int:
        """Add what was `learned` to the open transaction, and return the bytes written."""
        note = Note({self._topics.input: dict(offsets), self._topics.samples: {0: samples_offset}})
        readings = sum(len(table) for journal in learned for table in journal.tables)
        return self._book.write(
            producer, readings, lambda: list(map(engine.pack_readings, learned)), engine.snapshot, note
        )


def read_state(client: Client, topics: Topics, settings: Settings | None = None) -> Restored | None:
    """The last committed state, or None if there never was one. After a reset, its engine is a new one.

    With no settings, take those that the model was learned with.
    """
    with _explaining(topics.state):
        if not (contents := _read(client, topics.state)):
            return None
        offsets = contents.note.offsets
        engine = _restore(settings, contents)
        other_input = min(offsets.keys() - {topics.input, topics.samples}, default=None)
        return Restored(
            engine, offsets.get(topics.input, {}), offsets.get(topics.samples, {}).get(0), other_input
        )


def read_offsets(client: Client, topics: Topics) -> dict[int, int]:
    """How far the input has been learned, without restoring the model."""
    with _explaining(topics.state):
        records = Logbook(topics.state).since_last_snapshot(client)
        note = next(filter(None, map(note_of, reversed(records))), Note())
    return note.offsets.get(topics.input, {})


def read_live_engine(client: Client, group: str) -> Engine:
    """The group's last committed engine. It joins no group and writes nothing."""
    topic = state_topic(group)
    if topic not in client.topics():
        raise UserError(
            f"No worker has run in the group {group!r}: the topic {topic!r} does not exist. "
            "Give the worker's --output-topic, or its --group if it has one."
        )
    with _explaining(topic):
        if contents := _read(client, topic):
            return _restore(None, contents)
    raise UserError(f"The group {group!r} has no model yet: its worker has committed no readings.")


def write_snapshot(producer: Producer, topics: Topics, engine: Engine, offsets: Mapping[int, int]) -> None:
    """Replace the model, within the open transaction. `offsets` are the input's, and may be empty."""
    _replace(producer, topics, engine.snapshot(), Note({topics.input: dict(offsets)}))


def write_reset(
    producer: Producer, topics: Topics, offsets: Mapping[int, int], next_ids: Mapping[str, int]
) -> None:
    """Have the next leader start a new model with its own settings, whose ids begin at `next_ids`."""
    _replace(producer, topics, b"", Note({topics.input: dict(offsets)}, dict(next_ids)))


def _replace(producer: Producer, topics: Topics, snapshot: bytes, note: Note) -> None:
    Logbook(topics.state).write_snapshot(producer, snapshot, note)
    withdraw_model(producer, topics)


def _read(client: Client, topic: str) -> Contents | None:
    """Once a leader has written a newer snapshot, compaction may take records from under a reader."""
    book = Logbook(topic)
    for _ in range(READ_ATTEMPTS - 1):
        if not (records := book.since_last_snapshot(client)):
            return None
        with suppress(UserError):
            return book.assemble(records)
    return book.read(client)


def _restore(settings: Settings | None, contents: Contents) -> Engine:
    if contents.note.next_ids is not None:
        engine = Engine(settings or Settings())
        for name, next_id in contents.note.next_ids.items():
            engine.models[name].next_id = next_id
        return engine
    engine = Engine.restore(settings, contents.snapshot)
    for part in contents.journal:
        engine.replay(part)
    return engine


@contextmanager
def _explaining(topic: str) -> Iterator[None]:
    try:
        yield
    except (Retriable, Refused):
        raise
    except (UserError, msgspec.DecodeError) as error:
        raise UserError(
            f"Cannot restore the model from the topic {topic!r}: {error}\n"
            "Nothing was changed. `stream-cluster model import` puts an exported model in its place, and "
            "`stream-cluster model reset` starts a new one."
        ) from error
