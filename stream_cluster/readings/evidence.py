"""What has been seen of one field: a sample of its values, and how it moves for a panel of sensors."""

import math
from collections.abc import Sequence
from itertools import compress

import msgspec
import numpy as np

from stream_cluster.readings.validity import Span, is_error_code
from stream_cluster.readings.values import MAX_WORD_LENGTH, Column, Value, is_missing, to_number, to_word

SAMPLE_SIZE = 256
PANEL_SIZE = 32
_STEPS_PER_REVIEW = 256
_KEPT_STEPS = 64


class Movement(msgspec.Struct):
    """Changes from one value to the same sensor's next, over the field's whole life."""

    latest: dict[str, tuple[float | str, float]] = {}
    """For each sensor of the panel, its last value and its last rise."""
    steady: int = 0
    rises: int = 0
    falls: int = 0
    """Any change of a word is a fall."""
    resets: int = 0
    """Falls to less than half."""
    unseen_falls: int = 0
    """Falls over readings that were not watched, which may hide a reset."""
    unwatched: list[str] = []
    """Sensors that may have sent readings since their last value here."""
    steps: list[tuple[float, float]] = []
    """The latest rises, each after the same sensor's rise before it."""

    @property
    def two_way(self) -> bool:
        """Whether it has gone down too often for a counter or a constant. That is never in doubt again."""
        return self.falls + self.resets >= 8 + self.rises // 4

    def add(self, sensor: str, value: float | str) -> None:
        before, rise = self.latest.get(sensor, (None, 0.0))
        if after_gap := sensor in self.unwatched:
            self.unwatched.remove(sensor)
        if before is None:
            pass
        elif value == before:
            self.steady += 1
        elif isinstance(value, str) or isinstance(before, str):
            self.falls += 1
        elif value > before:
            self.rises += 1
            self.steps.append((rise or value - before, value - before))
            del self.steps[:-_KEPT_STEPS]
            rise = value - before
        elif 0 <= value < before / 2:
            self.resets += 1
        elif after_gap:
            self.unseen_falls += 1
        else:
            self.falls += 1
        self.latest[sensor] = value, rise


class Evidence(msgspec.Struct):
    born: int
    """The count of readings when the field was first seen."""
    due: int | None
    """The count of readings at its next review. None if its role is final."""
    sample: list[Value] = []
    """The first values after each review, oldest first."""
    has_sensor: bool = False
    movement: Movement = msgspec.field(default_factory=Movement)
    words: list[str] = []
    """The distinct values of a nominal field, up to just past the limit."""
    usual: Span | None = None
    learned_as: str | None = None
    """The kind that the models know it by."""
    values_wanted: int = SAMPLE_SIZE
    steps_wanted: int = _STEPS_PER_REVIEW

    def reopen(self, due: int) -> None:
        self.due, self.values_wanted = due, SAMPLE_SIZE
        if not self.steps_wanted:
            self.movement.unwatched = list(self.movement.latest)
        self.steps_wanted = 0 if self.movement.two_way else _STEPS_PER_REVIEW

    def close(self) -> None:
        self.due, self.values_wanted, self.steps_wanted = None, 0, 0
        self.movement = Movement()

    def take(self, column: Column, sensors: list[str | None]) -> None:
        rows = present_rows(column)
        if first := rows[: self.values_wanted]:
            self.values_wanted -= len(first)
            self.has_sensor = self.has_sensor or any(sensors[row] for row in first)
            if isinstance(column, list):
                values = (column[row] for row in first)
                self.sample += [each[:MAX_WORD_LENGTH] if type(each) is str else each for each in values]
            else:
                self.sample += (column[: len(first)] if type(first) is range else column[first]).tolist()
            del self.sample[:-SAMPLE_SIZE]
        if self.steps_wanted:
            self._follow(column, sensors, rows)

    def _follow(self, column: Column, sensors: list[str | None], rows: Sequence[int]) -> None:
        panel = self.movement.latest
        if len(panel) >= PANEL_SIZE:
            known = {*panel, None}
            rows = list(compress(rows, map(known.__contains__, map(sensors.__getitem__, rows))))
        for row in rows:
            sensor = sensors[row] or ""
            if sensor not in panel and len(panel) >= PANEL_SIZE:
                continue
            number = to_number(column[row])
            if not is_error_code(number):
                self.movement.add(sensor, str(to_word(column[row])).lower() if math.isnan(number) else number)
                self.steps_wanted -= 1
                if not self.steps_wanted:
                    return


def present_rows(column: Column) -> Sequence[int]:
    if not isinstance(column, list):
        absent = np.isnan(column)
        return np.flatnonzero(~absent).tolist() if absent.any() else range(len(column))
    missing = set(filter(is_missing, set(column)))
    return (
        [row for row, value in enumerate(column) if value not in missing] if missing else range(len(column))
    )
