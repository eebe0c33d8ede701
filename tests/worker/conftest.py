import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import pytest

from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant
from stream_cluster.worker.loop import Worker

COMMAND = [sys.executable, "-m", "stream_cluster"]


@pytest.fixture
def settings(broker, client, library, topic):
    ensure_topic(client, topic)
    return Settings(
        bootstrap_servers=broker.address, client=library, input_topic=topic, output_topic=f"{topic}-out"
    )


@pytest.fixture(scope="session")
def readings():
    return Plant(story=6_000).take(6_000).values


@pytest.fixture(scope="session")
def expected(readings):
    """What `stream-cluster label` makes of the readings."""
    result = subprocess.run(
        [*COMMAND, "label", "-"], input=b"\n".join(readings), stdout=subprocess.PIPE, check=True
    )
    labels = verdicts(result.stdout.splitlines())
    assert len({cobweb["cluster"] for cobweb, _ in labels}) > 2
    return labels


@pytest.fixture
def start_process(settings):
    processes = []

    def start():
        names = ("bootstrap_servers", "client", "input_topic", "output_topic")
        flags = [f"--{name.replace('_', '-')}={getattr(settings, name)}" for name in names]
        processes.append(subprocess.Popen([*COMMAND, "run", *flags]))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def verdicts(values):
    return [(record["cobweb"], record["kmeans"]) for record in map(msgspec.json.decode, values)]


@contextmanager
def running(settings):
    worker = Worker(settings)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(worker.run)
        try:
            yield worker
        finally:
            worker.stop()
            result.result()
