"""`stream-cluster tail`: follow the label or event records, as a `read_committed` subscriber."""

import argparse
import re
import sys
from contextlib import closing

from stream_cluster.cli.flags import add_flags
from stream_cluster.errors import UserError
from stream_cluster.settings import CONNECTION_SETTINGS, Settings

# JSON lets DEL and the C1 controls through unescaped, and a topic may hold anything.
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from-beginning", action="store_true", help="start at the oldest record, not at the end"
    )
    parser.add_argument("--events", action="store_true", help="follow the cluster events, not the labels")
    parser.add_argument("--count", type=int, metavar="N", help="stop after N records")
    add_flags(parser, [*CONNECTION_SETTINGS, "output_topic"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_cluster.kafka import connect
    from stream_cluster.kafka.topics import require_topic
    from stream_cluster.worker.layout import events_topic

    topic = settings.required("output_topic")
    if arguments.events:
        topic = events_topic(topic)
    remaining = sys.maxsize if arguments.count is None else arguments.count
    if remaining < 1:
        raise UserError("--count must be at least 1")
    client = connect(settings)
    partitions = range(require_topic(client, topic))
    with closing(client.reader(topic)) as reader:
        reader.start({p: reader.bounds(p)[0 if arguments.from_beginning else 1] for p in partitions})
        while remaining:
            values = [value for batch in reader.poll(0.1) for value in batch.values if value][:remaining]
            sys.stdout.buffer.writelines(map(_line, values))
            sys.stdout.buffer.flush()
            remaining -= len(values)
    return 0


def _line(value: bytes) -> bytes:
    text = value.decode(errors="backslashreplace")
    return CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode() + b"\n"
