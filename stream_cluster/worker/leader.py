"""The owner of partition 0. It alone learns, issues ids, emits events and writes the shared state."""

import logging
import time
from collections.abc import Mapping

from stream_cluster.engine import Engine
from stream_cluster.engine.outcome import Journal
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import Committed
from stream_cluster.worker.published import publish_model, withdraw_model
from stream_cluster.worker.sampling import Inbox, Parcel
from stream_cluster.worker.session import LEADING_PARTITION, Session
from stream_cluster.worker.source import by_worker
from stream_cluster.worker.state import Restored, StateLog, read_state

log = logging.getLogger(__name__)

INBOX_SECONDS = 0.02
PUBLISH_SECONDS = 1.0
PUBLISH_GROWTH = 0.05
PUBLISH_READINGS = 128


class Leader(Session):
    def _load(self, committed: Mapping[int, Committed]) -> tuple[Engine, Mapping[int, int]]:
        topics = self._topics
        engine, self._learned_offsets, samples_offset, other_input = read_state(
            self._client, topics, self._settings
        ) or self._first_model(committed)
        if other_input:
            raise UserError(
                f"The model of the group {self._settings.consumer_group!r} was learned from {other_input!r}, "
                f"not {topics.input!r}. Give another --output-topic or --group; or, to carry the "
                "model over, run `stream-cluster model export`, then `model import` with the new topic."
            )
        self._followed = len(self._assignment.partitions) < self._widths.input
        self._inbox = Inbox(self._client, topics.samples, samples_offset, self._followed, self._resources)
        self._state = StateLog(topics)
        self._unsaved: list[Journal] = []
        self._must_publish = True
        self._published_at, self._published_count = 0.0, 0
        model = f"the model of {engine.count:,} readings" if engine.count else "a new model"
        log.info("Labelling %s into %s with %s", topics.input, topics.output, model)
        if self._followed:
            log.info("Leading, on partitions %s", sorted(self._assignment.partitions))
        return engine, self._learned_offsets

    def _first_model(self, committed: Mapping[int, Committed]) -> Restored:
        # Only this partition's offset is always committed together with a model.
        if LEADING_PARTITION in committed and by_worker(committed[LEADING_PARTITION]):
            raise UserError(
                f"The group {self._settings.consumer_group!r} has labelled readings before, but its model is "
                f"gone from the topic {self._topics.state!r}. That topic needs cleanup.policy=compact. "
                "`stream-cluster model import` puts an exported model back, and `stream-cluster model reset` "
                "starts a new one."
            )
        return Restored(Engine(self._settings), {}, 0)

    def _work(self, wait: float) -> None:
        if self._followed and self._must_publish:
            self._transaction()
            self.commit()
        for batch in self._source.poll(min(wait, INBOX_SECONDS) if self._inbox.active else wait):
            _, outcome = self._label(batch, learn=True)
            self._unsaved.append(outcome.readings)
            self._commit_if_full()
        # No commit may fall among these, since the inbox's offset is already past them all.
        for parcel in self._inbox.poll():
            self._learn(parcel)

    def _learn(self, parcel: Parcel) -> None:
        tally = self._transaction()
        for sample in parcel.samples:
            journal, events = self._engine.learn_sample(sample, self._topics.input)
            self._unsaved.append(journal)
            self._output.send_events(events)
            tally.events += events
            tally.sampled += len(sample.table)
        self._learned_offsets.update(parcel.offsets)
        self._must_publish |= parcel.awaited and self._followed

    def _save(self) -> int:
        offsets = self._learned_offsets | self._source.offsets
        written = self._state.save(self._producer, self._engine, self._unsaved, offsets, self._inbox.offset)
        self._unsaved = []
        if not self._followed:
            written += withdraw_model(self._producer, self._topics) if self._must_publish else 0
        elif self._must_publish or self._transaction().events or self._model_is_stale():
            written += publish_model(self._producer, self._topics, self._engine, offsets)
            self._published_at, self._published_count = time.monotonic(), self._engine.count
        self._must_publish = False
        return written

    def _model_is_stale(self) -> bool:
        """A slow stream changes the model too little to write it out every second."""
        news = self._engine.count - self._published_count
        enough = min(PUBLISH_GROWTH * self._published_count, PUBLISH_READINGS)
        return news > enough and time.monotonic() - self._published_at >= PUBLISH_SECONDS
