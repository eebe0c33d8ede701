"""A simulated pumping station, whose true regimes are known.

Pumps report in turn, and each stays in a regime for a while. `high load` drifts as the impellers wear,
`cavitation` appears part of the way in, and `flushing` leaves and later returns.
"""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_cluster.errors import UserError


class Regime(NamedTuple):
    name: str
    status: str
    """The word that the pump's controller reports. It knows nothing of load or cavitation."""
    means: tuple[float, ...]
    spreads: tuple[float, ...]
    drift: tuple[float, ...] = (0, 0, 0, 0, 0, 0)
    """How far the means have moved when wear is at its worst."""
    absent: tuple[float, float] = (0, 0)
    """When no pump enters this regime, in fractions of the story."""


class PumpReading(msgspec.Struct, gc=False):
    sensor: str
    time: str
    temp_c: float
    pressure_pa: float
    flow_lpm: float
    vibration_mm_s: float
    current_a: float
    speed_rpm: float
    status: str


class Simulated(NamedTuple):
    """Parallel lists. The truth stands beside the messages, so the worker never sees it."""

    keys: list[bytes]
    values: list[bytes]
    truth: list[str]


DECIMALS = (1, 0, 1, 2, 2, 0)
REGIMES = (
    Regime("idle", "standby", (26, 112_000, 4, 0.4, 1.2, 300), (1.2, 2_500, 1, 0.08, 0.15, 12)),
    Regime("normal", "running", (48, 310_000, 220, 2.1, 11.5, 1450), (1.5, 7_000, 7, 0.2, 0.4, 15)),
    Regime(
        "high load",
        "running",
        (66, 455_000, 340, 3.4, 19, 2100),
        (1.8, 9_000, 9, 0.25, 0.6, 20),
        drift=(11, -30_000, -25, 1.2, 2.5, 0),
    ),
    Regime(
        "cavitation",
        "running",
        (57, 215_000, 125, 7.6, 8.5, 1780),
        (2, 12_000, 11, 0.5, 0.6, 25),
        absent=(0, 0.35),
    ),
    Regime(
        "flushing",
        "cleaning",
        (33, 175_000, 300, 1.4, 7, 950),
        (1.3, 5_000, 9, 0.15, 0.3, 14),
        absent=(0.25, 0.7),
    ),
)
SWEEPS_PER_STAY = 8
SWEEPS_PER_BLOCK = 64
START = 1_767_225_600.0


class Plant:
    """An endless stream of readings. It depends on the arguments alone, not on how it is taken.

    `story` is the count of readings over which the regimes come and go, `rate` the readings in each second
    of event time, and `start` the epoch time of the first.
    """

    def __init__(
        self, *, pumps: int = 12, seed: int = 0, story: int = 60_000, rate: float = 1000, start: float = START
    ) -> None:
        if pumps < 1 or story < 1 or not rate > 0 or seed < 0:
            raise UserError("the pumps, story and rate must be above zero, and the seed cannot be negative")
        self._story, self._rate, self._start = story, rate, start
        self._random = np.random.default_rng(seed)
        self._names = [f"pump-{number}" for number in range(1, pumps + 1)]
        self._calibration = self._random.normal(0, 0.3, (pumps, len(DECIMALS)))
        self._regimes = self._draw_regimes(np.zeros(pumps))
        self._made = 0
        self._ready = Simulated([], [], [])

    def take(self, count: int) -> Simulated:
        """Return the next `count` readings as JSON messages."""
        while len(self._ready.values) < count:
            self._make_block()
        keys, values, truth = self._ready
        self._ready = Simulated(keys[count:], values[count:], truth[count:])
        return Simulated(keys[:count], values[:count], truth[:count])

    def _draw_regimes(self, progress: NDArray[np.float64]) -> NDArray[np.intp]:
        leaves, returns = np.array([regime.absent for regime in REGIMES]).T
        present = (progress[:, None] < leaves) | (progress[:, None] >= returns)
        return np.asarray((self._random.random(present.shape) * present).argmax(axis=1))

    def _advance_regimes(self, progress: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return each reading's regime: the last one that its pump changed to."""
        pumps = len(self._names)
        drawn = np.vstack([self._regimes, self._draw_regimes(progress).reshape(-1, pumps)])
        changes = self._random.random(drawn.shape) < 1 / SWEEPS_PER_STAY
        last_change = np.maximum.accumulate(changes * np.arange(len(drawn))[:, None])
        regimes = np.take_along_axis(drawn, last_change, axis=0)[1:]
        self._regimes = regimes[-1]
        return regimes.ravel()

    def _make_block(self) -> None:
        sweeps = max(1, min(SWEEPS_PER_BLOCK, 4096 // len(self._names)))
        numbers = self._made + np.arange(sweeps * len(self._names))
        self._made += len(numbers)
        progress = numbers / self._story
        regimes = self._advance_regimes(progress)

        means, spreads, drifts = np.array([(r.means, r.spreads, r.drift) for r in REGIMES]).swapaxes(0, 1)
        wear = (1 - np.cos(np.pi * progress[:, None])) / 2
        noise = self._random.normal(np.tile(self._calibration, (sweeps, 1)))
        measured = np.abs(means[regimes] + wear * drifts[regimes] + noise * spreads[regimes])
        columns = [column.round(places).tolist() for column, places in zip(measured.T, DECIMALS, strict=True)]

        instants = ((self._start + numbers / self._rate) * 1000).round().astype("datetime64[ms]")
        times = np.datetime_as_string(instants, timezone="UTC").tolist()
        chosen = [REGIMES[index] for index in regimes.tolist()]
        readings = map(PumpReading, self._names * sweeps, times, *columns, [r.status for r in chosen])
        self._ready.values.extend(map(msgspec.json.encode, readings))
        self._ready.keys.extend([name.encode() for name in self._names] * sweeps)
        self._ready.truth.extend(regime.name for regime in chosen)
