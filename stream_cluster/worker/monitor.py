"""Keeps the worker's counts, and publishes them with the models as one immutable view."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from stream_cluster.engine import Engine, Outcome
from stream_cluster.messages import Batch
from stream_cluster.metrics import LATENCY_BOUNDS, Totals, View
from stream_cluster.worker.failures import FailureWatch

REFRESH_SECONDS = 0.5
MAX_INVALID_FIELDS = 100
OTHER_FIELDS = "(other)"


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

    def count_commit(self, work: Sequence[tuple[Batch, Outcome]], state_bytes: int) -> None:
        stamps = np.concatenate([np.array(batch.timestamps, np.int64) for batch, _ in work])
        latencies = np.maximum(time.time() - stamps[stamps >= 0] / 1000, 0)
        buckets = np.bincount(np.searchsorted(LATENCY_BOUNDS, latencies), minlength=len(LATENCY_BOUNDS))
        outcomes = [outcome for _, outcome in work]
        letters = [letter for outcome in outcomes for letter in outcome.dead_letters]
        skipped = sum(outcome.skipped for outcome in outcomes)
        self._failures.observe(len(stamps) - skipped, letters)
        events = Counter[tuple[str, str]]((e.model, e.kind) for outcome in outcomes for e in outcome.events)
        old = self._totals
        self._totals = old._replace(
            messages=old.messages + len(stamps),
            labels=old.labels + sum(len(outcome.labels) for outcome in outcomes),
            skipped=old.skipped + skipped,
            events={key: count + events[key] for key, count in old.events.items()},
            outliers={
                model: count + sum(outcome.outliers[model] for outcome in outcomes)
                for model, count in old.outliers.items()
            },
            dead_letters=Counter(letter.reason for letter in letters) + Counter(old.dead_letters),
            failing_share=self._failures.share,
            invalid=_add_invalid(old.invalid, outcomes),
            commits=old.commits + 1,
            state_bytes=old.state_bytes + state_bytes,
            latency_counts=tuple((buckets + old.latency_counts).tolist()),
            latency_sum=old.latency_sum + float(latencies.sum()),
        )

    def count_recovery(self) -> None:
        self._totals = self._totals._replace(recoveries=self._totals.recoveries + 1)
        self.clear()

    def show(self, engine: Engine, lag: Mapping[int, int]) -> None:
        """Publish a new view. Call it between transactions, so that it shows only what is committed."""
        view = self.view
        if not view.leading or view.learned != engine.count:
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


def _add_invalid(old: Mapping[str, int], outcomes: Sequence[Outcome]) -> Mapping[str, int]:
    counts = Counter(old)
    for outcome in outcomes:
        for field, count in outcome.invalid.items():
            counts[field if field in counts or len(counts) < MAX_INVALID_FIELDS else OTHER_FIELDS] += count
    return counts
