"""What the models need to know of where readings come from: how many sensors, and in how long turns."""

import msgspec
import numpy as np

from stream_cluster.arrays import Ints

MAX_COUNTED_SENSORS = 100_000
LONGEST_TURN_GAP = 1 << 18
_GAPS_REMEMBERED = 4
_LEAST_REMEMBERED = 1024


class Sensors:
    def __init__(self, names: list[str | None]) -> None:
        self._seen = dict.fromkeys([None, *names])  # An ordered set. None is not counted.

    def names(self) -> list[str | None]:
        return list(self._seen)

    def count(self, sensors: list[str | None]) -> Ints:
        """Return how many distinct sensors have been seen, at each reading."""
        seen = self._seen
        counts = np.full(len(sensors), len(seen) - 1, np.int64)
        if len(seen) <= MAX_COUNTED_SENSORS and not seen.keys() >= set(sensors):
            for row, sensor in enumerate(sensors):
                if len(seen) <= MAX_COUNTED_SENSORS:
                    seen[sensor] = None
                counts[row] = len(seen) - 1
        return np.maximum(counts, 1)


class Turns(msgspec.Struct):
    """The longest recent gap between two turns of one partition, in readings learned.

    It changes only where one partition's readings follow another's, so batch boundaries cannot move it.
    """

    current: int | None = None
    ended: dict[int, int] = {}
    """For each partition, the count at which its last turn ended."""
    longest: int = 0
    longest_before: int = 0
    """The longest of the window before this one."""
    window_start: int = 0

    def begin(self, partition: int, learned: int) -> int:
        """Note that the next readings are from `partition`, and return the gap to expect."""
        if partition != self.current:
            if self.current is not None:
                self.ended[self.current] = learned
            self.current = partition
            if learned - self.window_start > _GAPS_REMEMBERED * self._gap + _LEAST_REMEMBERED:
                self.longest, self.longest_before, self.window_start = 0, self.longest, learned
            gap = learned - self.ended.get(partition, learned)
            self.longest = max(self.longest, min(gap, LONGEST_TURN_GAP))
        return self._gap

    @property
    def _gap(self) -> int:
        return max(self.longest, self.longest_before)
