"""Shortens what a topic would refuse for its size. The origin always stays, so the input can be found."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from stream_cluster.messages import Headers

SHORTENED_HEADER = "stream-cluster.shortened"
SHORT_KEY_BYTES = 256
MAX_COPIED_BYTES = 32 << 20  # Of one message's key and headers, over all its label records.

_HEADER_OVERHEAD = 10  # Two lengths.
_NOTE_BYTES = 128
_NULL = msgspec.Raw(b"null")

Shorten = Callable[[bytes, int], bytes]
"""Takes a value and the bytes that it may have."""


class Columns(NamedTuple):
    """Messages as `Producer.send` takes them."""

    values: Sequence[bytes]
    keys: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None


def fit(
    messages: Columns,
    room: int,
    shorten: Shorten,
    origins: Sequence[int],
    own_headers: Sequence[Headers] | None = None,
) -> Columns:
    """Return the messages, each within `room` bytes. `own_headers` are added, and never cut."""
    values, keys, headers = messages
    if own_headers is None:
        extras = max(map(len, filter(None, keys)), default=0) + _largest(headers or ())
        if max(map(len, values)) + extras <= room and extras * len(values) <= MAX_COPIED_BYTES:
            return messages
    copies = Counter(origins)
    fitted = [
        _fit_one(
            value,
            keys[row],
            (headers and headers[row]) or [],
            own_headers[row] if own_headers else [],
            room,
            copies[origins[row]],
            shorten,
        )
        for row, value in enumerate(values)
    ]
    return Columns(*zip(*fitted, strict=True))


def _fit_one(
    value: bytes, key: bytes | None, headers: Headers, own: Headers, room: int, copies: int, shorten: Shorten
) -> tuple[bytes, bytes | None, Headers]:
    room -= _size(own)
    for_extras = min(room - len(value), MAX_COPIED_BYTES // copies)
    if _fits(key, headers, for_extras):
        return value, key, headers + own
    room -= _NOTE_BYTES
    # The key and headers stay if they are the smaller part of the trouble.
    for_extras = min(max(room - len(value), room // 2), MAX_COPIED_BYTES // copies)
    cut = []
    if key and len(key) > max(for_extras, SHORT_KEY_BYTES):
        key = key[:SHORT_KEY_BYTES]
        cut.append("key")
    if headers and not _fits(key, headers, for_extras):
        headers = []
        cut.append("headers")
    room -= len(key or b"") + _size(headers)
    if len(value) > room:
        value = shorten(value, room)
        cut.append("value")
    return value, key, [*headers, *own, *([(SHORTENED_HEADER, ",".join(cut).encode())] if cut else [])]


def _fits(key: bytes | None, headers: Headers, room: int) -> bool:
    # Counting first spares adding up a very long list for each of its message's labels.
    room -= len(key or b"")
    return len(headers) * _HEADER_OVERHEAD <= room and _size(headers) <= room


def _size(headers: Headers) -> int:
    return sum(len(name.encode()) + len(value or b"") + _HEADER_OVERHEAD for name, value in headers)


def _largest(headers: Sequence[Headers | None]) -> int:
    """The labels of one message share one list, which is measured once."""
    return max(map(_size, {id(each): each for each in headers if each}.values()), default=0)


def cut_off(value: bytes, room: int) -> bytes:
    return value[: max(room, 0)]


def drop_bulk(record: bytes, room: int) -> bytes:
    """Make null the members of a label or event record that grow with the reading."""
    members = msgspec.json.decode(record, type=dict[str, msgspec.Raw])
    bulk = [name for name in ("reading", "inferred", "description") if name in members]
    return msgspec.json.encode({**members, **dict.fromkeys(bulk, _NULL), "shortened": bulk})
