"""What can be checked of the deployment files without running them."""

import json
import subprocess
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import kubernetes_validate
import pytest

from tests.deploy.files import COMPOSE, CONTAINER, MANIFEST, POD, ROOT, SERVICES, load
from tests.deploy.stack import KAFKA_VERSION, WORKER_PORT
from tests.support.broker import POM
from tests.support.programs import program

PROMETHEUS = load("deploy/prometheus/prometheus.yml")


def mounted(service, path):
    """The file of the checkout that a service sees at this path."""
    for volume in SERVICES[service]["volumes"]:
        source, target, *mode = volume.split(":")
        if PurePosixPath(path).is_relative_to(target):
            assert mode == ["ro"]
            return ROOT / source / PurePosixPath(path).relative_to(target)
    raise AssertionError(f"nothing is mounted at {path}")


@pytest.mark.parametrize(
    "command",
    [
        "docker-compose config --quiet",
        "hadolint Dockerfile",
        "promtool check config deploy/prometheus/prometheus.yml",
    ],
)
def test_the_tools_accept_the_files(command):
    name, *arguments = command.split()
    result = subprocess.run([program(name), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_manifest_fits_the_kubernetes_schema():
    kubernetes_validate.validate(MANIFEST, "1.33", strict=True)
    assert MANIFEST["spec"]["selector"]["matchLabels"].items() <= POD["metadata"]["labels"].items()


def test_only_this_machine_can_reach_the_stack():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_broker_is_the_tested_version_and_keeps_its_data_in_a_volume():
    assert f"<version>{KAFKA_VERSION}</version>" in POM.read_text()
    [(volume, folder)] = (each.split(":") for each in SERVICES["kafka"]["volumes"])
    assert volume in COMPOSE["volumes"]
    assert folder == SERVICES["kafka"]["environment"]["KAFKA_LOG_DIRS"]


def test_prometheus_can_find_and_reach_every_worker():
    assert mounted("prometheus", "/etc/prometheus/prometheus.yml").is_file()
    [job] = PROMETHEUS["scrape_configs"]
    [lookup] = job["dns_sd_configs"]
    assert (lookup["names"], lookup["type"], str(lookup["port"])) == (["worker"], "A", WORKER_PORT)
    assert not SERVICES["worker"].keys() & {"ports", "container_name"}, "these would stop --scale"
    in_pod = {variable["name"]: variable["value"] for variable in CONTAINER["env"]}
    for variables in (SERVICES["worker"]["environment"], in_pod):
        assert variables["STREAM_CLUSTER_METRICS_HOST"] == "0.0.0.0"
    assert POD["metadata"]["annotations"]["prometheus.io/port"] == in_pod["STREAM_CLUSTER_METRICS_PORT"]


def test_grafana_opens_on_the_dashboard_with_prometheus_behind_it():
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert json.loads(mounted("grafana", home).read_text())["uid"] == "stream-cluster"
    [provider] = load(mounted("grafana", "/etc/grafana/provisioning/dashboards/stream-cluster.yml"))[
        "providers"
    ]
    assert provider["options"]["path"] == str(PurePosixPath(home).parent)
    [source] = load(mounted("grafana", "/etc/grafana/provisioning/datasources/prometheus.yml"))["datasources"]
    address = urlsplit(source["url"])
    assert SERVICES[address.hostname]["ports"][0].endswith(f":{address.port}")
    assert source["isDefault"]
    assert source["jsonData"]["timeInterval"] == PROMETHEUS["global"]["scrape_interval"]


def test_grafana_has_viewers_and_no_admin():
    variables = SERVICES["grafana"]["environment"]
    assert variables["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    assert variables["GF_AUTH_ANONYMOUS_ENABLED"] == "true"
    assert variables["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
