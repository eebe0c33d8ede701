"""The compose file's and the manifest's own commands, variables and probes, on the compose file's broker."""

import json
import re
import subprocess
from contextlib import suppress
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stream_cluster.kafka import connect
from stream_cluster.settings import Settings
from tests.deploy.files import CONTAINER, SERVICES
from tests.deploy.stack import Stack
from tests.support.broker import free_port
from tests.support.topics import wait_for
from tests.worker.conftest import COMMAND


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.start_kafka()
        assert stack.make_topics() == 0
        yield stack


@pytest.fixture
def from_host(stack):
    """Where the published port leads, given that commands on the host use the default address."""
    [published] = SERVICES["kafka"]["ports"]
    outside, _, inside = published.rpartition(":")
    assert outside == Settings().bootstrap_servers
    return stack.local(f"127.0.0.1:{inside}")


def get(port, path):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{path}", timeout=5) as response:
        return response.read().decode()
    return ""


def values(port, name):
    families = text_string_to_metric_families(get(port, "/metrics"))
    return [s.value for family in families for s in family.samples if s.name == f"stream_cluster_{name}"]


def test_three_workers_share_the_simulated_plant(stack, from_host):
    ports = [free_port() for _ in range(3)]
    assert not stack.healthy("worker", ports[0])
    processes = [stack.start_service("worker", port) for port in ports]
    for port in ports:
        wait_for(lambda port=port: get(port, "/readyz") and stack.healthy("worker", port), timeout=180)
    processes.append(stack.start_service("simulator"))

    wait_for(lambda: all(sum(values(port, "labels_total")) for port in ports))
    wait_for(lambda: [len(values(port, "lag_messages")) for port in ports] == [2, 2, 2])
    wait_for(lambda: sorted(sum(values(port, "leader")) for port in ports) == [0, 0, 1])
    wait_for(lambda: any(sum(values(port, "clusters")) > 2 for port in ports))

    command = [*COMMAND, "clusters", "--output-topic=labels", "--format=json"]
    shown = subprocess.check_output([*command, f"--bootstrap-servers={from_host}"])
    assert json.loads(shown)["cobweb"]["clusters"]
    assert [process.poll() for process in processes] == [None] * 4
    for process in processes:
        process.terminate()
    assert [worker.wait(30) for worker in processes[:3]] == [0, 0, 0]


def test_the_topics_can_be_made_again_at_the_next_start(stack, from_host):
    assert stack.make_topics() == 0
    topics = connect(Settings(bootstrap_servers=from_host)).topics()
    assert topics["readings"] == topics["labels"] == 6


def test_the_manifest_runs_a_worker_that_passes_its_probes(stack, capfd):
    port = free_port()
    variables = {variable["name"]: variable["value"] for variable in CONTAINER["env"]}
    named = {each["name"]: str(each["containerPort"]) for each in CONTAINER["ports"]}
    worker = stack.start_image(CONTAINER["args"], variables, port)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        target = CONTAINER[probe]["httpGet"]
        address = stack.local(named[target["port"]], port), target["path"]
        wait_for(lambda address=address: get(*address) == "ok\n", timeout=180)
    worker.terminate()
    assert worker.wait(30) == 0
    assert re.search(r'(?m)^\{.*"level"', capfd.readouterr().err)
