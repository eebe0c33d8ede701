"""Keeps the worker's counts, and publishes them with the models as one immutable view."""

import time
from collections import Counter
from collections.abc import Mapping

import numpy as np

from stream_cluster.arrays import Ints
from stream_cluster.engine import Engine, Outcome
from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.metrics import LATENCY_BOUNDS, Totals, View
from stream_cluster.records import EventRecord
from stream_cluster.worker.failures import FailureWatch

REFRESH_SECONDS = 0.5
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
    """Only the worker's thread calls the methods. Any thread may read `view`, `beat` and `ready`."""

    def __init__(self) -> None:
        self.view = View()
        self.beat = time.monotonic()
        """When the worker's loop last turned, be it to work, to wait or to back off."""
        self.ready = False
        """Whether the worker has its partitions and has restored their state."""
        self._totals = Totals()
        self._shown_at = 0.0
        self._failures = FailureWatch()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._shown_at >= REFRESH_SECONDS

    def touch(self) -> None:
        self.beat = time.monotonic()

    def count_commit(self, tally: Tally) -> None:
        stamps = np.concatenate([np.empty(0, np.int64), *tally.timestamps])
        latencies = np.maximum(time.time() - stamps[stamps >= 0] / 1000, 0)
        buckets = np.bincount(np.searchsorted(LATENCY_BOUNDS, latencies), minlength=len(LATENCY_BOUNDS))
        self._failures.observe(len(stamps) - tally.skipped, tally.dead_letters)
        events = Counter[tuple[str, str]]((event.model, event.kind) for event in tally.events)
        old = self._totals
        self._totals = old._replace(
            messages=old.messages + len(stamps),
            labels=old.labels + tally.labels,
            skipped=old.skipped + tally.skipped,
            lost=old.lost + tally.lost,
            sampled=old.sampled + tally.sampled,
            events={key: count + events[key] for key, count in old.events.items()},
            outliers={model: count + tally.outliers[model] for model, count in old.outliers.items()},
            dead_letters=Counter(letter.reason for letter in tally.dead_letters) + Counter(old.dead_letters),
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
        view = self.view
        if engine and (not view.leading or view.learned != engine.count):
            view = View(
                leading=True,
                learned=engine.count,
                category_utility=engine.cobweb.category_utility,
                clusters={name: model.clusters() for name, model in engine.models.items()},
                share_drift={name: model.share_drift for name, model in engine.models.items()},
            )
        self.view = view._replace(totals=self._totals, lag=lag)
        self._shown_at = time.monotonic()

    def clear(self) -> None:
        """Stop showing models and partitions, which another worker may have by now."""
        self.view = View(totals=self._totals)
        self.ready = False
        self._shown_at = 0.0


def _add_invalid(old: Mapping[str, int], new: Mapping[str, int]) -> Mapping[str, int]:
    counts = Counter(old)
    for field, count in new.items():
        counts[field if field in counts or len(counts) < MAX_INVALID_FIELDS else OTHER_FIELDS] += count
    return counts
