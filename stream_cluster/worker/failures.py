"""Notices when nearly all messages fail, and says so now and then."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from stream_cluster.messages import DeadLetter

log = logging.getLogger(__name__)

RECENT_MESSAGES = 100
LEAST_MESSAGES = 10
NEARLY_ALL = 0.9
REMINDER_SECONDS = 60.0


class FailureWatch:
    def __init__(self) -> None:
        self._messages = 0.0  # These two fade as new messages come.
        self._failed = 0.0
        self._logged_at: float | None = None

    @property
    def share(self) -> float:
        return self._failed / self._messages if self._messages else 0.0

    def observe(self, messages: int, letters: Sequence[DeadLetter]) -> None:
        """Take in the messages of one commit, apart from the skipped ones."""
        fade = (1 - 1 / RECENT_MESSAGES) ** messages
        self._messages = self._messages * fade + messages
        self._failed = self._failed * fade + len(letters)
        now = time.monotonic()
        failing = letters and self._messages >= LEAST_MESSAGES and self.share >= NEARLY_ALL
        if failing and (self._logged_at is None or now - self._logged_at >= REMINDER_SECONDS):
            self._logged_at = now
            ((reason, _),) = Counter(letter.reason for letter in letters).most_common(1)
            log.error(
                "Nearly all messages fail: %.0f%% of recent ones went to the dead-letter topic, "
                "mostly as %s (%s)",
                100 * self.share,
                reason,
                next(letter.detail for letter in letters if letter.reason == reason),
            )
