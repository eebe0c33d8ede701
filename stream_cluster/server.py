"""The server behind /metrics, /healthz and /readyz."""

import errno
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast
from wsgiref.simple_server import WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

from stream_cluster.errors import UserError
from stream_cluster.health import Health
from stream_cluster.metrics.collector import ViewCollector
from stream_cluster.metrics.view import View
from stream_cluster.settings import DEFAULT_METRICS_PORTS

log = logging.getLogger(__name__)


@contextmanager
def serve_metrics(
    current_view: Callable[[], View], host: str, port: int | None, health: Health | None = None
) -> Iterator[str]:
    """Serve /metrics and give its address. With no port, take the first free one of the defaults."""
    registry = CollectorRegistry()
    server = _listen(registry, host, DEFAULT_METRICS_PORTS if port is None else [port])
    server.set_app(_router(cast(WSGIApplication, server.get_app()), health))
    registry.register(ViewCollector(current_view))
    ProcessCollector(registry=registry)
    url = f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
    log.info("Metrics are at %s", url)
    try:
        yield url
    finally:
        server.shutdown()
        server.server_close()


def _router(metrics: WSGIApplication, health: Health | None) -> WSGIApplication:
    checks = {"/healthz": health.stalled, "/readyz": health.unready} if health else {}

    def route(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"].rstrip("/")
        if path in ("", "/metrics"):
            return metrics(request, respond)
        if path not in checks:  # A misspelt probe must not pass.
            status, text = "404 Not Found", f"try {', '.join(['/metrics', *checks])}"
        elif problem := checks[path]():
            status, text = "503 Service Unavailable", problem
        else:
            status, text = "200 OK", "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    return route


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
