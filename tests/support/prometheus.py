"""A real Prometheus, which scrapes often so that tests need not wait."""

import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

import urllib3

from tests.support.broker import free_port
from tests.support.programs import program
from tests.support.topics import wait_for

SCRAPE_SECONDS = 0.25


class Prometheus:
    def __init__(self, address):
        self.address = address

    def get(self, path, **fields):
        answer = urllib3.request("GET", f"http://{self.address}/api/v1/{path}", fields=fields).json()
        assert answer["status"] == "success", (answer, fields)
        return answer["data"]

    def query(self, expression, at=None):
        """Each series' labels and value."""
        result = self.get("query", query=expression, time=at or time.time())["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def query_range(self, expression, start, end, step):
        """Each series' labels, and its values by time."""
        result = self.get("query_range", query=expression, start=start, end=end, step=step)["result"]
        return [(series["metric"], {at: float(value) for at, value in series["values"]}) for series in result]


def answers(url):
    with contextlib.suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", url, retries=False).status == 200


@contextlib.contextmanager
def running_prometheus(targets, rule_file):
    interval = f"{SCRAPE_SECONDS * 1000:.0f}ms"
    config = {
        "global": {"scrape_interval": interval, "evaluation_interval": interval},
        "rule_files": [str(rule_file)],
        "scrape_configs": [{"job_name": "stream-cluster", "static_configs": [{"targets": targets}]}],
    }
    with tempfile.TemporaryDirectory(prefix="prometheus-") as directory:
        server, log = Prometheus(f"127.0.0.1:{free_port()}"), Path(directory, "log")
        Path(directory, "prometheus.yml").write_text(json.dumps(config))
        command = [
            program("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={server.address}",
        ]
        with log.open("wb") as errors, subprocess.Popen(command, cwd=directory, stderr=errors) as process:
            try:
                wait_for(lambda: process.poll() is not None or answers(f"http://{server.address}/-/ready"))
                assert process.poll() is None, log.read_text()
                yield server
            finally:
                process.kill()
