"""`stream-cluster demo`: a broker, a simulated plant and the worker, all in this process."""

import argparse
import logging
import math
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import msgspec

from stream_cluster.cli.flags import add_flags
from stream_cluster.errors import UserError
from stream_cluster.kafka import connect
from stream_cluster.settings import CONNECTION_SETTINGS, DEFINITIONS, Settings

RATE = 1_000
TICK = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--duration",
        type=float,
        default=math.inf,
        metavar="SECONDS",
        help="stop after labelling for this long",
    )
    add_flags(parser, ["k", "metrics_host", "metrics_port"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    if not arguments.duration > 0:
        raise UserError("--duration must be above zero")
    # Whatever broker, login and topics the environment names, the demo keeps to its own.
    own = {name: DEFINITIONS[name].default for name in (*CONNECTION_SETTINGS, "group", "frozen")}
    settings = msgspec.structs.replace(settings, input_topic="readings", output_topic="labels", **own)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _demonstrate(settings, arguments.duration)
    return 0


def _demonstrate(settings: Settings, duration: float) -> None:
    from stream_cluster.cli.live_view import live_view
    from stream_cluster.kafka.embedded import embedded_broker
    from stream_cluster.models.compiling import compile_kernels
    from stream_cluster.server import serve_metrics
    from stream_cluster.worker.layout import Topics
    from stream_cluster.worker.loop import Worker

    compile_kernels()
    logging.getLogger("stream_cluster").setLevel(logging.WARNING)  # Log lines would tear the live view.
    with ExitStack() as stack:
        address = stack.enter_context(embedded_broker(Topics.of(settings)))
        worker = Worker(msgspec.structs.replace(settings, bootstrap_servers=address))
        url = stack.enter_context(
            serve_metrics(lambda: worker.monitor.view, settings.metrics_host, settings.metrics_port)
        )
        tail = f"stream-cluster tail --bootstrap-servers {address} --output-topic labels"
        footer = f"Metrics: {url}\n{tail}"
        show = stack.enter_context(live_view(lambda: worker.monitor.view, footer))
        working = stack.enter_context(ThreadPoolExecutor(1)).submit(worker.run)
        stack.callback(worker.stop)

        def tick() -> None:
            if working.done():
                working.result()
            show()
            time.sleep(TICK)

        while not worker.monitor.view.leading:
            tick()
        _feed(address, settings.required("input_topic"), duration, tick)


def _feed(address: str, topic: str, duration: float, tick: Callable[[], None]) -> None:
    from stream_cluster.simulator import Plant

    plant = Plant(rate=RATE, start=time.time())
    began, sent = time.monotonic(), 0
    with closing(connect(Settings(bootstrap_servers=address)).producer()) as producer:
        while (elapsed := time.monotonic() - began) < duration:
            readings = plant.take(min(int(elapsed * RATE) - sent, RATE))
            producer.send(topic, readings.values, readings.keys)
            sent += len(readings.values)
            tick()
