"""The server behind /metrics."""

import errno
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

from stream_cluster.errors import UserError
from stream_cluster.metrics import View, ViewCollector
from stream_cluster.settings import DEFAULT_METRICS_PORTS

log = logging.getLogger(__name__)


@contextmanager
def serve_metrics(current_view: Callable[[], View], host: str, port: int | None) -> Iterator[str]:
    """Serve /metrics and give its address. With no port, take the first free one of the defaults."""
    registry = CollectorRegistry()
    registry.register(ViewCollector(current_view))
    ProcessCollector(registry=registry)
    server = _listen(registry, host, DEFAULT_METRICS_PORTS if port is None else [port])
    url = f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
    log.info("Metrics are at %s", url)
    try:
        yield url
    finally:
        server.shutdown()
        server.server_close()


def _listen(registry: CollectorRegistry, host: str, ports: Sequence[int]) -> WSGIServer:
    try:
        return start_http_server(ports[0], host, registry)[0]
    except OSError as error:
        if error.errno == errno.EADDRINUSE and len(ports) > 1:
            return _listen(registry, host, ports[1:])
        raise UserError(
            f"Cannot serve metrics on {host}:{ports[0]}: {error.strerror}. "
            "Give another --metrics-port or --metrics-host."
        ) from None
