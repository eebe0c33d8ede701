"""Several workers beside one: the labels, the leader's cost, the state written, and the time to recover."""

import time
import urllib.request

from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import adjusted_rand_score

from benchmarks.measuring import cpu_seconds, print_header, print_row
from tests.support.broker import free_port, local_broker
from tests.support.fleet import Fleet

JOINING_SECONDS = 8


def metric(port, name):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return sum(s.value for family in families for s in family.samples if s.name == f"stream_cluster_{name}")


def start(fleet, workers):
    """Start so many workers, and return the metrics port of each."""
    ports = {fleet.start(f"--metrics-port={port}"): port for port in [free_port() for _ in range(workers)]}
    time.sleep(JOINING_SECONDS)
    return ports


def scores(address, workers):
    with Fleet(address, 200_000) as fleet:
        fleet.send(200_000)
        start(fleet, workers)
        fleet.drain()
        return [f"{adjusted_rand_score(fleet.truth, ids):.3f}" for ids in fleet.ids]


def leader_load(address, followers, seconds=10, rate=10_000):
    """The share of a core that the leader uses when only its followers' partitions have readings."""
    with Fleet(address, 20_000 + followers * rate * seconds, partitions=followers + 1) as fleet:
        ports = start(fleet, followers + 1)
        fleet.send(20_000)
        fleet.drain()
        leader = max(ports, key=lambda worker: metric(ports[worker], "cluster_size"))
        cpu, wall = cpu_seconds(leader.pid), time.monotonic()
        for tick in range(seconds * 20 * followers):
            fleet.send(rate // 20, 1 / 20 / followers, partition=1 + tick % followers)
        fleet.drain()
        return (cpu_seconds(leader.pid) - cpu) / (time.monotonic() - wall)


def state_and_recovery(broker):
    with Fleet(broker.address, 300_000, partitions=1) as fleet:
        (port,) = start(fleet, 1).values()
        fleet.send(10_000)
        for rate, seconds in ((10, 45), (10_000, 10)):
            fleet.drain()
            time.sleep(1)
            before = metric(port, "state_bytes_total")
            fleet.send(rate * seconds, seconds)
            fleet.drain()
            time.sleep(1)
            written = (metric(port, "state_bytes_total") - before) / (rate * seconds)
            print_row(f"State written at {rate:,} readings a second", f"{written:,.0f} bytes a reading")
        fleet.send(50_000)
        fleet.kill(fleet.workers[0])
        began = time.monotonic()
        fleet.start()
        fleet.send(1)
        fleet.drain()
        print_row(
            "From `kill -9` and restart until the backlog is labelled", f"{time.monotonic() - began:.1f} s"
        )
        broker.stop()
        time.sleep(60)
        broker.start()
        began = time.monotonic()
        fleet.send(1000)
        fleet.drain()
        print_row("From the end of a minute's outage to the next labels", f"{time.monotonic() - began:.1f} s")
        print_row("Duplicates after both", int((fleet.seen > 1).sum()))


def run(_):
    print_header("Measure", "Result")
    with local_broker() as broker:
        for workers in (1, 3):
            print_row(
                f"ARI of Cobweb and k-means, {workers} worker(s)", ", ".join(scores(broker.address, workers))
            )
        for followers in (1, 2, 4):
            print_row(
                f"Leader's CPU with {followers} busy follower(s)",
                f"{leader_load(broker.address, followers):.1%}",
            )
        state_and_recovery(broker)
