"""Every metric, defined once. A test checks the table in docs/metrics.md against it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple, TypeAlias

from stream_cluster.metrics.view import LATENCY_BOUNDS, Learning, ModelView, Totals, View
from stream_cluster.tracking.description import Cluster, Nominal, Numeric

PREFIX = "stream_cluster_"
MOST_CLUSTER_FIELDS = 1024  # For each model, shared among its clusters.

# The values of a series' labels, and its value. A value of NaN gives no series.
Samples: TypeAlias = Iterable[tuple[Sequence[Any], float]]


class Definition(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    name: str
    help: str
    samples: Callable[[View], Samples]
    """A histogram gives the count up to each bound, and then the sum."""
    labels: tuple[str, ...] = ()


def _worker_gauge(name: str, help: str, read: Callable[[View], float]) -> Definition:
    return Definition("gauge", name, help, lambda view: [((), read(view))])


def _counter(name: str, help: str, read: Callable[[Totals], float]) -> Definition:
    return Definition("counter", name, help, lambda view: [((), read(view.totals))])


def _counter_by(label: str, name: str, help: str, read: Callable[[Totals], Mapping[str, int]]) -> Definition:
    return Definition("counter", name, help, lambda view: _by_key(read(view.totals)), (label,))


def _leader_gauge(name: str, help: str, read: Callable[[Learning], float]) -> Definition:
    return Definition("gauge", name, help, lambda view: [((), read(view.learning))] if view.learning else [])


def _model_gauge(name: str, help: str, read: Callable[[ModelView], float]) -> Definition:
    def samples(view: View) -> Samples:
        return _by_key({model: read(each) for model, each in view.models.items()})

    return Definition("gauge", name, help, samples, ("model",))


def _cluster_gauge(name: str, help: str, read: Callable[[Cluster], float]) -> Definition:
    def samples(view: View) -> Samples:
        for model, each in view.models.items():
            yield from (((model, cluster.id), read(cluster)) for cluster in each.clusters)

    return Definition("gauge", name, help, samples, ("model", "cluster"))


def _numeric_gauge(name: str, help: str, read: Callable[[Numeric], float]) -> Definition:
    def samples(view: View) -> Samples:
        return ((labels, read(field)) for labels, field in _shown_fields(view) if isinstance(field, Numeric))

    return Definition("gauge", name, help, samples, ("model", "cluster", "field"))


def _by_key(values: Mapping[Any, float]) -> Samples:
    return [((key,), value) for key, value in values.items()]


def _shown_fields(view: View) -> Iterator[tuple[tuple[str, int, str], Numeric | Nominal]]:
    """Where there is no room for all of a cluster's fields, those that drift have up to half of it."""
    for model, each in view.models.items():
        for cluster in each.clusters:
            room = MOST_CLUSTER_FIELDS // len(each.clusters)
            names = dict.fromkeys([*cluster.drifting_fields[: room // 2], *islice(cluster.fields, room)])
            yield from (((model, cluster.id, name), cluster.fields[name]) for name in islice(names, room))


def _commonest_values(view: View) -> Samples:
    for labels, field in _shown_fields(view):
        if isinstance(field, Nominal):
            value = field.value if isinstance(field.value, str) else str(field.value).lower()
            yield (*labels, value), field.probability


def _tree_operations(view: View) -> Samples:
    counts = view.learning.tree if view.learning else {}
    return [((operator,), count) for operator, count in counts.items() if operator not in ("nodes", "depth")]


def _latencies(view: View) -> Samples:
    counts = dict(zip(LATENCY_BOUNDS, accumulate(view.totals.latency_counts), strict=True))
    return [*_by_key(counts), ((), view.totals.latency_sum)]


CLUSTERS = (
    _model_gauge("clusters", "Active clusters.", lambda m: len(m.clusters)),
    _cluster_gauge("cluster_size", "Readings that the cluster has ever taken.", lambda c: c.size),
    _cluster_gauge("cluster_share_ratio", "The cluster's share of recent readings.", lambda c: c.share),
    _cluster_gauge("cluster_age_readings", "Readings learned since the cluster's first.", lambda c: c.age),
    _numeric_gauge("cluster_centre", "A field's mean in the cluster, in its own unit.", lambda f: f.mean),
    _numeric_gauge("cluster_spread", "A field's standard deviation in the cluster.", lambda f: f.spread),
    Definition(
        "gauge",
        "cluster_value_ratio",
        "The share of the cluster's readings with its commonest value of a nominal field.",
        _commonest_values,
        ("model", "cluster", "field", "value"),
    ),
    _cluster_gauge(
        "cluster_drift_spreads", "The cluster's move from its reference, over all fields.", lambda c: c.drift
    ),
    Definition(
        "gauge",
        "cluster_field_drift_spreads",
        "That move in one field. It is negative for a number that fell.",
        lambda view: ((labels, field.drift) for labels, field in _shown_fields(view)),
        ("model", "cluster", "field"),
    ),
    _model_gauge(
        "share_drift_ratio",
        "The part of recent readings that would have to change cluster to restore the long-run mix.",
        lambda m: m.share_drift,
    ),
    Definition(
        "counter",
        "events_total",
        "Cluster events published.",
        lambda view: view.totals.events.items(),
        ("model", "kind"),
    ),
    Definition(
        "gauge",
        "event_timestamp_seconds",
        "When a recent event of the cluster with this id was published.",
        lambda view: view.event_times.items(),
        ("model", "kind", "id"),
    ),
    _counter_by("model", "outliers_total", "Readings that fitted no cluster.", lambda t: t.outliers),
)

QUALITY = (
    _leader_gauge(
        "category_utility",
        "Category utility of the root's partition in Cobweb.",
        lambda s: s.category_utility,
    ),
    _leader_gauge(
        "published_category_utility",
        "Category utility of Cobweb's active clusters.",
        lambda s: s.published_category_utility,
    ),
    _leader_gauge("tree_nodes", "Concepts in Cobweb's tree.", lambda s: s.tree["nodes"]),
    _leader_gauge("tree_depth", "Levels below the tree's root.", lambda s: s.tree["depth"]),
    Definition(
        "counter",
        "tree_operations_total",
        "Cobweb's operators applied in the life of the model.",
        _tree_operations,
        ("operator",),
    ),
    _leader_gauge(
        "kmeans_inertia",
        "Mean squared distance of recent readings from their k-means centres, in scaled units.",
        lambda s: s.inertia,
    ),
    _model_gauge(
        "silhouette",
        "Mean silhouette of 256 recent readings, from -1 to 1. One cluster has none.",
        lambda m: m.silhouette,
    ),
    _leader_gauge(
        "model_agreement", "Adjusted Rand index of the two models on recent readings.", lambda s: s.agreement
    ),
    _leader_gauge("readings_learned", "Readings learned in the life of the models.", lambda s: s.learned),
)

PIPELINE = (
    Definition(
        "gauge",
        "worker_info",
        "Always 1. Join on job and instance to find a group's series.",
        lambda view: [(view.names, 1)],
        ("group", "input_topic", "output_topic"),
    ),
    _worker_gauge("leader", "1 while this worker leads.", lambda v: int(v.leading)),
    _worker_gauge(
        "ready", "1 while this worker has restored its state, or stands by.", lambda v: int(v.ready)
    ),
    _worker_gauge("poll_age_seconds", "Time since the poll loop last turned.", lambda v: v.poll_age),
    _worker_gauge(
        "commit_age_seconds",
        "Time since this worker last committed or took its partitions. It grows on a quiet topic.",
        lambda v: v.commit_age,
    ),
    Definition(
        "gauge", "lag_messages", "Input offsets not read yet.", lambda v: _by_key(v.lag), ("partition",)
    ),
    Definition(
        "histogram",
        "latency_seconds",
        "Time from an input message's Kafka timestamp to its commit.",
        _latencies,
    ),
    _counter("messages_total", "Input messages handled.", lambda t: t.messages),
    _counter("labels_total", "Label records published.", lambda t: t.labels),
    _counter("skipped_total", "Input messages skipped, such as tombstones.", lambda t: t.skipped),
    _counter("lost_total", "Input offsets that were deleted before they were read.", lambda t: t.lost),
    _counter_by(
        "reason",
        "dead_letters_total",
        "Input messages sent to the dead-letter topic.",
        lambda t: t.dead_letters,
    ),
    Definition(
        "gauge",
        "failing_ratio",
        "The share of about the last 100 messages that were dead letters.",
        lambda view: [((), view.totals.failing_share)] if view.lag else [],
    ),
    _counter_by(
        "field",
        "invalid_values_total",
        "Values taken as missing because they were invalid.",
        lambda t: t.invalid,
    ),
    _counter("samples_learned_total", "Readings learned from followers' samples.", lambda t: t.sampled),
    _counter("commits_total", "Transactions committed.", lambda t: t.commits),
    _counter("recoveries_total", "Returns to the last commit after a failure.", lambda t: t.recoveries),
    _counter("state_bytes_total", "Bytes of saved state written, uncompressed.", lambda t: t.state_bytes),
)

CATALOGUE = (*CLUSTERS, *QUALITY, *PIPELINE)
