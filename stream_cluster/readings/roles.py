"""Which fields are features. Part of the saved state.

A new field is on trial, and no feature, until enough of its values have been seen. Verdicts fall only when
the count of readings is a multiple of `VERDICT_INTERVAL`, so batch boundaries cannot move them.
"""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_cluster.readings.judging import Role, judge
from stream_cluster.readings.table import Table
from stream_cluster.readings.values import (
    MAX_WORD_LENGTH,
    Column,
    Floats,
    Value,
    as_list,
    is_missing,
    to_categories,
    to_numbers,
)

VERDICT_INTERVAL = 32
VALUES_FOR_VERDICT = 16
MAX_KNOWN_FIELDS = 1024

Features = dict[str, Floats | list[str | None]]
_log = logging.getLogger(__name__)


class Roles:
    def __init__(self) -> None:
        self.count = 0
        self.decided: dict[str, Role] = {}
        self._trials: dict[str, list[tuple[Value, str | None]]] = {}

    def observe(self, table: Table) -> Iterator[Table]:
        """Yield the table in parts, with the roles that hold for each part in force until the next."""
        while len(table):
            rows = len(table)
            if self._verdict_may_fall(table):
                rows = min(rows, VERDICT_INTERVAL - self.count % VERDICT_INTERVAL)
            part, table = (table if rows == len(table) else table[:rows]), table[rows:]
            part.fill_sensors(map(as_list, self._columns_of("sensor", part)))
            part.fill_times(self._columns_of("time", part))
            self._sample(part)
            self.count += rows
            yield part
            if self.count % VERDICT_INTERVAL == 0:
                self._pass_verdicts()

    def features(self, table: Table) -> Features:
        """Return every feature's column, whether or not this table has the field."""
        features: Features = {}
        for name, role in self.decided.items():
            column = table.columns.get(name)
            if role.kind == "numeric":
                features[name] = (
                    np.full(len(table), np.nan) if column is None else to_numbers(column, role.unit)
                )
            elif role.kind == "nominal":
                features[name] = [None] * len(table) if column is None else to_categories(column)
        return features

    def to_state(self) -> dict[str, Any]:
        return {"count": self.count, "decided": self.decided, "trials": self._trials}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Roles":
        roles = cls()
        roles.count = state["count"]
        roles.decided = {name: Role(*role) for name, role in state["decided"].items()}
        roles._trials = {name: list(map(tuple, sample)) for name, sample in state["trials"].items()}
        return roles

    def _columns_of(self, kind: str, table: Table) -> Iterator[Column]:
        for name, role in self.decided.items():
            if role.kind == kind and name in table.columns:
                yield table.columns[name]

    def _has_room(self) -> bool:
        return len(self.decided) + len(self._trials) < MAX_KNOWN_FIELDS

    def _undecided(self, table: Table) -> Iterator[tuple[str, list[Value]]]:
        for name, column in table.columns.items():
            if name not in self.decided and (name in self._trials or self._has_room()):
                yield name, as_list(column)

    def _verdict_may_fall(self, table: Table) -> bool:
        return any(len(sample) >= VALUES_FOR_VERDICT for sample in self._trials.values()) or any(
            not all(map(is_missing, set(values))) for _, values in self._undecided(table)
        )

    def _sample(self, table: Table) -> None:
        cells = [
            (row, name, value[:MAX_WORD_LENGTH] if isinstance(value, str) else value)
            for name, values in self._undecided(table)
            for row, value in enumerate(values)
            if not is_missing(value)
        ]
        # In the order of the readings, so that the same fields get the last places in any batch.
        for row, name, value in sorted(cells):
            if name in self._trials or self._has_room():
                self._trials.setdefault(name, []).append((value, table.sensors[row]))

    def _pass_verdicts(self) -> None:
        ready = [name for name, sample in self._trials.items() if len(sample) >= VALUES_FOR_VERDICT]
        for name in sorted(ready):
            values, sensors = zip(*self._trials.pop(name), strict=True)
            role = self.decided[name] = judge(name, list(values), sensors)
            _log.info("Field %r: %s (%s)", name, role.kind, role.reason)
