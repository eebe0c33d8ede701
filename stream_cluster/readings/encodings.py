"""Chooses how message bytes are decoded."""

from collections.abc import Callable
from functools import cache, partial

from stream_cluster.readings.decoding import (
    Decoder,
    Readings,
    Refusal,
    decode_each,
    decode_messages,
    read_json,
    unreadable,
)
from stream_cluster.readings.formats import HEADER_BYTES, schema_id
from stream_cluster.readings.influx import read_influx
from stream_cluster.settings import Settings


def make_decoder(settings: Settings) -> Decoder:
    match settings.encoding:
        case "json":
            return decode_messages
        case "influx":
            return partial(decode_each, read_influx)
        case "json-schema":
            return partial(decode_each, _read_framed_json)
        case "avro":
            return partial(decode_each, _avro_reader(settings.required("schema_registry_url")))


@cache  # A worker makes a new engine at each recovery, and the schemas should outlast it.
def _avro_reader(url: str) -> Callable[[bytes], Readings]:
    from stream_cluster.readings.avro import AvroReader
    from stream_cluster.readings.registry import Registry

    return AvroReader(Registry(url))


def _read_framed_json(value: bytes) -> Readings:
    if schema_id(value) is None:
        raise unreadable(value, "json-schema", "invalid_json", "no Schema Registry header")
    try:
        return read_json(value[HEADER_BYTES:])
    except Refusal as refusal:
        if refusal.args[0] != "invalid_json":
            raise
        raise unreadable(value, "json-schema", *refusal.args) from None
