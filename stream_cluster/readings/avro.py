"""Avro in Schema Registry's framing."""

import io
import json
import time
from collections import OrderedDict
from typing import Any, NamedTuple

import fastavro
import msgspec

from stream_cluster.messages import Reason
from stream_cluster.readings.decoding import Readings, Refusal, Unavailable, read_json, unreadable
from stream_cluster.readings.formats import HEADER_BYTES, protobuf, schema_id
from stream_cluster.readings.registry import Reference, Registered, Registry

MAX_SCHEMAS = 20_000
ASK_AGAIN_SECONDS = 300.0

_LARGEST_ID = 2**31 - 1
_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class _Unusable(NamedTuple):
    reason: Reason
    detail: str
    until: float


class AvroReader:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._schemas: OrderedDict[int, Any] = OrderedDict()

    def __call__(self, value: bytes) -> Readings:
        number = schema_id(value)
        if number is None:
            raise unreadable(value, "avro", "invalid_avro", "no Schema Registry header")
        schema = self._schema(number)
        body = io.BytesIO(value[HEADER_BYTES:])
        try:
            text = _encode(fastavro.schemaless_reader(body, schema))
        except Exception as error:  # The library has no error of its own for damaged bytes.
            raise Refusal("invalid_avro", f"does not fit schema id {number}: {error!r}") from None
        if body.read(1):
            raise Refusal("invalid_avro", f"does not fit schema id {number}: bytes are left over")
        return read_json(text)

    def _schema(self, number: int) -> Any:
        schema = self._schemas.get(number)
        if schema is None or (isinstance(schema, _Unusable) and time.monotonic() > schema.until):
            try:
                schema = self._fetch(number)
            except Refusal as refusal:
                reason, detail = refusal.args
                schema = _Unusable(reason, detail, time.monotonic() + ASK_AGAIN_SECONDS)
            self._schemas[number] = schema
            if len(self._schemas) > MAX_SCHEMAS:
                self._schemas.popitem(last=False)
        if isinstance(schema, _Unusable):
            raise Refusal(schema.reason, schema.detail)
        return schema

    def _fetch(self, number: int) -> Any:
        found = self._registry.by_id(number) if 0 < number <= _LARGEST_ID else None
        if found is None:
            raise Refusal("unknown_schema", f"the Schema Registry has no schema with id {number}")
        if found.schema_type == "PROTOBUF":
            raise Refusal("wrong_encoding", f"not avro: {protobuf(number)}")
        if found.schema_type != "AVRO":
            detail = f"not avro: schema id {number} is a JSON schema; use --encoding json-schema"
            raise Refusal("wrong_encoding", detail)
        named: dict[str, Any] = {}
        try:
            schema = self._parse(found, named, set())
            _takes_bytes(schema, named, {})
        except Unavailable:
            raise
        except Exception as error:  # Nor has it one error for a faulty schema.
            raise Refusal("unusable_schema", f"schema id {number} cannot be used: {error}") from None
        return schema

    def _parse(self, found: Registered, named: dict[str, Any], seen: set[Reference]) -> Any:
        for reference in found.references or ():
            if reference not in seen:
                seen.add(reference)
                part = self._registry.by_reference(reference)
                if part is None:
                    raise ValueError(f"the subject {reference.subject!r} that it refers to is gone")
                self._parse(part, named, seen)
        return fastavro.parse_schema(json.loads(found.schema), named)


def _takes_bytes(schema: Any, named: dict[str, Any], known: dict[str, bool | None]) -> bool:
    """Whether a value takes any bytes. Raise for a schema under which a short message can do endless work.

    fastavro has no limits: deep recursion would crash the process, and a list of nothings would fill memory.
    """
    if isinstance(schema, list):
        for branch in schema:
            _takes_bytes(branch, named, known)
        return True
    if isinstance(schema, str):
        return _takes_bytes(named[schema], named, known) if schema in named else schema != "null"
    match schema["type"]:
        case "record" | "error":
            name = schema["name"]
            if name not in known:
                known[name] = None
                known[name] = sum(_takes_bytes(field["type"], named, known) for field in schema["fields"]) > 0
            if known[name] is None:
                raise ValueError(f"the record {name} contains itself")
            return bool(known[name])
        case "array" if not _takes_bytes(schema["items"], named, known):
            raise ValueError("it has an array whose items hold nothing")
        case "map":
            _takes_bytes(schema["values"], named, known)
        case "fixed":
            return bool(schema["size"])
    return bool(schema["type"] != "null")
