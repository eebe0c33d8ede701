"""Finding and making topics."""

import difflib
import time
from collections.abc import Mapping

from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import CALL_TIMEOUT, Client, Refused, Retriable


def require_topic(client: Client, name: str) -> int:
    """The topic's number of partitions. A missing topic is most often a typing slip, so it is an error."""
    topics = client.topics()
    if name in topics:
        return topics[name]
    similar = difflib.get_close_matches(name, topics, n=1, cutoff=0.8)
    advice = (
        f"Did you mean {similar[0]!r}?"
        if similar
        else "Check its name and your rights to it, or publish to it first."
    )
    raise UserError(f"The topic {name!r} does not exist. {advice}")


def require_compacted(client: Client, name: str) -> None:
    """Under any other policy, retention would delete what a quiet topic still has to keep."""
    try:
        policy = client.cleanup_policy(name)
    except Refused as error:
        raise Refused(
            f"Cannot check that the topic {name!r} is compacted: allow DescribeConfigs on it. {error}"
        ) from error
    if policy not in (None, "compact"):
        raise Refused(
            f"The topic {name!r} has cleanup.policy={policy}, so Kafka would delete the model from it. "
            f"Change that with: kafka-configs.sh --alter --topic {name} --add-config cleanup.policy=compact"
        )


def ensure_topic(
    client: Client, name: str, partitions: int = 1, config: Mapping[str, str] | None = None
) -> int:
    """Create the topic if it is missing, and return the number of partitions that it really has."""
    if existing := client.topics().get(name):
        if config and config.get("cleanup.policy") == "compact":
            require_compacted(client, name)
        return existing
    client.create_topic(name, partitions, config or {})
    deadline = time.monotonic() + CALL_TIMEOUT
    while not (created := client.topics().get(name)):
        if time.monotonic() > deadline:
            raise Retriable(f"The topic {name!r} was created, but the broker does not list it yet.")
        time.sleep(0.05)
    return created
