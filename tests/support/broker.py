"""A real Apache Kafka broker. `python -m tests.support.broker` runs one on 127.0.0.1:9092."""

import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
import zlib
from pathlib import Path

from stream_cluster.kafka import connect
from stream_cluster.kafka.interface import Retriable
from stream_cluster.settings import Settings

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"
SINGLE_NODE = {
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
}


class NoBroker(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch_jars():
    jars = CACHE / f"kafka-{zlib.crc32(POM.read_bytes()):08x}"
    if jars.exists():
        return jars
    if not shutil.which("mvn"):
        raise NoBroker("a real broker needs KAFKA_BOOTSTRAP, a Docker engine, or Java 17 with Maven")
    print("Fetching Apache Kafka with Maven (once)...", file=sys.stderr)
    CACHE.mkdir(exist_ok=True)
    partial = tempfile.mkdtemp(dir=CACHE)
    command = ["mvn", "-B", "-q", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=partial)
    if result.returncode:
        shutil.rmtree(partial)
        raise NoBroker(f"Maven could not fetch Kafka:\n{result.stdout[-2000:]}")
    return Path(partial).rename(jars)


class LocalBroker:
    """A broker process that can be stopped and started again with its data."""

    def __init__(self, directory, port=None, extra=None, format_options=()):
        self.address = f"127.0.0.1:{port or free_port()}"
        self.process = None
        self._log = directory / "broker.log"
        self._properties = directory / "server.properties"
        # The quick compiler alone starts the broker sooner, and leaves the CPU to the tests.
        self._java = ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-cp", f"{fetch_jars()}/*"]
        controller = f"127.0.0.1:{free_port()}"
        properties = SINGLE_NODE | {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (directory / "data").as_posix(),
        }
        if extra:
            properties |= extra | {"listeners": f"{properties['listeners']},{extra['listeners']}"}
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", self._properties]
        result = subprocess.run([*self._java, *command, *format_options], capture_output=True, text=True)
        if result.returncode:
            raise NoBroker(f"Kafka, which needs Java 17 or later, did not run:\n{result.stderr[-2000:]}")

    def start(self):
        with self._log.open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._properties]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(Retriable):
                connect(Settings(bootstrap_servers=self.address)).topics()
                return
        raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()[-3000:]}")

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()


@contextlib.contextmanager
def local_broker(port=None, **options):
    with tempfile.TemporaryDirectory(prefix="kafka-") as directory:
        broker = LocalBroker(Path(directory), port, **options)
        try:
            broker.start()
            yield broker
        finally:
            broker.stop()


class OtherBroker:
    """A broker that the tests can use but not restart."""

    def __init__(self, address):
        self.address = address


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextlib.contextmanager
def container_broker():
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer().with_kraft()
    for name, value in SINGLE_NODE.items():
        container.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
    with container:
        yield OtherBroker(container.get_bootstrap_server())


def real_broker():
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        return contextlib.nullcontext(OtherBroker(address))
    return container_broker() if docker_answers() else local_broker()


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server(("127.0.0.1", 9092)).close()
    except OSError:
        sys.exit("Port 9092 is in use. Is a broker running already?")
    try:
        with local_broker(9092) as broker:
            print(f"Kafka is ready on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
            sys.exit(broker.process.wait())
    except NoBroker as reason:
        sys.exit(f"Cannot start Kafka: {reason}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
