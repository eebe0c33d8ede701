"""Keeps the worker's counts, and publishes them with the models as one immutable view."""

import math
import time
from collections import Counter
from collections.abc import Mapping

import numpy as np

from stream_cluster.arrays import Ints
from stream_cluster.engine import Engine, Outcome
from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.metrics.view import LATENCY_BOUNDS, Learning, ModelView, Totals, View
from stream_cluster.records import EventRecord
from stream_cluster.settings import Settings
from stream_cluster.worker.failures import FailureWatch

REFRESH_SECONDS = 0.5
SLOWEST_REFRESH_SECONDS = 5.0
REFRESH_BUDGET = 0.01  # Of the worker's time. Large models are shown less often.
MOST_EVENT_TIMES = 64
EVENT_SECONDS = 600.0
MAX_INVALID_FIELDS = 100
OTHER_FIELDS = "(other)"


class Tally:
    """The counts of one transaction, which count only once it is committed."""

    def __init__(self) -> None:
        self.timestamps: list[Ints] = []
        self.labels = self.skipped = self.lost = self.sampled = self.state_bytes = 0
        self.dead_letters: list[DeadLetter] = []
        self.events: list[EventRecord] = []
        self.outliers, self.invalid = Counter[str](), Counter[str]()

    def add(self, batch: Batch, outcome: Outcome) -> None:
        self.timestamps.append(np.array(batch.timestamps, np.int64))
        self.labels += len(outcome.labels)
        self.skipped += outcome.skipped
        self.dead_letters += outcome.dead_letters
        self.events += outcome.events
        self.outliers.update(outcome.outliers)
        self.invalid.update(outcome.invalid)


class Monitor:
    """Any thread may read `view`, `beat` and `ready`. Only the worker's thread calls the methods."""

    def __init__(self, settings: Settings) -> None:
        names = settings.consumer_group, settings.required("input_topic"), settings.required("output_topic")
        self._view = View(names)
        self.beat = time.monotonic()
        """When the worker's loop last turned, be it to work, to wait or to back off."""
        self.ready = False
        """Whether the worker has its partitions and has restored their state."""
        self._totals = Totals()
        self._event_times: dict[tuple[str, str, int], float] = {}
        self._committed_at = math.nan
        self._next_show = 0.0
        self._failures = FailureWatch()

    @property
    def view(self) -> View:
        """The ages are worked out here, so that they go on growing while the worker is stuck."""
        beat, committed_at, now = self.beat, self._committed_at, time.monotonic()
        return self._view._replace(ready=self.ready, poll_age=now - beat, commit_age=now - committed_at)

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_show

    def touch(self) -> None:
        self.beat = time.monotonic()

    def count_commit(self, tally: Tally) -> None:
        stamps = np.concatenate([np.empty(0, np.int64), *tally.timestamps])
        latencies = np.maximum(time.time() - stamps[stamps >= 0] / 1000, 0)
        buckets = np.bincount(np.searchsorted(LATENCY_BOUNDS, latencies), minlength=len(LATENCY_BOUNDS))
        self._failures.observe(len(stamps) - tally.skipped, tally.dead_letters)
        events = Counter[tuple[str, str]]((event.model, event.kind) for event in tally.events)
        reasons = Counter[str](letter.reason for letter in tally.dead_letters)
        self._event_times |= {(event.model, event.kind, event.cluster): time.time() for event in tally.events}
        self._committed_at = time.monotonic()
        old = self._totals
        self._totals = old._replace(
            messages=old.messages + len(stamps),
            labels=old.labels + tally.labels,
            skipped=old.skipped + tally.skipped,
            lost=old.lost + tally.lost,
            sampled=old.sampled + tally.sampled,
            events={key: count + events[key] for key, count in old.events.items()},
            outliers={model: count + tally.outliers[model] for model, count in old.outliers.items()},
            dead_letters={reason: count + reasons[reason] for reason, count in old.dead_letters.items()},
            failing_share=self._failures.share,
            invalid=_add_invalid(old.invalid, tally.invalid),
            commits=old.commits + 1,
            state_bytes=old.state_bytes + tally.state_bytes,
            latency_counts=tuple((buckets + old.latency_counts).tolist()),
            latency_sum=old.latency_sum + float(latencies.sum()),
        )

    def count_recovery(self) -> None:
        self._totals = self._totals._replace(recoveries=self._totals.recoveries + 1)
        self.clear()

    def show(self, engine: Engine | None, lag: Mapping[int, int]) -> None:
        """Publish a new view. Call it between transactions, so that it shows only what is committed.

        Only the leader gives its engine, so that each series of the models comes from one worker.
        """
        began, learning = time.thread_time(), self._view.learning
        if engine and (not learning or learning.learned != engine.count):
            learning = _learning(engine)
        if math.isnan(self._committed_at):
            self._committed_at = time.monotonic()
        latest = sorted(self._event_times.items(), key=lambda pair: pair[1])[-MOST_EVENT_TIMES:]
        self._event_times = {event: at for event, at in latest if time.time() - at < EVENT_SECONDS}
        self._view = View(self._view.names, self._totals, learning, lag, self._event_times.copy())
        pause = max((time.thread_time() - began) / REFRESH_BUDGET, REFRESH_SECONDS)
        self._next_show = time.monotonic() + min(pause, SLOWEST_REFRESH_SECONDS)

    def clear(self) -> None:
        """Stop showing models and partitions, which another worker may have by now."""
        self._view = View(self._view.names, self._totals)
        self.ready, self._committed_at, self._next_show = False, math.nan, 0.0


def _learning(engine: Engine) -> Learning:
    cobweb, kmeans = engine.cobweb, engine.kmeans
    return Learning(
        learned=engine.count,
        models={
            name: ModelView(model.clusters(), model.share_drift, model.silhouette)
            for name, model in engine.models.items()
        },
        category_utility=cobweb.category_utility,
        published_category_utility=cobweb.published_category_utility,
        tree=cobweb.tree_counts,
        inertia=kmeans.inertia,
        agreement=cobweb.agreement(kmeans),
    )


def _add_invalid(old: Mapping[str, int], new: Mapping[str, int]) -> Mapping[str, int]:
    counts = Counter(old)
    for field, count in new.items():
        counts[field if field in counts or len(counts) < MAX_INVALID_FIELDS else OTHER_FIELDS] += count
    return counts
