"""What a model remembers of the stream, besides its own structure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats, Records
from stream_cluster.models.learning import CONTEXT_WIDTH, PROGRESS
from stream_cluster.models.table import CLUSTER, COLUMN, NORM, Table, blank_table

SAMPLE_ROWS = 2048
STRAY_ROWS = 512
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


def widen(rows: Floats, position: int, sibling: int | None) -> Floats:
    """Rows with a new column: missing, or for a new value of a field, 0 wherever the field was present."""
    return np.insert(rows, position, np.nan if sibling is None else rows[:, sibling] * 0, axis=1)


@dataclass
class Memory:
    """The clusters, the columns' units, the recent readings that fitted, and those that did not."""

    table: Table = field(default_factory=lambda: blank_table(0, 0))
    columns: Records = field(default_factory=lambda: np.zeros(0, COLUMN))
    progress: Records = field(default_factory=lambda: np.zeros(1, PROGRESS))

    def __post_init__(self) -> None:
        self.sample = Ring(SAMPLE_ROWS, self.progress, "sampled")
        self.strays = Ring(STRAY_ROWS, self.progress, "strayed")

    @property
    def count(self) -> int:
        return int(self.progress["count"][0])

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
            ring.write(widen(ring.read(), position, sibling))

    def to_state(self) -> dict[str, Any]:
        records = {**self.table._asdict(), "columns": self.columns, "progress": self.progress}
        state: dict[str, Any] = {name: pack_records(part) for name, part in records.items()}
        return state | {"sample": self.sample.read(), "strays": self.strays.read()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Memory":
        table = Table(unpack_records(state["clusters"], CLUSTER), unpack_records(state["norms"], NORM))
        memory = cls(
            table, unpack_records(state["columns"], COLUMN), unpack_records(state["progress"], PROGRESS)
        )
        memory.sample.write(state["sample"])
        memory.strays.write(state["strays"])
        return memory
