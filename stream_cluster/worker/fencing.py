"""Takes partitions over from their last owners."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from stream_cluster.kafka.interface import Client, Producer

FENCES_AT_ONCE = 16


def transactional_id(group: str, partition: int) -> str:
    """A worker writes under the id of its lowest partition, so no two live workers share one."""
    return f"{group}.{partition}"


def take_over(
    client: Client, group: str, partitions: frozenset[int], batch_bytes: int, resources: ExitStack
) -> Producer:
    """Return the worker's producer, once the open transactions under all its partitions' ids have ended.

    Left open, they would hold up subscribers until they time out.
    """
    own, *others = (transactional_id(group, partition) for partition in sorted(partitions))
    with ThreadPoolExecutor(FENCES_AT_ONCE) as pool:
        fences = pool.map(lambda name: client.producer(name).close(), others)
        producer = resources.enter_context(closing(client.producer(own, batch_bytes)))
        list(fences)
    return producer
