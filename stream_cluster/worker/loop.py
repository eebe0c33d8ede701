"""The worker's life: join the group, lead or follow, and recover."""

import logging
import time
from contextlib import ExitStack, closing

from stream_cluster.kafka import connect
from stream_cluster.kafka.interface import Assignment, Membership, Retriable
from stream_cluster.models.compiling import compile_kernels
from stream_cluster.readings.decoding import Unavailable
from stream_cluster.readings.encodings import make_decoder
from stream_cluster.settings import Settings
from stream_cluster.worker.follower import Follower, Frozen
from stream_cluster.worker.layout import Topics
from stream_cluster.worker.leader import Leader
from stream_cluster.worker.monitor import Monitor
from stream_cluster.worker.session import LEADING_PARTITION, Session

log = logging.getLogger(__name__)

NAP = 0.1
MAX_BACKOFF = 5.0
CALM_SECONDS = 60.0
REMINDER_SECONDS = 15.0


class Worker:
    """There is one way to recover from a rebalance or a failure: drop the session and load a new one."""

    def __init__(self, settings: Settings) -> None:
        make_decoder(settings)  # A wrong setting should stop a worker now, not when it comes to lead.
        self.monitor = Monitor(settings)
        self._settings = settings
        self._topics = Topics.of(settings)
        self._client = connect(settings)
        self._stopping = False
        self._backoff = NAP

    def stop(self) -> None:
        """Make `run` commit and return. It takes no lock, so a signal handler may call it."""
        self._stopping = True

    def run(self) -> None:
        """Work until stopped. An outage is an error at the start, and is waited out after that."""
        self._topics.prepare(self._client)
        compile_kernels()  # Before joining, so that no partition waits for the compiler.
        with closing(self._client.join(self._settings.consumer_group, self._topics.input)) as membership:
            while not self._stopping:
                began = time.monotonic()
                try:
                    self._serve(membership)
                except (Retriable, Unavailable) as error:
                    self._back_off(error, time.monotonic() - began)
        log.info("Stopped")

    def _serve(self, membership: Membership) -> None:
        assignment = self._await_assignment(membership)
        if assignment is None:
            return
        if assignment.partitions:
            self._work(membership, assignment)
        else:
            self._stand_by(membership, assignment)

    def _await_assignment(self, membership: Membership) -> Assignment | None:
        reminder = time.monotonic() + REMINDER_SECONDS
        while not self._stopping:
            self.monitor.touch()
            if assignment := membership.poll():
                return assignment
            if time.monotonic() > reminder:
                log.warning("Still waiting for %s to admit this worker", self._settings.bootstrap_servers)
                reminder += REMINDER_SECONDS
        return None

    def _work(self, membership: Membership, assignment: Assignment) -> None:
        with ExitStack() as resources:
            resources.callback(self.monitor.clear)
            session = self._role(assignment)(
                self._settings, self._client, assignment, self.monitor, resources
            )
            while membership.poll() is assignment:
                self.monitor.touch()
                self.monitor.ready = session.ready
                if self._stopping:
                    session.commit()
                    return
                session.step()

    def _role(self, assignment: Assignment) -> type[Session]:
        if self._settings.frozen:
            return Frozen
        return Leader if LEADING_PARTITION in assignment.partitions else Follower

    def _stand_by(self, membership: Membership, assignment: Assignment) -> None:
        log.info("Standing by: the group %s has more workers than partitions", self._settings.consumer_group)
        self.monitor.ready = True  # It has no state to restore, and must not hold up a rolling restart.
        try:
            while not self._stopping and membership.poll() is assignment:
                self.monitor.touch()
                time.sleep(NAP)
        finally:
            self.monitor.clear()

    def _back_off(self, error: Retriable | Unavailable, seconds_served: float) -> None:
        log.warning("Going back to the last commit. %s", error)
        self.monitor.count_recovery()
        self._backoff = NAP if seconds_served > CALM_SECONDS else min(2 * self._backoff, MAX_BACKOFF)
        resume = time.monotonic() + self._backoff
        while not self._stopping and time.monotonic() < resume:
            self.monitor.touch()
            time.sleep(NAP)
