"""A whole table as one array of rows, and back."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.models.fields import Columns, Fields, Value

ColumnKey: TypeAlias = tuple[Hashable, Value | None]
"""A column's field, and the value that it stands for if the field is nominal."""


def fields_of(columns: Columns) -> Fields:
    """The fields of a table. The numeric ones keep their order."""
    fields = Fields()
    for name in columns.numeric:
        fields.add(name, None)
    for novelty in fields.novelties(columns):
        fields.add(novelty.name, novelty.value)
    return fields


def column_keys(fields: Fields) -> list[ColumnKey]:
    nominal = [(name, value) for name, codes in fields.nominal.items() for value in codes]
    return [*((name, None) for name in fields.numeric), *nominal]


def encode(fields: Fields, columns: Columns) -> Floats:
    rows = fields.encode(columns, slice(0, columns.length))
    rows[np.isinf(rows)] = np.nan
    return rows


def decode(fields: Fields, rows: Floats) -> dict[Hashable, Any]:
    """Each field's column: an array if it is numeric, else a list of each row's likeliest value or None."""
    table: dict[Hashable, Any] = {name: rows[:, j] for name, j in fields.numeric.items()}
    for name, codes in fields.nominal.items():
        part, values = rows[:, fields.spans[name]], np.array([*codes, None], dtype=object)
        table[name] = values[np.where(part.max(axis=1) > 0, part.argmax(axis=1), -1)].tolist()
    return table


def means_of(rows: Floats) -> Floats:
    """Each column's mean over the values present, or 0."""
    means: Floats = np.nansum(rows, axis=0) / np.maximum(np.count_nonzero(~np.isnan(rows), axis=0), 1)
    return means


def units_of(fields: Fields, rows: Floats, standard: bool, weights: Mapping[Any, float] | None) -> Floats:
    """Each column's unit of distance: 1, or a numeric field's standard deviation, over the field's weight."""
    units = np.ones(fields.width)
    if standard:
        numbers = rows[:, : len(fields.numeric)]
        means = means_of(numbers)
        spreads = np.sqrt(means_of((numbers - means) ** 2))
        # Rounding gives a constant a spread too.
        units[: len(means)] = np.where(spreads > 1e-12 * np.abs(means), spreads, 1.0)
    units /= [(weights or {}).get(name, 1.0) for name in fields.column_names()]
    return units
