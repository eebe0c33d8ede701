"""A topic of readings on a real broker, and programs that work on it."""

import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.measuring import Rate, cpu_seconds
from stream_cluster.kafka import connect
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.settings import Settings


class Rig:
    def __init__(self, address):
        self.address = address
        self.source = self.new_topic()
        self._producer = Producer(
            {"bootstrap.servers": address, "queue.buffering.max.messages": 0, "log_level": 0}
        )

    def new_topic(self):
        name = f"bench-{uuid.uuid4().hex[:10]}"
        ensure_topic(connect(Settings(bootstrap_servers=self.address)), name)
        return name

    def send(self, values):
        for number, value in enumerate(values):
            self._producer.produce(self.source, value, b"s%d" % (number % 100))
        self._producer.flush()

    def worker(self, *flags):
        def command(address, source, target):
            names = f"--bootstrap-servers={address}", f"--input-topic={source}", f"--output-topic={target}"
            return [sys.executable, "-m", "stream_cluster", "run", *names, *flags]

        return command

    @contextmanager
    def running(self, command):
        """Gives the process, and a consumer at the start of its output."""
        target = self.new_topic()
        process = psutil.Popen(command(self.address, self.source, target), stderr=subprocess.DEVNULL)
        options = {"group.id": "bench", "enable.auto.commit": False, "isolation.level": "read_committed"}
        try:
            with closing(Consumer({"bootstrap.servers": self.address} | options)) as consumer:
                yield Running(process, consumer, TopicPartition(target, 0, 0))
        finally:
            process.kill()
            process.wait()


class Running:
    def __init__(self, process, consumer, output):
        self.process, self.consumer, self.output = process, consumer, output
        self._mark, self.most_resident = None, 0

    def advance_to(self, count):
        """Wait for so many messages of output, and return the rate since the last call."""
        while True:
            done = self.consumer.get_watermark_offsets(self.output, 10)[1]
            if done >= count:
                break
            if self.process.poll() is not None:
                raise SystemExit(f"{self.process.args} ended with status {self.process.returncode}")
            self.most_resident = max(self.most_resident, self.process.memory_info().rss)
            time.sleep(0.01)
        before, self._mark = self._mark, (done, cpu_seconds(self.process.pid), time.monotonic())
        if before:
            messages, cpu, wall = (now - then for now, then in zip(self._mark, before, strict=True))
            return Rate(messages / cpu, messages / wall)
        return None
