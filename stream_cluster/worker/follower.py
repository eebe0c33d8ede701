"""Workers that label without learning: followers of the leader, and workers with a frozen model."""

import logging
import time
from collections import Counter, deque
from collections.abc import Mapping

import msgspec

from stream_cluster.engine import Engine, Outcome
from stream_cluster.engine.samples import Candidates, candidates, draw
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import Committed
from stream_cluster.messages import Batch
from stream_cluster.worker.published import Subscription
from stream_cluster.worker.sampling import Parcel, pack
from stream_cluster.worker.session import COMMIT_INTERVAL, Session
from stream_cluster.worker.state import read_offsets, read_state

log = logging.getLogger(__name__)

SAMPLE_READINGS = 1024  # For each transaction.
SHORT_STEP = 256
LONG_STEP = 1024
LEAST_TO_JUDGE = 16
MOST_PAUSES = 20
PAUSE_SECONDS = 2.0
REMINDER_SECONDS = 15.0


class Follower(Session):
    """Labels with the leader's newest model, and sends it samples.

    A model that does not know the readings would mislabel a whole backlog before the next one came. So the
    follower goes in steps, and after a step that fits badly it pauses until its sample has been learned.
    """

    _backlog_interval = COMMIT_INTERVAL  # Short, so that the samples stay dense and fresh.

    def _load(self, committed: Mapping[int, Committed]) -> tuple[Engine, Mapping[int, int]]:
        engine, partitions = Engine(self._settings), self._assignment.partitions
        self._models = Subscription(self._client, self._topics, engine, self._resources)
        self._waiting: deque[Batch] = deque()
        self._candidates: list[Candidates] = []
        self._steps: dict[int, int] = {}
        self._pauses = Counter[int]()  # In a row, for each partition.
        self._labelled = 0  # With this model.
        self._pause_ends = 0.0
        self._awaited: dict[int, int] = {}
        self._reminder = time.monotonic() + REMINDER_SECONDS
        log.info("Following the leader, on partitions %s", sorted(partitions))
        return engine, {} if partitions <= committed.keys() else read_offsets(self._client, self._topics)

    @property
    def ready(self) -> bool:
        return self._models.has_model

    def _work(self, wait: float) -> None:
        if self._models.poll(0 if self._may_label() else 0.01):
            self._labelled = 0
        if not self._may_label():
            self._remind()
            return
        self._awaited = {}
        if not self._waiting:
            self._waiting += self._source.poll(wait)
            if self._models.poll(0):
                self._labelled = 0
        if self._waiting and self._models.has_model:
            self._label_step()

    def _may_label(self) -> bool:
        learned = self._models.learned
        answered = all(learned.get(partition, -1) >= offset for partition, offset in self._awaited.items())
        return self._models.has_model and (answered or time.monotonic() >= self._pause_ends)

    def _remind(self) -> None:
        if not self._models.has_model and time.monotonic() >= self._reminder:
            log.warning("Still waiting for the leader's model. Is the owner of partition 0 frozen?")
            self._reminder = time.monotonic() + REMINDER_SECONDS

    def _label_step(self) -> None:
        batch = self._waiting.popleft()
        partition, step = batch.partition, self._steps.get(batch.partition, SHORT_STEP)
        if len(batch.offsets) > step:
            self._waiting.append(_part(batch, slice(step, None)))
            batch = _part(batch, slice(step))
        read, outcome = self._label(batch, learn=False)
        self._candidates += candidates(read, outcome.misfits)
        self._labelled += len(outcome.labels)
        # A young model has few outliers only because its clusters are still wide.
        outgrown = self._labelled >= max(SHORT_STEP, self._engine.count // 2)
        if self._is_unknown(partition, outcome) or outgrown:
            self._steps[partition], self._labelled = SHORT_STEP, 0
            self._awaited = {partition: self._source.offsets[partition]}
            self.commit()
            self._pause_ends = time.monotonic() + PAUSE_SECONDS
        else:
            self._steps[partition] = min(2 * step, LONG_STEP)
            self._commit_if_full()

    def _is_unknown(self, partition: int, outcome: Outcome) -> bool:
        """Whether most readings fit no cluster. Some streams never do, and pausing for them has an end."""
        if len(outcome.misfits) < LEAST_TO_JUDGE:
            return False
        self._pauses[partition] = self._pauses[partition] + 1 if outcome.misfits.mean() > 0.5 else 0
        return 0 < self._pauses[partition] <= MOST_PAUSES

    def _save(self) -> int:
        parcel = Parcel(draw(self._candidates, SAMPLE_READINGS), self._source.offsets, bool(self._awaited))
        self._candidates = []
        topic = self._topics.samples
        self._producer.send(topic, pack(parcel, self._rooms[topic]), partition=0)
        return 0


class Frozen(Session):
    """Labels with the saved model, and tells no one."""

    def _load(self, committed: Mapping[int, Committed]) -> tuple[Engine, Mapping[int, int]]:
        restored = read_state(self._client, self._topics, self._settings)
        if restored is None or not restored.engine.count:
            raise UserError(
                f"--frozen needs a saved model, and the group {self._settings.consumer_group!r} has none. "
                "Import one, or run without --frozen first."
            )
        log.info(
            "Labelling %s into %s with the frozen model of %s readings",
            self._topics.input,
            self._topics.output,
            f"{restored.engine.count:,}",
        )
        return restored.engine, restored.offsets

    def _work(self, wait: float) -> None:
        for batch in self._source.poll(wait):
            self._label(batch, learn=False)
            self._commit_if_full()

    def _save(self) -> int:
        return 0


def _part(batch: Batch, rows: slice) -> Batch:
    topic, partition, *columns = msgspec.structs.astuple(batch)
    return Batch(topic, partition, *(column[rows] for column in columns))
