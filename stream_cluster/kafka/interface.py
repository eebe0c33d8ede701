"""What the rest of the program may ask of Kafka.

Every call returns or raises within a bounded time. A failure is a `Retriable` or a `Refused`, never an error
of the client library.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from stream_cluster.errors import UserError
from stream_cluster.messages import Batch, Headers

CALL_TIMEOUT = 10.0
CLOSE_TIMEOUT = 3.0
JOIN_WAIT = 1.0
SESSION_TIMEOUT_MS = 6_000  # The least that a default broker accepts.
HEARTBEAT_MS = 1_000
NEW_PARTITIONS_MS = 5_000  # How often a member looks for them. Left alone, it is every five minutes.
RETRY_BACKOFF_MS = 10  # A transaction often begins before the broker has finished with the last.
TRANSACTION_TIMEOUT_MS = 30_000
MAX_MESSAGE_BYTES = 32 << 20
DEFAULT_TOPIC_LIMIT = 1_048_588  # A broker's default for max.message.bytes.
BATCH_BYTES = 1_000_000


class Retriable(UserError):
    """An outage, a rebalance or a fenced producer. An open transaction may or may not have committed."""


class Refused(UserError):
    """Kafka will not do this, however often it is asked."""


class Committed(NamedTuple):
    """The next offset that a group will read, and the note stored with it."""

    offset: int
    note: str


@dataclass(frozen=True, eq=False)
class Assignment:
    """A member's partitions in one generation of its group. Each rebalance makes a new object."""

    partitions: frozenset[int]
    group_metadata: object


class Membership(Protocol):
    """A place in a consumer group. It reads nothing, so a rebalance never moves a `Reader`."""

    def poll(self) -> Assignment | None:
        """The current assignment. Without one, wait about `JOIN_WAIT` for it; then call again at once."""

    def close(self) -> None:
        """Leave the group."""


class Reader(Protocol):
    """Reads the committed messages of one topic from given offsets."""

    def bounds(self, partition: int) -> tuple[int, int]:
        """The first offset, and the one after the last that can be read."""

    def committed(self, partitions: Iterable[int]) -> dict[int, Committed]:
        """The group's offsets, for the partitions that have one."""

    def start(self, offsets: Mapping[int, int]) -> None:
        """Read these partitions from these offsets. Call it once."""

    def poll(self, timeout: float) -> list[Batch]:
        """What arrives in `timeout` seconds or less, as at most one batch for each partition."""

    def position(self, partition: int) -> int:
        """The next offset to read. It moves past transaction markers and aborted messages too."""

    def lag(self, partition: int) -> int | None:
        """The offsets still to read at the last fetch, or None before the first."""

    def close(self) -> None: ...


class Producer(Protocol):
    """An idempotent sender. `begin` and `commit` need a transactional id."""

    def send(
        self,
        topic: str,
        values: Sequence[bytes],
        keys: Sequence[bytes | None] | None = None,
        headers: Sequence[Headers | None] | None = None,
        partition: int | None = None,
    ) -> None:
        """Queue messages given as columns. With no partition, keys are placed by murmur2, as Java does."""

    def flush(self) -> None:
        """Wait until the broker has everything sent, and raise if any message failed."""

    def begin(self) -> None: ...

    def commit(self, topic: str, offsets: Mapping[int, Committed], assignment: Assignment) -> None:
        """Commit what was sent together with the group's offsets, unless the assignment is out of date."""

    def commit_messages(self) -> None:
        """Commit what was sent, with no offsets."""

    def close(self) -> None:
        """Abort an open transaction, and drop whatever was not flushed."""


class Client(Protocol):
    """One cluster. It holds no connection itself: close each part that it opens."""

    def topics(self) -> dict[str, int]:
        """The number of partitions of every topic."""

    def create_topic(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        """Create a topic with the broker's default replication, unless it exists."""

    def size_limits(self, topics: Sequence[str]) -> dict[str, int]:
        """Each topic's max.message.bytes, except where the broker will not tell."""

    def cleanup_policy(self, topic: str) -> str | None:
        """The topic's cleanup.policy. Only the embedded broker has none."""

    def members(self, group: str) -> int:
        """How many members the group has now."""

    def join(self, group: str, topic: str) -> Membership: ...

    def reader(self, topic: str, group: str | None = None) -> Reader: ...

    def producer(self, transactional_id: str | None = None, batch_bytes: int = BATCH_BYTES) -> Producer:
        """A new producer. It fences any other with its id, and settles that one's open transaction.

        A topic's size limit applies to each batch of messages, so `batch_bytes` must be within it.
        """
