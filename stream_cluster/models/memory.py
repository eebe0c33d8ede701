"""What a model remembers of the stream, besides its own structure."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats, Records
from stream_cluster.models.arguments import HalfLife
from stream_cluster.models.learning import CONTEXT_WIDTH, MAX_CREDIT, PROGRESS
from stream_cluster.models.table import CLUSTER, COLUMN, NORM, Table, blank_table, refresh_all

SAMPLE_ROWS = 2048
STRAY_ROWS = 512
_AUTO_HALF_LIFE = 400
_AUTO_SWEEPS = 3
_LEAST_MEMORY = 100
_NEW_FIELD_READINGS = 32
_NOMINAL_BLUR = 1.3


def pack_records(records: Records) -> dict[str, Any]:
    return {name: records[name].copy() for name in records.dtype.names or ()}


def unpack_records(parts: Mapping[str, Any], dtype: np.dtype[Any]) -> Records:
    records = np.zeros(np.shape(next(iter(parts.values()))), dtype)
    for name in dtype.names or ():
        records[name] = parts[name]
    return records


class Ring:
    """The last rows of some kind. Kernels write `rows` in a circle, and count in the progress record."""

    def __init__(self, size: int, progress: Records, counter: str) -> None:
        self.rows = np.zeros((size, CONTEXT_WIDTH))
        self._progress, self._counter = progress, counter

    def read(self) -> Floats:
        """A copy of the rows, oldest first."""
        kept = int(self._progress[self._counter][0])
        return self.rows[:kept].copy() if kept <= len(self.rows) else np.roll(self.rows, -kept, axis=0)

    def write(self, rows: Floats) -> None:
        rows = rows[-len(self.rows) :]
        if rows.shape[1] != self.rows.shape[1]:
            self.rows = np.zeros((len(self.rows), rows.shape[1]))
        self.rows[: len(rows)] = rows
        self._progress[self._counter] = len(rows)


def widen(rows: Floats, position: int, values: int) -> Floats:
    """Rows with a new column: missing, or for a further value of a field, 0 where the field was present."""
    return np.insert(rows, position, rows[:, position - 1] * 0 if values > 1 else np.nan, axis=1)


@dataclass
class Memory:
    """The clusters, the columns' units, the recent readings that fitted, and those that did not."""

    table: Table = field(default_factory=lambda: blank_table(0, 0))
    columns: Records = field(default_factory=lambda: np.zeros(0, COLUMN))
    progress: Records = field(default_factory=lambda: np.zeros(1, PROGRESS))

    def __post_init__(self) -> None:
        self.sample = Ring(SAMPLE_ROWS, self.progress, "sampled")
        self.strays = Ring(STRAY_ROWS, self.progress, "strayed")

    @classmethod
    def new(cls, half_life: HalfLife, warm_up: int) -> "Memory":
        memory = cls()
        progress = memory.progress[0]
        if isinstance(half_life, timedelta):
            progress["timed"], progress["half_life"], progress["least_memory"] = (
                1,
                half_life.total_seconds(),
                _LEAST_MEMORY,
            )
        else:
            progress["half_life"] = _AUTO_HALF_LIFE if half_life == "auto" else half_life or math.inf
            progress["sweeps"] = _AUTO_SWEEPS if half_life == "auto" else 0
            progress["least_memory"] = min(_LEAST_MEMORY, progress["half_life"])
        progress["next_review"] = progress["stray_patience"] = warm_up
        progress["last_time"], progress["credit"] = math.nan, MAX_CREDIT / 2
        return memory

    @property
    def count(self) -> int:
        return int(self.progress["count"][0])

    @property
    def rows_per_count(self) -> float:
        """Above 1 if some readings were only labelled."""
        return int(self.progress["rows"][0]) / max(self.count, 1)

    def add_column(self, position: int, values: int, importance: float) -> None:
        """Add a numeric column (`values` is 0), or one for a nominal field that now has so many values."""
        sibling = position - 1 if values > 1 else None
        column, norms = np.zeros(1, COLUMN), np.zeros((len(self.table.norms), 1), NORM)
        column["importance"], column["scale"] = importance, np.inf
        column["resolution"] = _NOMINAL_BLUR if values else 0.0
        if sibling is not None:
            column["within"], column["scale"] = (
                self.columns[sibling]["within"],
                self.columns[sibling]["scale"],
            )
            norms["count"][:, 0] = self.table.norms["count"][:, sibling]
        self.columns = np.insert(self.columns, position, column)
        self.columns["values"][position + 1 - values : position + 1] = values
        self.table = Table(self.table.clusters, np.insert(self.table.norms, [position], norms, axis=1))
        for ring in (self.sample, self.strays):
            ring.write(widen(ring.read(), position, values))
        refresh_all(*self.table, self.columns)
        if sibling is None and len(self.table.clusters):
            # Only a review can give the new field its units.
            self.progress["review_gap"] = _NEW_FIELD_READINGS
            self.progress["next_review"] = min(
                self.progress["next_review"][0], self.count + _NEW_FIELD_READINGS
            )

    def to_state(self, lean: bool) -> dict[str, Any]:
        records = {**self.table._asdict(), "columns": self.columns, "progress": self.progress}
        state: dict[str, Any] = {name: pack_records(part) for name, part in records.items()}
        rings = {"sample": self.sample, "strays": self.strays}
        return state | {name: ring.rows[:0] if lean else ring.read() for name, ring in rings.items()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Memory":
        table = Table(unpack_records(state["clusters"], CLUSTER), unpack_records(state["norms"], NORM))
        memory = cls(
            table, unpack_records(state["columns"], COLUMN), unpack_records(state["progress"], PROGRESS)
        )
        memory.sample.write(state["sample"])
        memory.strays.write(state["strays"])
        return memory
