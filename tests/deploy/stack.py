"""Runs the compose file's services as local processes, with only their hosts, ports and paths changed."""

import contextlib
import os
import re
import shlex
import subprocess
import sys

from tests.deploy.files import SERVICES
from tests.support.broker import CACHE, fetch_jars, free_port
from tests.support.programs import program
from tests.support.topics import wait_for

KAFKA_VERSION = SERVICES["kafka"]["image"].partition(":")[2]
WORKER_PORT = SERVICES["worker"]["environment"]["STREAM_CLUSTER_METRICS_PORT"]


def fetch_tools():
    jar = CACHE / f"kafka-tools-{KAFKA_VERSION}.jar"
    if not jar.exists():
        artifact = f"-Dartifact=org.apache.kafka:kafka-tools:{KAFKA_VERSION}"
        command = [program("mvn"), "-B", "-q", "dependency:copy", artifact, f"-DoutputDirectory={CACHE}"]
        subprocess.run(command, check=True, cwd=CACHE)
    return jar


class Stack(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        program("mvn")
        self._folder = folder
        jars = os.pathsep.join([f"{fetch_jars()}/*", str(fetch_tools())])
        self._java = [program("java"), "-Xmx768m", "-XX:TieredStopAtLevel=1", "-cp", jars]
        listeners = SERVICES["kafka"]["environment"]["KAFKA_LISTENERS"]
        self._changes = {port: str(free_port()) for port in re.findall(r"\d{4,}", listeners)} | {
            "kafka:": "127.0.0.1:",
            "://:": "://127.0.0.1:",
            "0.0.0.0": "127.0.0.1",
            "/var/lib/kafka/data": str(folder / "data"),
            "/opt/kafka/bin/kafka-topics.sh": shlex.join(
                [*self._java, "org.apache.kafka.tools.TopicCommand"]
            ),
            "$$": "$",
        }

    def local(self, text, metrics_port=None):
        changes = self._changes | {WORKER_PORT: str(metrics_port)}
        return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], text)

    def start(self, command, variables, metrics_port=None):
        variables = {name: self.local(value, metrics_port) for name, value in variables.items()}
        process = subprocess.Popen(command, env=os.environ | variables)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start_image(self, arguments, variables, metrics_port=None):
        return self.start([sys.executable, "-m", "stream_cluster", *arguments], variables, metrics_port)

    def start_service(self, name, metrics_port=None):
        return self.start_image(SERVICES[name]["command"], SERVICES[name]["environment"], metrics_port)

    def start_kafka(self):
        """As the image does: its wrapper makes the properties from the variables, and formats the volume."""
        defaults, mounted, final = (self._folder / name for name in ("default", "mounted", "final"))
        setup = [*self._java, "kafka.docker.KafkaDockerWrapper", "setup"]
        for folder in (defaults, mounted, final):
            folder.mkdir()
            setup += [f"--{folder.name}-configs-dir", folder]
        variables = SERVICES["kafka"]["environment"] | {"CLUSTER_ID": "AAAAAAAAAAAAAAAAAAAAZA"}
        assert self.start(setup, variables).wait() == 0
        assert not self.healthy("kafka")
        broker = self.start([*self._java, "kafka.Kafka", final / "server.properties"], {})
        wait_for(lambda: self.healthy("kafka") or broker.poll() is not None)
        assert broker.poll() is None

    def make_topics(self):
        return subprocess.run([self.local(word) for word in SERVICES["topics"]["command"]]).returncode

    def healthy(self, name, metrics_port=None):
        form, checker, *arguments = SERVICES[name]["healthcheck"]["test"]
        assert form == "CMD"
        command = [sys.executable if checker == "python" else program(checker)]
        command += [self.local(word, metrics_port) for word in arguments]
        return subprocess.run(command, capture_output=True).returncode == 0
