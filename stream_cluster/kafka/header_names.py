"""Lets kafka-python read past a header name that is not UTF-8.

The library takes such a record for corrupt and fetches it again for ever, and has no option for it.
"""

from typing import Any

from kafka.record.default_records import DefaultRecordBatch  # type: ignore[import-untyped]

_read_strictly = DefaultRecordBatch._read_msg


class _LenientBuffer(bytearray):
    def __getitem__(self, where: Any) -> Any:
        part = super().__getitem__(where)
        return _LenientBuffer(part) if isinstance(where, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def _read_leniently(batch: Any) -> Any:
    try:
        return _read_strictly(batch)
    except UnicodeDecodeError:
        batch._buffer = _LenientBuffer(batch._buffer)
        return _read_strictly(batch)


def tolerate_any_header_name() -> None:
    DefaultRecordBatch._read_msg = _read_leniently
