"""Worker processes on one topic, with a source of known readings and a subscriber that checks them."""

import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.topics import wait_for

MODELS = ("cobweb", "kmeans")
CENTRES = np.array([[20, 1000, 2], [45, 1030, 9], [70, 1000, 16], [45, 1090, 2], [20, 1060, 16]], float)


def uneven_regimes(partitions, rng):
    """Regime 0 is on every partition. Each other one is on a single partition, or a few."""
    return np.where(rng.random(len(partitions)) < 0.5, 0, 1 + partitions % 4)


class Fleet(ExitStack):
    """`truth` has each reading's regime, `seen` how often it was labelled, and `ids` its cluster by model."""

    def __init__(self, address, readings, partitions=6, client="confluent-kafka", seed=0):
        super().__init__()
        rng, self.topic = np.random.default_rng(seed), f"fleet-{uuid.uuid4().hex[:10]}"
        self._partitions = np.arange(readings) % partitions
        self.truth = uneven_regimes(self._partitions, rng)
        self._values = (CENTRES[self.truth] + rng.normal(size=(readings, 3)) * [1, 2, 0.4]).round(2)
        self.seen, self.ids = np.zeros(readings, int), np.full((len(MODELS), readings), -1)
        self.sent, self.labelled, self.workers, self.last_start = 0, 0, [], 0.0
        self.flags = [
            f"--bootstrap-servers={address}",
            f"--client={client}",
            f"--output-topic={self.topic}-out",
        ]
        self._config = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        admin = AdminClient(self._config)
        for created in admin.create_topics(
            [NewTopic(self.topic + end, partitions) for end in ("", "-out")]
        ).values():
            created.result()
        self._producer = Producer(
            self._config | {"enable.idempotence": True, "queue.buffering.max.messages": 0}
        )
        self._log_path = Path(self.enter_context(TemporaryDirectory())) / "workers.log"
        self._log = self.enter_context(self._log_path.open("ab"))
        self._closing, subscriber = False, threading.Thread(target=self._subscribe)
        subscriber.start()
        self.callback(subscriber.join)
        self.callback(self._close)

    def _close(self):
        self._closing = True
        for worker in self.workers[:]:
            self.kill(worker)

    @property
    def log(self):
        return self._log_path.read_text()

    def start(self, *flags):
        command = [sys.executable, "-m", "stream_cluster", "run", f"--input-topic={self.topic}"]
        self.workers.append(subprocess.Popen([*command, *self.flags, *flags], stderr=self._log))
        self.last_start = time.monotonic()
        return self.workers[-1]

    def kill(self, worker):
        worker.send_signal(signal.SIGKILL)
        worker.wait()
        self.workers.remove(worker)

    def send(self, count, seconds=0.0, partition=None):
        """Send the next readings, evenly over so many seconds."""
        stop, began, first = min(self.sent + count, len(self.truth)), time.monotonic(), self.sent
        for number in range(first, stop):
            temp, pressure, flow = self._values[number].tolist()
            reading = {
                "sensor": f"unit-{number % 60}",
                "seq": number,
                "temp": temp,
                "pressure": pressure,
                "flow": flow,
            }
            target = self._partitions[number] if partition is None else partition
            self._producer.produce(self.topic, msgspec.json.encode(reading), partition=target)
            if (early := began + seconds * (number - first) / count - time.monotonic()) > 0.01:
                time.sleep(early)
        self.sent = stop
        self._producer.poll(0)

    def wait_until(self, condition, timeout=120):
        def reached():
            ended = [worker.returncode for worker in self.workers if worker.poll() is not None]
            assert not ended, f"a worker ended by itself, with status {ended}:\n{self.log[-3000:]}"
            return condition()

        try:
            wait_for(reached, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.labelled} of {self.sent}\n{self.log[-3000:]}") from None

    def drain(self):
        self.wait_until(lambda: self.seen[: self.sent].all())

    def learned(self):
        """The sum of the sizes of Cobweb's clusters, as saved in Kafka."""
        command = [sys.executable, "-m", "stream_cluster", "clusters", "--format=json", *self.flags]
        return sum(
            cluster["size"]
            for cluster in msgspec.json.decode(subprocess.check_output(command))["cobweb"]["clusters"]
        )

    def _subscribe(self):
        settings = {"group.id": f"{self.topic}-check", "isolation.level": "read_committed"}
        consumer = Consumer(self._config | settings | {"enable.auto.commit": False, "fetch.wait.max.ms": 50})
        consumer.assign(
            [TopicPartition(f"{self.topic}-out", p, 0) for p in range(self._partitions.max() + 1)]
        )
        while not self._closing:
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    record = msgspec.json.decode(message.value())
                    number = record["reading"]["seq"]
                    for row, model in enumerate(MODELS):
                        cluster = record[model]["cluster"]
                        self.ids[row, number] = -1 if cluster is None else cluster
                    self.seen[number] += 1
                    self.labelled += 1
        consumer.close()
