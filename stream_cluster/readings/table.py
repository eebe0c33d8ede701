"""Consecutive flat readings, held as columns."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.readings import names
from stream_cluster.readings.flattening import Scalars
from stream_cluster.readings.times import to_epoch_seconds
from stream_cluster.readings.values import Column, Value, as_list, to_number, to_words


class Table(msgspec.Struct):
    columns: dict[str, Column]
    sensors: list[str | None]
    times: Floats
    """Epoch seconds from the reading itself, or NaN."""
    sent: Floats | None = None
    """Epoch seconds from the reading's message, or NaN. Kept only if the models go by time."""
    half_joined: list[bool] | None = None
    """Which readings wait for more of their sensor's metrics. None if none does."""
    weights: Floats | None = None
    """How many readings each stands for: several in a sample, and none if it mostly repeats the last."""

    @classmethod
    def from_columns(cls, flat: dict[str, Scalars], rows: int, kinds: Mapping[str, str]) -> "Table":
        """Take the sensor and time from the fields that `kinds` gives, or else from those named as such."""

        def holding(kind: str, named: list[str]) -> list[str]:
            given = [
                name for name in dict.fromkeys([*named, *kinds]) if kinds.get(name) == kind and name in flat
            ]
            return given + [name for name in named if name not in kinds]

        columns = {name: _to_column(*scalars) for name, scalars in flat.items()}
        table = cls(columns, [None] * rows, np.full(rows, np.nan))
        # Ids are read before they become floats, which would round the long ones.
        table.fill_sensors(as_list(flat[name][0]) for name in holding("sensor", names.sensor_fields(flat)))
        table.fill_times(columns[name] for name in holding("time", names.time_fields(flat)))
        return table

    def __len__(self) -> int:
        return len(self.sensors)

    def __getitem__(self, rows: slice) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        sent = None if self.sent is None else self.sent[rows]
        half_joined = self.half_joined and self.half_joined[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Table(columns, self.sensors[rows], self.times[rows], sent, half_joined, weights)

    def take(self, rows: Ints) -> "Table":
        """The readings at these places."""
        places = rows.tolist()

        def pick(column: Any) -> Any:
            if isinstance(column, list):
                return [column[place] for place in places]
            return None if column is None else column[rows]

        columns = {name: pick(column) for name, column in self.columns.items()}
        return Table(columns, *map(pick, msgspec.structs.astuple(self)[1:]))

    def fill_sensors(self, candidates: Iterable[list[Value]]) -> None:
        """Give each reading that lacks a sensor the first that the candidates have for it."""
        for candidate in candidates:
            if not any(self.sensors):
                self.sensors = to_words(candidate)
            elif not all(self.sensors):
                self.sensors = [
                    old or new for old, new in zip(self.sensors, to_words(candidate), strict=True)
                ]

    def fill_times(self, candidates: Iterable[Column]) -> None:
        for candidate in candidates:
            unknown = np.isnan(self.times)
            if unknown.any():
                self.times = np.where(unknown, to_epoch_seconds(candidate), self.times)


def _to_column(values: Column, types: set[type]) -> Column:
    if not isinstance(values, list):
        return values
    try:
        if types <= {float, int}:
            return np.fromiter(values, np.float64, len(values))
        if types <= {float, int, type(None)}:
            return np.array(values, np.float64)
    except OverflowError:
        pass  # An integer beyond the range of floats is missing.
    if int not in types:
        return values
    return [_from_integer(value) if type(value) is int else value for value in values]


def _from_integer(value: int) -> float | None:
    number = to_number(value)
    return None if math.isnan(number) else number
