"""Message bytes to JSON objects. A message gives one reading, several, or a reason for giving none."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import msgspec

from stream_cluster.messages import DeadLetter

MAX_MESSAGE_BYTES = 8 << 20

Document = dict[str, Any]
_decode_object = msgspec.json.Decoder(dict).decode


class Refusal(Exception):
    """A message cannot be read. The arguments are a dead letter's reason and detail."""


class Decoded(NamedTuple):
    """`documents`, `texts` and `origins` have one item for each reading."""

    documents: list[Document]
    texts: list[bytes]
    origins: Sequence[int]
    dead_letters: list[DeadLetter]
    skipped: int


Decoder = Callable[[list[bytes | None]], Decoded]


def decode_messages(values: list[bytes | None]) -> Decoded:
    texts = cast(list[bytes], values)
    try:
        if max(map(len, texts)) <= MAX_MESSAGE_BYTES:
            return Decoded(list(map(_decode_object, texts)), texts, range(len(texts)), [], 0)
    except (TypeError, ValueError, RecursionError):
        pass  # Some message is not one plain object.

    documents, texts, origins, dead_letters = [], [], [], []
    for index, value in enumerate(values):
        try:
            for document, text in [] if value is None else _decode_message(value):
                documents.append(document)
                texts.append(text)
                origins.append(index)
        except Refusal as refusal:
            dead_letters.append(DeadLetter(index, *refusal.args))
    return Decoded(documents, texts, origins, dead_letters, values.count(None))


def _decode_message(value: bytes) -> list[tuple[Document, bytes]]:
    if len(value) > MAX_MESSAGE_BYTES:
        raise Refusal("too_large", f"{len(value)} bytes, over the limit of {MAX_MESSAGE_BYTES}")
    try:
        content, text = _decode_json(value)
    except ValueError as error:
        raise Refusal("invalid_json", f"not JSON: {error}") from None
    except RecursionError:
        raise Refusal("too_deep", "nested too deeply to decode") from None
    if isinstance(content, dict):
        return [(content, text)]
    if isinstance(content, list) and content and all(isinstance(item, dict) for item in content):
        return [(item, msgspec.json.encode(item)) for item in content]
    raise Refusal("not_a_reading", "a message must be a JSON object, or a list of one or more objects")


def _decode_json(value: bytes) -> tuple[Any, bytes]:
    try:
        return msgspec.json.decode(value), value
    except ValueError:
        # Python's json writes NaN and Infinity, which strict JSON lacks. Encoding makes them null.
        text = msgspec.json.encode(json.loads(value))
        return msgspec.json.decode(text), text
