"""The engine, from bytes to label records, on streams of many shapes. Each run starts from a new model."""

import time
from functools import partial
from urllib.request import urlopen

from benchmarks import streams
from benchmarks.measuring import batches, print_header, print_row, rate
from stream_cluster.engine import Engine
from stream_cluster.messages import Batch
from stream_cluster.models.compiling import compile_kernels
from stream_cluster.server import serve_metrics
from stream_cluster.settings import Settings
from stream_cluster.worker.monitor import Monitor
from tests.support.registry import avro, mock_registry

USUAL = 30_000
SHAPES = {
    "8 features, 8 clusters, 100 sensors": streams.readings,
    **{f"{count} features": partial(streams.readings, features=count) for count in (2, 32, 128)},
    **{f"{count} clusters": partial(streams.readings, clusters=count) for count in (3, 30, 100)},
    "1 sensor": partial(streams.readings, sensors=1),
    "10,000 sensors": partial(streams.readings, sensors=10_000),
    "With a word and a switch": streams.mixed,
    "Sparse: 8 of 32 features": streams.sparse,
    "Nested": streams.nested,
    "In a CloudEvents envelope": streams.enveloped,
    "One metric a message": streams.one_metric,
}


def label_all(engine, parts):
    for values in parts:
        engine.process(Batch.from_lines(list(range(len(values))), values))


def milliseconds(work):
    began = time.perf_counter()
    work()
    return f"{1000 * (time.perf_counter() - began):.0f}"


def measure(name, values, **settings):
    settings, speeds = Settings(input_topic="in", output_topic="out", **settings), []
    for count in (USUAL, 10 * USUAL):
        engine = Engine(settings)
        speeds.append(rate(count, partial(label_all, engine, batches(values[:count], 5000)), runs=1))
    monitor = Monitor(settings)
    monitor.show(engine, {})
    with serve_metrics(lambda: monitor.view, "127.0.0.1", 0) as url:
        scrape = milliseconds(lambda: urlopen(url).read())
    restore = milliseconds(partial(Engine.restore, settings, engine.snapshot()))
    print_row(
        name, *(f"{speed.cpu:,.0f}" for speed in speeds), len(engine.cobweb.clusters()), scrape, restore
    )


def measure_avro():
    records = list(streams.readings(10 * USUAL))
    kinds = {name: "string" if isinstance(value, str) else "double" for name, value in records[0].items()}
    schema = {
        "type": "record",
        "name": "Reading",
        "fields": [{"name": n, "type": t} for n, t in kinds.items()],
    }
    with mock_registry() as registry:
        registry.add(2, schema)
        values = [avro(2, schema, record) for record in records]
        measure("Avro", values, encoding="avro", schema_registry_url=registry.url)


def run(_):
    compile_kernels()
    sizes = (f"Messages a CPU-second, of {count:,}" for count in (USUAL, 10 * USUAL))
    print_header("Stream", *sizes, "Cobweb's clusters", "Scrape, ms", "Restore, ms")
    for name, make in SHAPES.items():
        measure(name, streams.encoded(make(10 * USUAL)))
    measure_avro()
