"""What needs no real broker."""

import os
import re
import subprocess

import pytest

from stream_cluster.errors import UserError
from stream_cluster.metrics.view import View
from stream_cluster.server import serve_metrics
from tests.worker.conftest import COMMAND


def demo(**environment):
    command = [*COMMAND, "demo", "--duration", "3", "--metrics-port", "0"]
    return subprocess.check_output(command, text=True, timeout=180, env=os.environ | environment)


def test_the_demo_prints_clusters_as_plain_text():
    output = demo(TTY_COMPATIBLE="0")
    assert re.search(r"cobweb cluster \d+: \d+% of recent readings; \w", output)
    assert "kmeans cluster" in output
    assert "\x1b" not in output


def test_the_demo_draws_clusters_in_real_units_on_a_terminal():
    output = demo(TTY_COMPATIBLE="1", TERM="xterm", COLUMNS="80")
    assert "Mini-batch k-means" in output
    assert re.search(r"\d{3},\d{3}", output)  # Pascals.
    assert "…" not in output


def test_two_workers_share_a_host_unless_told_one_port():
    def view():
        return View(("group", "in", "out"))

    with serve_metrics(view, "127.0.0.1", None) as first, serve_metrics(view, "127.0.0.1", None) as second:
        assert first != second
        port = int(re.search(r":(\d+)/", first)[1])
        with pytest.raises(UserError, match="--metrics-port"), serve_metrics(view, "127.0.0.1", port):
            pass
