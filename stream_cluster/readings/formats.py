"""Names the likely format of bytes that the chosen encoding could not read. It decodes nothing for use."""

import re
from typing import NamedTuple

import msgspec

HEADER_BYTES = 5  # Schema Registry's: a zero byte and a schema id.

_HEAD_BYTES = 4096
_UNPACK = "send it uncompressed, and let the producer's compression.type do the compressing"
_CONVERT = "--encoding reads only json, influx, avro and json-schema"
_MAGIC = {
    b"\x1f\x8b": ("gzip", _UNPACK),
    b"\x28\xb5\x2f\xfd": ("Zstandard", _UNPACK),
    b"\x04\x22\x4d\x18": ("LZ4", _UNPACK),
    b"Obj\x01": ("an Avro container file", "--encoding avro reads only Schema Registry's framing"),
}
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*\{)')
_INFLUX = re.compile(rb'[^\s{\["#](?:[^\s\\]|\\.)*+ (?:[^\s=,\\]|\\.)++=[-+."\dtTfF]')
_NUMBER = re.compile(rb"\s*[-+]?\d*\.?\d++([eE][-+]?\d+)?\s*")
# The message index 0, and then field 1 of any wire type.
_PROTOBUF_BODY = re.compile(rb"\x00[\x08\x09\x0a\x0d]")


class Guess(NamedTuple):
    format: str
    advice: str
    encoding: str | None = None
    """The setting that reads it, if any does."""

    def __str__(self) -> str:
        return f"it looks like {self.format}; {self.advice}"


BARE_NUMBER = Guess("a bare number", 'no --encoding reads that, so name it, as in {"temp": 21.5}')


def schema_id(value: bytes) -> int | None:
    if len(value) < HEADER_BYTES or value[0] != 0:
        return None
    return int.from_bytes(value[1:HEADER_BYTES])


def protobuf(number: int) -> Guess:
    return Guess(f"Schema Registry Protobuf with schema id {number}", f"Protobuf is not read: {_CONVERT}")


def guess_format(value: bytes) -> Guess | None:
    head = value[:_HEAD_BYTES]
    if (number := schema_id(head)) is not None:
        return _guess_framed(number, head[HEADER_BYTES:])
    for magic, (name, advice) in _MAGIC.items():
        if head.startswith(magic):
            return Guess(name, advice)
    if _JSON.match(head):
        return Guess("JSON", "use --encoding json", "json")
    if _INFLUX.match(head):
        return Guess("Influx line protocol", "use --encoding influx", "influx")
    if _NUMBER.fullmatch(head[:64]) and len(head) <= 64:
        return BARE_NUMBER
    if _is_msgpack_map(head):
        return Guess("MessagePack", _CONVERT)
    if head.lstrip().startswith((b"{", b"[")) or not head.strip():
        return None
    text = "".join(head.decode(errors="replace").split())[:200]
    if text.isprintable() and "\ufffd" not in text:
        return Guess("XML" if text.startswith("<") else "plain text", _CONVERT)
    return Guess("a binary format, such as Protobuf or CBOR", _CONVERT)


def _guess_framed(number: int, body: bytes) -> Guess:
    if _JSON.match(body):
        name = f"Schema Registry JSON with schema id {number}"
        return Guess(name, "use --encoding json-schema", "json-schema")
    if _PROTOBUF_BODY.match(body):
        return protobuf(number)
    name = f"Schema Registry Avro with schema id {number}"
    return Guess(name, "use --encoding avro and --schema-registry-url", "avro")


def _is_msgpack_map(head: bytes) -> bool:
    try:
        return bool(msgspec.msgpack.decode(head, type=dict[str, msgspec.Raw]))
    except (ValueError, RecursionError):
        return False
