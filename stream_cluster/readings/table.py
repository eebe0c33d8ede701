"""Consecutive flat readings, held as columns."""

import math
from collections.abc import Iterable

import msgspec
import numpy as np

from stream_cluster.readings import names
from stream_cluster.readings.decoding import Document
from stream_cluster.readings.flattening import flatten
from stream_cluster.readings.times import to_epoch_seconds
from stream_cluster.readings.values import Column, Floats, Value, to_number, to_words


class Table(msgspec.Struct):
    columns: dict[str, Column]
    sensors: list[str | None]
    times: Floats
    """Epoch seconds from the reading itself, or NaN."""
    sent: Floats | None = None
    """Epoch seconds from the reading's message, or NaN. Kept only if the models go by time."""

    @classmethod
    def from_documents(cls, documents: list[Document], keys: list[bytes | None]) -> "Table":
        """Take the sensor and time from fields named as such; the sensor else from the message's key."""
        flat = flatten(documents)
        columns = {name: _to_column(*scalars) for name, scalars in flat.items()}
        table = cls(columns, [None] * len(documents), np.full(len(documents), np.nan))
        # Ids are read before they become floats, which would round the long ones.
        table.fill_sensors(flat[name][0] for name in names.sensor_fields(flat))
        if None in table.sensors and any(keys):
            table.fill_sensors([[key.decode(errors="backslashreplace") if key else None for key in keys]])
        table.fill_times(columns[name] for name in names.time_fields(flat))
        return table

    def __len__(self) -> int:
        return len(self.sensors)

    def __getitem__(self, rows: slice) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        sent = None if self.sent is None else self.sent[rows]
        return Table(columns, self.sensors[rows], self.times[rows], sent)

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


def _to_column(values: list[Value], types: set[type]) -> Column:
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
