"""Message bytes to JSON objects. A message gives one reading, several, or a reason for giving none."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import msgspec

from stream_cluster.errors import UserError
from stream_cluster.messages import DeadLetter, Reason
from stream_cluster.readings.formats import BARE_NUMBER, guess_format
from stream_cluster.text import printable

MAX_MESSAGE_BYTES = 8 << 20
MAX_READINGS = 100_000
_MAX_DETAIL_LENGTH = 300

Document = dict[str, Any]
Readings = list[tuple[Document, bytes]]
"""Each reading of a message, with its JSON text."""
_decode_object = msgspec.json.Decoder(dict).decode


class Refusal(Exception):
    """A message cannot be read."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)


class Unavailable(UserError):
    """Something that decoding needs cannot be had now. The messages are not at fault: try them again."""


class Decoded(NamedTuple):
    """`documents`, `texts` and `origins` have one item for each reading."""

    documents: list[Document]
    texts: list[bytes]
    origins: Sequence[int]
    dead_letters: list[DeadLetter]
    skipped: int


Decoder = Callable[[list[bytes | None]], Decoded]


def decode_messages(values: list[bytes | None]) -> Decoded:
    """The decoder of plain JSON."""
    texts = cast(list[bytes], values)
    try:
        if max(map(len, texts)) <= MAX_MESSAGE_BYTES:
            return Decoded(list(map(_decode_object, texts)), texts, range(len(texts)), [], 0)
    except (TypeError, ValueError, RecursionError):
        pass  # Some message is not one plain object.
    return decode_each(_read_plain_json, values)


def decode_each(read: Callable[[bytes], Readings], values: list[bytes | None]) -> Decoded:
    """A decoder made from `read`, which raises `Refusal` unless its message has a reading."""
    documents, texts, origins, dead_letters = [], [], [], []
    for index, value in enumerate(values):
        if value is None:
            continue
        try:
            if len(value) > MAX_MESSAGE_BYTES:
                raise Refusal("too_large", f"over the limit of {MAX_MESSAGE_BYTES:,} bytes")
            for document, text in read(value):
                documents.append(document)
                texts.append(text)
                origins.append(index)
        except Refusal as refusal:
            reason, detail = refusal.args
            # A library's error may quote the message.
            dead_letters.append(DeadLetter(index, reason, printable(detail[:_MAX_DETAIL_LENGTH])))
    return Decoded(documents, texts, origins, dead_letters, values.count(None))


def unreadable(value: bytes, encoding: str, reason: Reason, detail: str) -> Refusal:
    """The refusal of a message that `encoding` failed on: the given one, unless another format fits."""
    guess = guess_format(value)
    if guess is None or guess.encoding == encoding:
        return Refusal(reason, detail)
    return Refusal("wrong_encoding", f"not {encoding}: {guess}")


def limit_readings(count: int) -> None:
    if count > MAX_READINGS:
        raise Refusal("too_many_readings", f"more than {MAX_READINGS:,} readings in one message")


def read_json(value: bytes) -> Readings:
    try:
        content, text = _decode_json(value)
    except ValueError as error:
        raise Refusal("invalid_json", f"not JSON: {error}") from None
    except RecursionError:
        raise Refusal("too_deep", "nested too deeply to decode") from None
    if isinstance(content, dict):
        return [(content, text)]
    if isinstance(content, list) and content and all(isinstance(item, dict) for item in content):
        limit_readings(len(content))
        return [(item, msgspec.json.encode(item)) for item in content]
    rule = "a message must be a JSON object, or a list of one or more objects"
    raise Refusal("not_a_reading", f"{rule}: {BARE_NUMBER}" if type(content) in (int, float) else rule)


def _read_plain_json(value: bytes) -> Readings:
    try:
        return read_json(value)
    except Refusal as refusal:
        if refusal.args[0] != "invalid_json":
            raise
        raise unreadable(value, "json", *refusal.args) from None


def _decode_json(value: bytes) -> tuple[Any, bytes]:
    try:
        return msgspec.json.decode(value), value
    except ValueError:
        # Python's json writes NaN and Infinity, which strict JSON lacks. Encoding makes them null.
        text = msgspec.json.encode(json.loads(value))
        return msgspec.json.decode(text), text
