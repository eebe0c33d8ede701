"""The model that the leader publishes for its followers to label with."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress

from stream_cluster.engine import Engine
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import Client, Producer, Refused, Retriable
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.logbook import Logbook, Note, Record, note_of


def publish_model(producer: Producer, topics: Topics, engine: Engine, offsets: Mapping[int, int]) -> int:
    """Add it to the open transaction, and return the bytes written."""
    note = Note({topics.input: dict(offsets)})
    return Logbook(topics.model).write_snapshot(producer, engine.labelling_model(), note)


def withdraw_model(producer: Producer, topics: Topics) -> int:
    """For when it will not be kept up to date. A later follower then waits for a new one."""
    return Logbook(topics.model).write_snapshot(producer, b"", Note())


class Subscription:
    """Keeps an engine on the newest committed model."""

    def __init__(self, client: Client, topics: Topics, engine: Engine, resources: ExitStack) -> None:
        self.has_model = False
        self.learned: dict[int, int] = {}
        """The input offsets up to which the model has learned its samples."""
        self._engine, self._input = engine, topics.input
        self._book = Logbook(topics.model)
        self._records: list[Record] = []
        newest = self._book.since_last_snapshot(client)
        self._reader = resources.enter_context(closing(client.reader(topics.model)))
        self._reader.start({0: newest[0].offset if newest else self._reader.bounds(0)[0]})

    def poll(self, timeout: float) -> bool:
        """Return whether there was a newer model."""
        try:
            return self._take(list(self._book.records_in(self._reader.poll(timeout))))
        except (Retriable, Refused):
            raise
        except UserError as error:
            raise UserError(f"Cannot use the model in the topic {self._book.topic!r}: {error}") from error

    def _take(self, records: list[Record]) -> bool:
        newest = None
        for record in records:
            if record.key == self._book.first_key:
                self._records = []
            self._records.append(record)
            if note_of(record) is not None:
                # Compaction may have left only part of a model, and then a newer one follows.
                with suppress(UserError):
                    newest = self._book.assemble(self._records)
                self._records = []
        if newest is None:
            return False
        self.has_model = bool(newest.snapshot)
        self.learned = newest.note.offsets.get(self._input, {})
        if self.has_model:
            self._engine.adopt(newest.snapshot)
        return self.has_model
