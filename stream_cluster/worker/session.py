"""The work between two recoveries: load from Kafka, then label and commit until something goes wrong."""

import abc
import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import ClassVar

from stream_cluster.engine import Engine, Outcome
from stream_cluster.kafka.interface import BATCH_BYTES, Assignment, Client, Committed
from stream_cluster.messages import Batch
from stream_cluster.readings.reader import ReadBatch
from stream_cluster.settings import Settings
from stream_cluster.worker.fencing import take_over
from stream_cluster.worker.joins import JoinLogs
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.monitor import Monitor, Tally
from stream_cluster.worker.output import Output
from stream_cluster.worker.source import Source, join_version, offset_note

log = logging.getLogger(__name__)

LEADING_PARTITION = 0
IDLE_POLL_SECONDS = 0.25
COMMIT_INTERVAL = 0.08
BACKLOG = 10_000
LEAST_TRANSACTION_BYTES = 1 << 20
MOST_TRANSACTION_BYTES = 32 << 20
SLOW_TRANSACTION_SECONDS = 2.0


class Session(abc.ABC):
    """A worker's work on its partitions, under one assignment.

    The engine runs ahead of Kafka by the open transaction. So a session is never used after an error:
    closing `resources` aborts the transaction, and the next session loads what was committed.
    """

    _backlog_interval: ClassVar[float] = 0.5
    """Seconds between commits while far behind, when fewer commits matter more than quick ones."""

    def __init__(
        self,
        settings: Settings,
        client: Client,
        assignment: Assignment,
        monitor: Monitor,
        resources: ExitStack,
    ) -> None:
        self._settings, self._client, self._assignment = settings, client, assignment
        self._monitor, self._resources = monitor, resources
        self._topics = Topics.of(settings)
        self._widths = self._topics.widths(client)
        self._rooms = self._topics.rooms(client)
        group, partitions = settings.consumer_group, assignment.partitions
        reader = resources.enter_context(closing(client.reader(self._topics.input, group)))

        # Fence first. Then no earlier owner can change the state, and the broker withholds the offsets
        # until any transaction that holds them has ended.
        batch_bytes = min(BATCH_BYTES, *self._rooms.values())
        self._producer = take_over(client, group, partitions, batch_bytes, resources)
        self._output = Output(self._producer, self._topics, self._rooms, self._widths.output)
        monitor.touch()
        committed = reader.committed(partitions)
        self._engine, learned = self._load(committed)
        self._joins = JoinLogs(self._topics, self._widths.joins, self._engine.partitions)
        for partition in partitions:
            monitor.touch()
            version = join_version(committed[partition]) if partition in committed else None
            if version is not None or (partition not in committed and partition in learned):
                self._joins.load(client, partition, version)
        self._source = Source(reader, partitions, committed, learned)

        self._tally: Tally | None = None  # Of the open transaction.
        self._began = self._committed_at = 0.0
        self._interval = COMMIT_INTERVAL
        self._most_bytes = LEAST_TRANSACTION_BYTES
        if self._source.lost:
            self._transaction()

    @property
    def ready(self) -> bool:
        return True

    @abc.abstractmethod
    def _load(self, committed: Mapping[int, Committed]) -> tuple[Engine, Mapping[int, int]]:
        """The engine, and how far the input has been learned."""

    @abc.abstractmethod
    def _work(self, wait: float) -> None:
        """Label what arrives within `wait` seconds."""

    @abc.abstractmethod
    def _save(self) -> int:
        """Add the state to the open transaction, and return the bytes written."""

    def step(self) -> None:
        """Label what has arrived, and commit if it is time."""
        due = self._committed_at + self._interval
        self._work(max(due - time.monotonic(), 0.0) if self._tally else IDLE_POLL_SECONDS)
        if time.monotonic() >= self._committed_at + self._interval:
            self.commit()
        if not self._tally and self._monitor.due:
            leading = LEADING_PARTITION in self._assignment.partitions
            self._monitor.show(self._engine if leading else None, self._source.lags())

    def _transaction(self) -> Tally:
        if not self._tally:
            self._producer.begin()
            self._tally, self._began = Tally(), time.monotonic()
        return self._tally

    def _label(self, batch: Batch, learn: bool) -> tuple[ReadBatch, Outcome]:
        read = self._engine.read(batch)
        outcome = self._engine.label(read, learn)
        self._transaction().add(batch, outcome)
        self._output.send(batch, outcome)
        self._joins.note(batch.partition, read.changes)
        self._source.advance(batch)
        return read, outcome

    def _commit_if_full(self) -> None:
        """A commit waits for the output, so this is what bounds memory when the output is slow."""
        if self._output.unsettled_bytes >= self._most_bytes:
            self.commit()

    def commit(self) -> None:
        """Add the state and the offsets to the labels already sent, and commit them as one."""
        if not (tally := self._tally):
            return
        source = self._source
        tally.state_bytes = self._save() + self._joins.save(self._producer, source.offsets)
        tally.lost, source.lost = source.lost, 0
        # Every transaction has offsets, so the broker refuses it if the assignment is out of date.
        offsets = {
            partition: Committed(offset, offset_note(self._joins.versions.get(partition)))
            for partition, offset in source.offsets.items()
        }
        self._producer.commit(self._topics.input, offsets, self._assignment)
        self._monitor.count_commit(tally)
        for event in tally.events:
            log.info("%s", event.log_line())
        self._tally, self._committed_at = None, time.monotonic()
        self._plan_next(self._committed_at - self._began)

    def _plan_next(self, seconds: float) -> None:
        """Transactions start small and grow while they are quick, so a slow output makes none time out."""
        if seconds > SLOW_TRANSACTION_SECONDS:
            self._most_bytes = max(self._most_bytes // 2, LEAST_TRANSACTION_BYTES)
        elif self._output.unsettled_bytes >= self._most_bytes and seconds < SLOW_TRANSACTION_SECONDS / 2:
            self._most_bytes = min(self._most_bytes * 2, MOST_TRANSACTION_BYTES)
        self._output.unsettled_bytes = 0
        behind = sum(self._source.lags().values()) > BACKLOG
        self._interval = self._backlog_interval if behind else COMMIT_INTERVAL
