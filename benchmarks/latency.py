"""From `produce` to a `read_committed` subscriber, and the cost of a worker with nothing to do."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.measuring import cpu_seconds, print_header, print_row
from benchmarks.rig import Rig
from benchmarks.streams import encoded, readings
from stream_cluster.models.compiling import compile_kernels
from tests.support.broker import local_broker

WARM_UP = 100
IDLE_SECONDS = 10


def arrivals(consumer, count):
    times, deadline = [], time.monotonic() + 120
    while len(times) < count and time.monotonic() < deadline:
        messages = consumer.consume(10_000, 0.002)
        times += [time.monotonic()] * len(messages)
    return np.array(times)


def latencies(rig, running, values, rate):
    sent = []
    with ThreadPoolExecutor(1) as subscriber:
        arrived, began = subscriber.submit(arrivals, running.consumer, len(values)), time.monotonic()
        while len(sent) < len(values):
            due = values[len(sent) : int((time.monotonic() - began) * rate) + 1]
            sent += [time.monotonic()] * len(due)
            rig.send(due)
            time.sleep(0.002)
        return 1000 * (arrived.result() - sent)


def run(_):
    compile_kernels()
    loads = {10: 300, 10_000: 200_000}
    values = encoded(readings(WARM_UP + sum(loads.values())))
    print_header("Client", *(f"p50, p99 at {rate:,} a second" for rate in loads), "Idle, of a core")
    with local_broker() as broker:
        for client in ("confluent-kafka", "kafka-python"):
            rig, cells, start = Rig(broker.address), [], WARM_UP
            with rig.running(rig.worker(f"--client={client}")) as running:
                running.consumer.assign([running.output])
                latencies(rig, running, values[:WARM_UP], 1000)
                for rate, count in loads.items():
                    found = latencies(rig, running, values[start : start + count], rate)
                    cells.append("{:.0f}, {:.0f} ms".format(*np.percentile(found, [50, 99])))
                    start += count
                time.sleep(1)
                before = cpu_seconds(running.process.pid)
                time.sleep(IDLE_SECONDS)
                print_row(client, *cells, f"{(cpu_seconds(running.process.pid) - before) / IDLE_SECONDS:.1%}")
