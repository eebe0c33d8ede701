"""Kafka behind one narrow interface, with an adapter for each client library."""

from stream_cluster.kafka.interface import Client


def connect(bootstrap_servers: str, library: str = "confluent-kafka") -> Client:
    """A client on the named library. Only that library is imported."""
    if library == "kafka-python":
        from stream_cluster.kafka.kafka_python import KafkaPythonClient

        return KafkaPythonClient(bootstrap_servers)
    from stream_cluster.kafka.confluent import ConfluentClient

    return ConfluentClient(bootstrap_servers)
