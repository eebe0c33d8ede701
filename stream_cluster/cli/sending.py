"""Sending readings to the input topic, for `publish` and `simulate`."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from stream_cluster.cli.flags import add_flags
from stream_cluster.kafka import connect
from stream_cluster.kafka.topics import ensure_topic
from stream_cluster.settings import CONNECTION_SETTINGS, Settings

Send = Callable[[Sequence[bytes], Sequence[bytes | None]], None]


def add_sending_flags(parser: argparse.ArgumentParser, *more: str) -> None:
    add_flags(parser, [*CONNECTION_SETTINGS, "input_topic", *more])


@contextmanager
def open_sender(settings: Settings) -> Iterator[Send]:
    """Yield a function of values and keys, which returns once the broker has them all."""
    topic = settings.required("input_topic")
    client = connect(settings)
    ensure_topic(client, topic)
    with closing(client.producer()) as producer:

        def send(values: Sequence[bytes], keys: Sequence[bytes | None]) -> None:
            producer.send(topic, values, keys)
            producer.flush()

        yield send
