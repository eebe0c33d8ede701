"""The work between two recoveries: load from Kafka, then label and commit until something goes wrong."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing

from stream_cluster.engine import Engine, Outcome
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import BATCH_BYTES, Assignment, Client, Committed
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.monitor import Monitor
from stream_cluster.worker.output import send_outcome
from stream_cluster.worker.state import Restored, StateLog

log = logging.getLogger(__name__)

LEADING_PARTITION = 0
IDLE_POLL_SECONDS = 0.25
PROBE_SECONDS = 15.0
COMMIT_INTERVAL = 0.08
OFFSET_NOTE = "stream-cluster"  # Tells offsets that came with a model from those that an operator set.


def transactional_id(group: str, partition: int) -> str:
    """The same for each owner of the partition in turn, so that a new owner fences the last at once."""
    return f"{group}.{partition}"


class Session:
    """The leader's work on every input partition, under one assignment.

    The engine runs ahead of Kafka by the open transaction. So a session is never used after an error:
    closing `resources` aborts the transaction, and the next session loads what was committed.
    """

    def __init__(
        self,
        settings: Settings,
        client: Client,
        assignment: Assignment,
        monitor: Monitor,
        resources: ExitStack,
    ) -> None:
        group = settings.consumer_group
        self._assignment = assignment
        self._monitor = monitor
        self._topics = Topics.of(settings)
        self._partitions = self._topics.prepare(client)
        self._rooms = self._topics.rooms(client)
        self._reader = resources.enter_context(closing(client.reader(self._topics.input, group)))
        self._state = StateLog(client, self._topics)

        # Fence first. From here on, no earlier leader can change the state or the offsets.
        batch_bytes = min(BATCH_BYTES, *self._rooms.values())
        producer = client.producer(transactional_id(group, LEADING_PARTITION), batch_bytes)
        self._producer = resources.enter_context(closing(producer))
        restored = self._state.load(settings)
        committed = self._reader.committed(range(self._partitions.input))
        self._engine, learned = restored or self._first_model(settings, committed)
        self._offsets = {
            partition: self._start_offset(partition, committed.get(partition), learned.get(partition))
            for partition in range(self._partitions.input)
        }
        self._reader.start(self._offsets)

        self._uncommitted: list[tuple[Batch, Outcome]] = []
        self._commit_due = 0.0
        self._probe_due = time.monotonic() + PROBE_SECONDS
        model = f"the model of {self._engine.count:,} readings" if restored else "a new model"
        log.info("Labelling %s into %s with %s", self._topics.input, self._topics.output, model)
        monitor.show(self._engine, {})

    def step(self) -> None:
        """Label what has arrived, and commit if it is time."""
        wait = self._commit_due - time.monotonic() if self._uncommitted else IDLE_POLL_SECONDS
        for batch in self._reader.poll(max(wait, 0.0)):
            self._label(batch)
        if time.monotonic() >= self._probe_due and not self._uncommitted:
            self._reader.bounds(LEADING_PARTITION)  # To a reader, an outage looks like a quiet topic.
            self._probe_due = time.monotonic() + PROBE_SECONDS
        if time.monotonic() >= self._commit_due:
            self.commit()
        if not self._uncommitted and self._monitor.due:
            lags = {partition: self._reader.lag(partition) for partition in self._offsets}
            self._monitor.show(self._engine, {p: lag for p, lag in lags.items() if lag is not None})

    def _label(self, batch: Batch) -> None:
        outcome = self._engine.process(batch)
        if not self._uncommitted:
            self._producer.begin()
        partition = batch.partition % self._partitions.output
        send_outcome(self._producer, self._topics, self._rooms, partition, batch, outcome)
        self._offsets[batch.partition] = batch.offsets[-1] + 1
        self._uncommitted.append((batch, outcome))

    def commit(self) -> None:
        """Add the state and the offsets to the labels already sent, and commit them as one."""
        if not self._uncommitted:
            return
        outcomes = [outcome for _, outcome in self._uncommitted]
        state_bytes = self._state.save(self._producer, self._engine, outcomes, self._offsets)
        # The leading partition's offset is always among these, so the broker refuses a deposed leader.
        offsets = {partition: Committed(offset, OFFSET_NOTE) for partition, offset in self._offsets.items()}
        self._producer.commit(self._topics.input, offsets, self._assignment)
        self._monitor.count_commit(self._uncommitted, state_bytes)
        for outcome in outcomes:
            for event in outcome.events:
                log.info("%s", event.log_line())
        self._uncommitted = []
        self._commit_due = time.monotonic() + COMMIT_INTERVAL
        self._probe_due = time.monotonic() + PROBE_SECONDS

    def _first_model(self, settings: Settings, committed: Mapping[int, Committed]) -> Restored:
        if any(each.note == OFFSET_NOTE for each in committed.values()):
            raise UserError(
                f"The group {settings.consumer_group!r} has labelled readings before, but its model is gone "
                f"from the topic {self._topics.state!r}. That topic needs cleanup.policy=compact. "
                "To start a new model, with new ids, reset the group's offsets or give another --group."
            )
        return Restored(Engine(settings), {})

    def _start_offset(self, partition: int, committed: Committed | None, learned: int | None) -> int:
        """The group's offset, which an operator may have moved; else the model's; else the earliest."""
        first, _ = self._reader.bounds(partition)
        offset = committed.offset if committed else first if learned is None else learned
        if learned not in (None, offset):
            log.warning("The offset of partition %d was moved from %d to %d", partition, learned, offset)
        if offset < first:
            log.warning("Offsets %d to %d of partition %d were deleted unread", offset, first - 1, partition)
        return max(offset, first)
