"""Turns dicts and tables into the rows that kernels take, and holds rows until their block is full."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.fields import Columns, Fields, Novelty, Reading
from stream_cluster.models.frames import to_columns
from stream_cluster.models.jit import kernel
from stream_cluster.models.learning import CONTEXT_WIDTH, TIME, WEIGHT
from stream_cluster.models.memory import widen

_ROWS_AT_ONCE = 2048
_DEFAULT_CONTEXT = np.zeros(CONTEXT_WIDTH)
_DEFAULT_CONTEXT[[WEIGHT, TIME]] = 1.0, math.nan
PLAIN_CONTEXT = _DEFAULT_CONTEXT.tobytes()

# Is told of a new column: its field, its position, and how many values the field now has (0 if numeric).
OnColumn: TypeAlias = Callable[[Any, int, int], None]
# Values for some of the context columns, one for each row.
Context: TypeAlias = Mapping[int, Floats | Ints | None]


def timed_context(seconds: float) -> bytes:
    context = _DEFAULT_CONTEXT.copy()
    context[TIME] = seconds
    return context.tobytes()


@kernel
def _join_rows(waiting: Floats, values: Floats, context: Floats) -> Floats:
    """The waiting rows, then the values, each with the context. NumPy copies short rows slowly."""
    rows, width = np.empty((len(waiting) + len(values), waiting.shape[1])), values.shape[1]
    for i in range(len(waiting)):
        for j in range(waiting.shape[1]):
            rows[i, j] = waiting[i, j]
    for i in range(len(values)):
        row = rows[len(waiting) + i]
        for j in range(width):
            row[j] = values[i, j]
        for j in range(CONTEXT_WIDTH):
            row[width + j] = context[j]
    return rows


class Intake:
    def __init__(self, fields: Fields, waiting: bytes = b"") -> None:
        self.fields = fields
        self.waiting = bytearray(waiting)
        self._prepare()

    def _prepare(self) -> None:
        """Set up the short cuts for input that holds just the numeric fields known so far."""
        names = [] if self.fields.nominal else list(self.fields.numeric)
        self._usual_size = len(names) if len(names) > 1 else -1
        self._usual_shape = (len(names),) if names and names == list(range(len(names))) else None
        self._values: Callable[[Reading], Any] = itemgetter(*names) if names else tuple
        self._pack_values = struct.Struct(f"{self.fields.width}d").pack
        self.row_bytes = 8 * (self.fields.width + CONTEXT_WIDTH)

    def waiting_rows(self) -> Floats:
        return np.frombuffer(self.waiting.copy()).reshape(-1, self.fields.width + CONTEXT_WIDTH)

    def pack(self, x: Reading, on_column: OnColumn | None = None) -> bytes:
        """One reading's values as doubles. Given `on_column`, new fields and values get columns."""
        if type(x) is dict and len(x) == self._usual_size:
            try:
                return self._pack_values(*self._values(x))
            except (KeyError, struct.error):
                pass
        if not isinstance(x, Mapping):
            raise TypeError(f"A reading is a dict of fields, not a {type(x).__name__}.")
        row, novelties = self.fields.encode_one(x)
        if on_column and novelties:
            for novelty in novelties:
                self._add_column(novelty, on_column)
            row, _ = self.fields.encode_one(x)
        return self._pack_values(*row)

    def values(self, table: Any, on_column: OnColumn | None = None) -> Iterator[Floats]:
        """A table's values in consecutive parts. Given `on_column`, a part starts where a column is added."""
        if isinstance(table, np.ndarray) and table.dtype.kind == "f" and table.shape[1:] == self._usual_shape:
            for start in range(0, len(table), _ROWS_AT_ONCE):
                part = np.ascontiguousarray(table[start : start + _ROWS_AT_ONCE], np.float64)
                yield part if part.flags.writeable else part.copy()
            return
        columns = self._to_columns(table)
        novelties = self.fields.novelties(columns) if on_column else []
        arrivals = {row: list(new) for row, new in groupby(novelties, key=itemgetter(0))}
        starts = sorted({*range(0, columns.length, _ROWS_AT_ONCE), *arrivals})
        for start, stop in zip(starts, [*starts[1:], columns.length], strict=False):
            for novelty in arrivals.get(start, ()):
                assert on_column
                self._add_column(novelty, on_column)
            yield self.fields.encode(columns, slice(start, stop))

    def rows_to_learn(
        self, table: Any, context: Context, on_column: OnColumn
    ) -> Iterator[tuple[Floats, int]]:
        """Parts of a table with their context, each after the waiting rows, and how many those are."""
        start = 0
        for values in self.values(table, on_column):
            rows = _join_rows(self.waiting_rows(), values, _DEFAULT_CONTEXT)
            waiting, stop = len(rows) - len(values), start + len(values)
            for position, column in context.items():
                if column is not None:
                    rows[waiting:, position] = column[start:stop]
            yield rows, waiting
            start = stop

    def _to_columns(self, table: Any) -> Columns:
        columns = to_columns(table)
        known = {isinstance(name, int) for name in (*self.fields.numeric, *self.fields.nominal)}
        given = {isinstance(name, int) for name in (*columns.numeric, *columns.nominal)}
        if known == {False} and given == {True}:
            raise ValueError("This model learned named fields, and an array has no names: give a frame.")
        if known == {True} and given == {False}:
            raise ValueError("This model learned an array's columns, which have no names: give an array.")
        return columns

    def _add_column(self, novelty: Novelty, on_column: OnColumn) -> None:
        waiting = self.waiting_rows()
        position = self.fields.add(novelty.name, novelty.value)
        if position is not None:
            values = 0 if novelty.value is None else len(self.fields.nominal[novelty.name])
            self.waiting = bytearray(widen(waiting, position, values))
            self._prepare()
            on_column(novelty.name, position, values)
