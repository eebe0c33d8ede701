"""A small stand-in for a Schema Registry, on loopback."""

import io
import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro

PUMP = {
    "type": "record",
    "name": "Pump",
    "fields": [
        {"name": "sensor", "type": "string"},
        {"name": "temp", "type": ["null", "double"]},
    ],
}


def framed(number, body):
    return b"\0" + number.to_bytes(4) + body


def avro(number, schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return framed(number, body.getvalue())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path = self.path.removeprefix(server.prefix).partition("?")[0]
        server.requests.append((path, self.headers["Authorization"]))
        if server.failure:
            status, answer = server.failure, {"error_code": server.failure}
        elif path in server.answers:
            status, answer = 200, server.answers[path]
        else:
            status, answer = 404, {"error_code": 40403, "message": "Schema not found"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


class MockRegistry(ThreadingHTTPServer):
    """Schema 1 is `PUMP`. Set `failure` to an HTTP status for an outage."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.prefix = f"/{uuid.uuid4().hex}"  # Schemas are cached by URL, and ports are reused.
        self.url = f"http://reader:hunter%2F2@127.0.0.1:{self.server_port}{self.prefix}"
        self.answers, self.requests, self.failure = {}, [], None
        self.add(1, PUMP)

    def add(self, number, schema, **more):
        self.answers[f"/schemas/ids/{number}"] = {"schema": json.dumps(schema), **more}


@contextmanager
def mock_registry():
    with MockRegistry() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
