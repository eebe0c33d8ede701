"""The catalogue of metrics."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, product
from typing import NamedTuple, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from stream_cluster.tracking.description import Cluster, EventKind

PREFIX = "stream_cluster_"
LATENCY_BOUNDS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 60, 600, math.inf)
MODELS = ("cobweb", "kmeans")
DRIFT_FIELDS = 5  # For each cluster, so that wide readings do not multiply the series.


class Totals(NamedTuple):
    """What this process has committed since it started."""

    messages: int = 0
    labels: int = 0
    skipped: int = 0
    lost: int = 0
    sampled: int = 0
    # These start at zero, so that Prometheus sees the first of each kind as an increase.
    events: Mapping[tuple[str, str], int] = dict.fromkeys(product(MODELS, get_args(EventKind)), 0)
    outliers: Mapping[str, int] = dict.fromkeys(MODELS, 0)
    dead_letters: Mapping[str, int] = {}
    failing_share: float = 0.0
    invalid: Mapping[str, int] = {}
    commits: int = 0
    recoveries: int = 0
    state_bytes: int = 0
    latency_counts: tuple[int, ...] = (0,) * len(LATENCY_BOUNDS)
    latency_sum: float = 0.0


class View(NamedTuple):
    """The worker at one moment. It is replaced whole and never changed, so a scrape needs no lock."""

    totals: Totals = Totals()
    leading: bool = False
    learned: int = 0
    category_utility: float = 0.0
    clusters: Mapping[str, Sequence[Cluster]] = {}
    share_drift: Mapping[str, float] = {}
    lag: Mapping[int, int] = {}


class Definition(NamedTuple):
    family: type[CounterMetricFamily] | type[GaugeMetricFamily]
    name: str
    help: str
    samples: Callable[[View], Iterable[tuple[Sequence[object], float]]]
    labels: tuple[str, ...] = ()


def _counter(name: str, help: str, read: Callable[[Totals], float]) -> Definition:
    return Definition(CounterMetricFamily, name, help, lambda view: [((), read(view.totals))])


def _model_gauge(name: str, help: str, read: Callable[[View], float]) -> Definition:
    return Definition(GaugeMetricFamily, name, help, lambda view: [((), read(view))] if view.leading else [])


def _cluster_gauge(name: str, help: str, read: Callable[[Cluster], float]) -> Definition:
    def samples(view: View) -> Iterator[tuple[Sequence[object], float]]:
        for model, clusters in view.clusters.items():
            yield from (((model, cluster.id), read(cluster)) for cluster in clusters)

    return Definition(GaugeMetricFamily, name, help, samples, ("model", "cluster"))


def _field_drifts(view: View) -> Iterator[tuple[Sequence[object], float]]:
    for model, clusters in view.clusters.items():
        for cluster in clusters:
            moved = heapq.nlargest(DRIFT_FIELDS, cluster.fields.items(), key=lambda pair: abs(pair[1].drift))
            yield from (((model, cluster.id, name), field.drift) for name, field in moved)


CATALOGUE = (
    _model_gauge("category_utility", "Category utility of the Cobweb model.", lambda v: v.category_utility),
    _model_gauge("readings_learned", "Readings learned in the life of the models.", lambda v: v.learned),
    _cluster_gauge("cluster_size", "Readings that the cluster has ever taken.", lambda c: c.size),
    _cluster_gauge("cluster_share", "The cluster's share of recent readings.", lambda c: c.share),
    _cluster_gauge("cluster_drift", "The cluster's move from its reference, in spreads.", lambda c: c.drift),
    Definition(
        GaugeMetricFamily,
        "cluster_field_drift",
        "The move, in spreads, of each of the fields that moved the cluster most.",
        _field_drifts,
        ("model", "cluster", "field"),
    ),
    Definition(
        GaugeMetricFamily,
        "share_drift",
        "How far the clusters' recent shares are from their long-run shares, from 0 to 1.",
        lambda view: [((model,), drift) for model, drift in view.share_drift.items()],
        ("model",),
    ),
    Definition(
        GaugeMetricFamily,
        "clusters",
        "Live clusters.",
        lambda view: [((model,), len(clusters)) for model, clusters in view.clusters.items()],
        ("model",),
    ),
    Definition(
        GaugeMetricFamily,
        "lag",
        "Input offsets not read yet.",
        lambda view: [((partition,), lag) for partition, lag in view.lag.items()],
        ("partition",),
    ),
    Definition(GaugeMetricFamily, "leader", "1 while this worker leads.", lambda v: [((), int(v.leading))]),
    _counter("messages_total", "Input messages handled.", lambda t: t.messages),
    _counter("labels_total", "Label records published.", lambda t: t.labels),
    _counter("skipped_total", "Input messages skipped, such as tombstones.", lambda t: t.skipped),
    _counter("lost_total", "Input offsets that were deleted before they were read.", lambda t: t.lost),
    _counter("samples_learned_total", "Readings learned from followers' samples.", lambda t: t.sampled),
    Definition(
        CounterMetricFamily,
        "dead_letters_total",
        "Input messages sent to the dead-letter topic.",
        lambda view: [((reason,), count) for reason, count in view.totals.dead_letters.items()],
        ("reason",),
    ),
    Definition(
        GaugeMetricFamily,
        "failing_share",
        "The share of recent messages that were dead letters.",
        lambda view: [((), view.totals.failing_share)] if view.lag else [],
    ),
    Definition(
        CounterMetricFamily,
        "invalid_values_total",
        "Values taken as missing because they were invalid.",
        lambda view: [((field,), count) for field, count in view.totals.invalid.items()],
        ("field",),
    ),
    Definition(
        CounterMetricFamily,
        "events_total",
        "Cluster events published.",
        lambda view: view.totals.events.items(),
        ("model", "kind"),
    ),
    Definition(
        CounterMetricFamily,
        "outliers_total",
        "Readings that fitted no cluster.",
        lambda view: [((model,), count) for model, count in view.totals.outliers.items()],
        ("model",),
    ),
    _counter("commits_total", "Transactions committed.", lambda t: t.commits),
    _counter("recoveries_total", "Returns to the last commit after a failure.", lambda t: t.recoveries),
    _counter("state_bytes_total", "Bytes of saved state written, uncompressed.", lambda t: t.state_bytes),
)


class ViewCollector(Collector):
    def __init__(self, current_view: Callable[[], View]) -> None:
        self._current_view = current_view

    def collect(self) -> Iterator[Metric]:
        view = self._current_view()
        for definition in CATALOGUE:
            family = definition.family(PREFIX + definition.name, definition.help, labels=definition.labels)
            for labels, value in definition.samples(view):
                family.add_metric([str(label) for label in labels], value)
            yield family
        counts = accumulate(view.totals.latency_counts)
        yield HistogramMetricFamily(
            PREFIX + "latency_seconds",
            "Time from an input message's Kafka timestamp to its commit.",
            buckets=list(zip(map(floatToGoString, LATENCY_BOUNDS), counts, strict=True)),
            sum_value=view.totals.latency_sum,
        )
