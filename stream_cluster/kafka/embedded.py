"""librdkafka's mock cluster, for the demo. It speaks Kafka's protocol but keeps none of its guarantees."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from stream_cluster.kafka.interface import CALL_TIMEOUT


@contextmanager
def embedded_broker(topics: Iterable[str]) -> Iterator[str]:
    """Run a broker on a loopback port and give its address. It cannot create topics later on request."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        for topic in topics:
            owner.list_topics(topic, timeout=CALL_TIMEOUT)  # Asking about a topic creates it.
        (broker,) = owner.list_topics(timeout=CALL_TIMEOUT).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        owner.close()
