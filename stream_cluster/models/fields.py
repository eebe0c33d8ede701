"""Turns named fields into rows of numbers.

A numeric field has one column. A nominal field has a column of zeros and ones for each of its values.
Numeric columns come first, and NaN marks all the columns of a missing field.
"""

import math
from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stream_cluster.arrays import Floats, Ints

MAX_FIELDS = 1024
MAX_VALUES = 64
MAX_NOMINAL_COLUMNS = 1024

Value: TypeAlias = str | bool
Reading: TypeAlias = Mapping[Any, Any]


class Coded(NamedTuple):
    """A nominal column: its distinct values in order of appearance, and each row's place among them."""

    values: list[Value | None]
    places: Ints


class Columns(NamedTuple):
    """Many readings, field by field."""

    length: int
    numeric: dict[Hashable, Floats]
    nominal: dict[Hashable, Coded]


class Novelty(NamedTuple):
    """The first appearance of a numeric field (its value is None) or of a nominal value."""

    row: int
    name: Hashable
    value: Value | None


def plain_value(name: Hashable, value: object) -> float | Value | None:
    """A finite number, a nominal value, or None for a missing one."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, float | int | Real | Decimal):
        number = float(value)
        return number if math.isfinite(number) else None
    raise TypeError(f"Field {name!r} holds a {type(value).__name__}; give a number, text, a bool or None.")


class Fields:
    """The fields seen so far, and where their columns are."""

    def __init__(self) -> None:
        self.numeric: dict[Hashable, int] = {}
        self.nominal: dict[Hashable, dict[Value, int]] = {}
        self.spans: dict[Hashable, slice] = {}
        self.width = 0

    def add(self, name: Hashable, value: Value | None) -> int | None:
        """Make a column and return its position; None for a value past the limits, which gets no column."""
        if value is not None and name in self.nominal:
            if self._is_full(name):
                return None
        elif len(self.numeric) + len(self.nominal) >= MAX_FIELDS:
            raise ValueError(f"Field {name!r} is past the limit of {MAX_FIELDS} fields.")
        if value is None:
            self.numeric[name] = len(self.numeric)
        else:
            codes = self.nominal.setdefault(name, {})
            codes[value] = len(codes)
        self.width = len(self.numeric)
        for field, codes in self.nominal.items():
            self.spans[field] = slice(self.width, self.width + len(codes))
            self.width += len(codes)
        return self.numeric[name] if value is None else self.spans[name].stop - 1

    def _is_full(self, name: Hashable) -> bool:
        return len(self.nominal[name]) >= MAX_VALUES or self.width - len(self.numeric) >= MAX_NOMINAL_COLUMNS

    def column_names(self) -> list[Hashable]:
        """The field of each column."""
        return [*self.numeric, *(name for name, codes in self.nominal.items() for _ in codes)]

    def encode_one(self, reading: Reading) -> tuple[list[float], list[Novelty]]:
        """The row of one reading, and what it holds that has no column yet."""
        row = [math.nan] * self.width
        novelties = []
        for name, raw in reading.items():
            value = raw if type(raw) is str else plain_value(name, raw)
            if value is None:
                continue
            if isinstance(value, str) or (isinstance(value, bool) and name not in self.numeric):
                codes = self.nominal.get(name, {})
                if codes:
                    row[self.spans[name]] = [0.0] * len(codes)
                if value in codes:
                    row[self.spans[name].start + codes[value]] = 1.0
                elif not (codes and self._is_full(name)):
                    novelties.append(Novelty(0, name, value))
            elif name in self.numeric:
                row[self.numeric[name]] = value
            else:
                novelties.append(Novelty(0, name, None))
        return row, sorted(novelties, key=_order)

    def encode(self, columns: Columns, part: slice) -> Floats:
        """The rows of a part of the readings."""
        rows = np.empty((part.stop - part.start, self.width))
        for name, position in self.numeric.items():
            rows[:, position] = columns.numeric[name][part] if name in columns.numeric else np.nan
        for name, codes in self.nominal.items():
            if name not in columns.nominal:
                rows[:, self.spans[name]] = np.nan
                continue
            values, places = columns.nominal[name]
            # Two further patterns: all zeros for a value with no column, then all NaN for a missing one.
            patterns = np.eye(len(codes) + 2, len(codes))
            patterns[-1] = np.nan
            found = np.array([-1 if value is None else codes.get(value, -2) for value in values])
            rows[:, self.spans[name]] = patterns.take(found[places[part]], axis=0)
        return rows

    def novelties(self, columns: Columns) -> list[Novelty]:
        """What has no column yet, in an order that does not depend on the order of the fields."""
        return sorted(self._novelties(columns), key=_order)

    def _novelties(self, columns: Columns) -> Iterator[Novelty]:
        for name in columns.numeric.keys() - self.numeric.keys():
            present = np.isfinite(columns.numeric[name])
            if present.any():
                yield Novelty(int(present.argmax()), name, None)
        for name, (values, places) in columns.nominal.items():
            codes = self.nominal.get(name, {})
            if codes and self._is_full(name):
                continue
            unseen = (at for at, value in enumerate(values) if value is not None and value not in codes)
            for at in islice(unseen, MAX_VALUES):
                yield Novelty(int((places == at).argmax()), name, values[at])

    def to_state(self) -> dict[str, Any]:
        nominal = [[name, list(codes)] for name, codes in self.nominal.items()]
        return {"numeric": list(self.numeric), "nominal": nominal}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Fields":
        fields = cls()
        for name in state["numeric"]:
            fields.add(name, None)
        for name, values in state["nominal"]:
            fields.nominal[name] = {value: code for code, value in enumerate(values)}
            fields.spans[name] = slice(fields.width, fields.width + len(values))
            fields.width += len(values)
        return fields


def _order(novelty: Novelty) -> tuple[int, int, str]:
    # Length first, so that the columns 0 to 10 of an array keep their order.
    return novelty.row, len(str(novelty.name)), str(novelty.name)
