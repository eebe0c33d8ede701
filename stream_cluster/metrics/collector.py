"""Turns a view into the catalogue's series."""

import math
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_cluster.metrics.catalogue import CATALOGUE, PREFIX
from stream_cluster.metrics.view import View

_FAMILIES: dict[str, type[CounterMetricFamily | GaugeMetricFamily]] = {
    "counter": CounterMetricFamily,
    "gauge": GaugeMetricFamily,
}


class ViewCollector(Collector):
    def __init__(self, current_view: Callable[[], View]) -> None:
        self._current_view = current_view

    def collect(self) -> Iterator[Metric]:
        view = self._current_view()
        for definition in CATALOGUE:
            name = PREFIX + definition.name
            if definition.kind == "histogram":
                *buckets, (_, total) = definition.samples(view)
                counts = [(str(float(bound)).replace("inf", "+Inf"), count) for (bound,), count in buckets]
                yield HistogramMetricFamily(name, definition.help, buckets=counts, sum_value=total)
                continue
            family = _FAMILIES[definition.kind](name, definition.help, labels=definition.labels)
            for labels, value in definition.samples(view):
                if not math.isnan(value):
                    family.add_metric(list(map(str, labels)), value)
            yield family
