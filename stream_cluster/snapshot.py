"""Plain data and NumPy arrays as versioned, checksummed bytes. Reading them runs no code."""

import struct
import zlib
from typing import Any

import msgspec
import numpy as np

from stream_cluster.errors import UserError

VERSION = 1
MAGIC = b"SCLU"
_HEADER = struct.Struct(">4sHI")  # magic, version, CRC-32 of the body
_ARRAY_EXTENSION = 1


def pack(state: object) -> bytes:
    body = _encoder.encode(state)
    return _HEADER.pack(MAGIC, VERSION, zlib.crc32(body)) + body


def unpack(data: bytes) -> Any:
    """Undo `pack`. Tuples come back as lists, and structs as dicts."""
    if len(data) < _HEADER.size or not data.startswith(MAGIC):
        raise UserError("the saved state is corrupt, or was not written by stream-cluster")
    _, version, checksum = _HEADER.unpack_from(data)
    if version > VERSION:
        raise UserError(
            f"the saved state has format {version}, newer than format {VERSION} of this release; "
            "upgrade stream-cluster"
        )
    body = memoryview(data)[_HEADER.size :]
    if version != VERSION or zlib.crc32(body) != checksum:
        raise UserError("the saved state is corrupt: its checksum does not match")
    return _decoder.decode(body)


def _encode_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        parts = (_describe(value.dtype), value.shape, value.tobytes())
        return msgspec.msgpack.Ext(_ARRAY_EXTENSION, msgspec.msgpack.encode(parts))
    raise TypeError(f"state is plain data and arrays of numbers, not {value!r}")


def _describe(dtype: np.dtype[Any]) -> object:
    if dtype.names is None:
        return dtype.str
    fields = [(name, _describe(dtype[name].base), dtype[name].shape) for name in dtype.names]
    if _to_dtype((fields, dtype.isalignedstruct)) != dtype:
        raise TypeError(f"records with chosen offsets cannot be saved: {dtype}")
    return fields, dtype.isalignedstruct


def _to_dtype(description: Any) -> np.dtype[Any]:
    if isinstance(description, str):
        return np.dtype(description)
    fields, aligned = description
    return np.dtype([(name, _to_dtype(base), tuple(shape)) for name, base, shape in fields], align=aligned)


def _decode_array(_code: int, data: memoryview) -> object:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[Any, list[int], memoryview])
    # The copy is aligned and writable, as the kernels need.
    return np.frombuffer(content, _to_dtype(dtype)).reshape(shape).copy()


_encoder = msgspec.msgpack.Encoder(enc_hook=_encode_numpy)
_decoder = msgspec.msgpack.Decoder(ext_hook=_decode_array)
