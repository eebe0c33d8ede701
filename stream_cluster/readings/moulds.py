"""The quickest way from JSON to columns, for messages that all have the form of the first."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_cluster.readings.decoding import Document
from stream_cluster.readings.flattening import MAX_ARRAY_LENGTH, Scalars

_ANY_SCALAR = str | int | float | bool | None


class _Form(NamedTuple):
    """An object or an array. Each member is a form, or a scalar's type."""

    keys: tuple[str, ...]
    members: tuple[Any, ...]
    is_array: bool


def cast_columns(example: Document, texts: list[bytes]) -> dict[str, Scalars] | None:
    """The columns that `Flattened` would give, or None if some text has another form than the example."""
    try:
        form = _form_of(example)
        columns = list(_columns(form, list(map(_decoder(form).decode, texts)), ""))
    except ValueError:  # Also for a key that msgspec cannot take for a name.
        return None
    named = dict(columns)
    return named if len(named) == len(columns) else None  # A key with a dot may repeat a nested field's name.


def _form_of(value: object) -> Any:
    if isinstance(value, dict):
        keys = tuple(sorted(value))
        return _Form(keys, tuple(_form_of(value[key]) for key in keys), is_array=False)
    if isinstance(value, list):
        if not 0 < len(value) <= MAX_ARRAY_LENGTH:
            raise ValueError("the array gives no fields")
        return _Form(tuple(map(str, range(len(value)))), tuple(map(_form_of, value)), is_array=True)
    return type(value) if type(value) in (float, str) else _ANY_SCALAR


@lru_cache(maxsize=64)
def _decoder(form: _Form) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_type_of(form))


def _type_of(form: Any) -> Any:
    if not isinstance(form, _Form):
        return form
    names = {f"f{place}": key for place, key in enumerate(form.keys)}
    fields = zip(names, map(_type_of, form.members), strict=True)
    return msgspec.defstruct(
        "Mould", fields, rename=names, array_like=form.is_array, forbid_unknown_fields=True, gc=False
    )


def _columns(form: _Form, structs: list[Any], prefix: str) -> Iterator[tuple[str, Scalars]]:
    cells, width = list(chain.from_iterable(map(msgspec.structs.astuple, structs))), len(form.keys)
    others = {place: cells[place::width] for place, member in enumerate(form.members) if member is not float}
    for place in others:
        cells[place::width] = [0.0] * len(structs)
    # One pass in the order of memory is several times quicker than a pass for each column.
    packed = struct.Struct(f"{len(cells)}d").pack(*cells)
    numbers = np.frombuffer(packed).reshape(len(structs), width).T.copy()
    for place, (key, member) in enumerate(zip(form.keys, form.members, strict=True)):
        if isinstance(member, _Form):
            yield from _columns(member, others[place], f"{prefix}{key}.")
        elif member is float:
            yield prefix + key, (numbers[place], {float})
        else:
            yield prefix + key, (others[place], {str} if member is str else set(map(type, others[place])))
