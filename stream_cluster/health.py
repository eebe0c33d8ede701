"""What /healthz and /readyz answer."""

import time
from typing import Protocol

# In an outage the loop waits for a few Kafka calls to time out, at 10 seconds each, and then turns again.
STALL_SECONDS = 120.0
START_SECONDS = 900.0  # Before its first turn, the worker may be compiling on a slow machine.


class Pulse(Protocol):
    beat: float
    ready: bool


class Health:
    """Make it before the worker runs. Each check gives what is wrong, or None."""

    def __init__(self, pulse: Pulse) -> None:
        self._pulse = pulse
        self._beat_at_start = pulse.beat

    def stalled(self) -> str | None:
        beat = self._pulse.beat
        silence = time.monotonic() - beat
        limit = START_SECONDS if beat == self._beat_at_start else STALL_SECONDS
        return f"the poll loop has not turned for {silence:.0f} seconds" if silence > limit else None

    def unready(self) -> str | None:
        return self.stalled() if self._pulse.ready else "the worker has not restored its state"
