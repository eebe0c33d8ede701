"""Kafka behind one narrow interface, with an adapter for each client library."""

from stream_cluster.kafka.interface import Client
from stream_cluster.settings import Settings


def connect(settings: Settings) -> Client:
    """A client on the named library. Only that library is imported."""
    if settings.client == "kafka-python":
        from stream_cluster.kafka.kafka_python import KafkaPythonClient

        return KafkaPythonClient(settings)
    from stream_cluster.kafka.confluent import ConfluentClient

    return ConfluentClient(settings)
