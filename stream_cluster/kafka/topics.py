"""Finding and making topics."""

import difflib
import time
from collections.abc import Mapping

from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import CALL_TIMEOUT, Client, Retriable


def require_topic(client: Client, name: str) -> int:
    """The topic's number of partitions. A missing topic is most often a typing slip, so it is an error."""
    topics = client.topics()
    if name in topics:
        return topics[name]
    similar = difflib.get_close_matches(name, topics, n=1, cutoff=0.8)
    advice = f"Did you mean {similar[0]!r}?" if similar else "Check its name, or publish to it first."
    raise UserError(f"The topic {name!r} does not exist. {advice}")


def ensure_topic(
    client: Client, name: str, partitions: int = 1, config: Mapping[str, str] | None = None
) -> int:
    """Create the topic if it is missing, and return the number of partitions that it really has."""
    if existing := client.topics().get(name):
        return existing
    client.create_topic(name, partitions, config or {})
    deadline = time.monotonic() + CALL_TIMEOUT
    while not (created := client.topics().get(name)):
        if time.monotonic() > deadline:
            raise Retriable(f"The topic {name!r} was created, but the broker does not list it yet.")
        time.sleep(0.05)
    return created
