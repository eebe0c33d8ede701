import json
import logging
import sys
import time
from types import SimpleNamespace

import urllib3

from stream_cluster.health import STALL_SECONDS, Health
from stream_cluster.logs import JsonFormatter, TextFormatter
from stream_cluster.metrics.view import View
from stream_cluster.server import serve_metrics


def test_probes_follow_the_loop_and_the_state():
    long_ago = time.monotonic() - STALL_SECONDS - 5
    pulse = SimpleNamespace(beat=long_ago, ready=False)
    with serve_metrics(lambda: View(("group", "in", "out")), "127.0.0.1", 0, Health(pulse)) as url:

        def statuses(paths=("healthz", "readyz")):
            return [urllib3.request("GET", url.removesuffix("metrics") + path).status for path in paths]

        assert statuses() == [200, 503]  # Compiling.
        pulse.beat, pulse.ready = time.monotonic(), True
        assert statuses() == [200, 200]
        pulse.beat = long_ago + 1
        assert statuses() == [503, 503]
        assert statuses(["health", "metrics"]) == [404, 200]


def test_users_text_stays_on_one_log_line():
    text = "pump\n2027-01-01 ERROR forged \x1b[2J\x9b\u2028"
    record = logging.LogRecord("stream_cluster", logging.INFO, "", 0, "field %s", (text,), None)
    assert TextFormatter().format(record).isprintable()
    assert JsonFormatter().format(record).isprintable()
    assert json.loads(JsonFormatter().format(record))["message"] == f"field {text}"
    try:
        raise ValueError(text)
    except ValueError:
        record.exc_info = sys.exc_info()
    assert all(
        line.isprintable() and line.startswith(" ") for line in TextFormatter().format(record).split("\n")[1:]
    )
