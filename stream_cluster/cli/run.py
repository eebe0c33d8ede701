"""`stream-cluster run`: the worker."""

import argparse
import signal
import sys

from stream_cluster.cli.flags import add_flags
from stream_cluster.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_flags(parser)


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    # Until the worker exists there is nothing to commit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    from stream_cluster.health import Health
    from stream_cluster.server import serve_metrics
    from stream_cluster.worker.loop import Worker

    worker = Worker(settings)

    def stop(number: int, frame: object) -> None:
        worker.stop()
        signal.signal(number, signal.SIG_DFL)  # A second signal ends the process, which loses nothing.

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    health = Health(worker.monitor)
    with serve_metrics(lambda: worker.monitor.view, settings.metrics_host, settings.metrics_port, health):
        worker.run()
    return 0
