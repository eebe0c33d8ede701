"""`publish`: a file's readings to the input topic, as the messages that `label` would see."""

import argparse
import sys
from itertools import chain
from typing import cast

from stream_cluster.cli.lines import BadLines, add_file_argument
from stream_cluster.cli.progress import show_progress
from stream_cluster.cli.sending import add_sending_flags, open_sender
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    add_sending_flags(parser, "encoding")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_cluster.readings.encodings import make_decoder
    from stream_cluster.readings.files import read_file
    from stream_cluster.readings.reader import read_batch

    topic = settings.required("input_topic")
    bad_lines = BadLines(arguments.file)
    blocks = read_file(arguments.file, settings.encoding, arguments.date_order)
    first = next(blocks)  # A file that cannot be read should make no topic.
    decode = make_decoder(settings)
    sent = 0
    with open_sender(settings) as send, show_progress("Publishing") as advance:
        for numbers, values, problems in chain([first], blocks):
            read = read_batch(Batch.from_lines(numbers, values), decode, settings)
            sensors = chain.from_iterable(table.sensors for table in read.tables)
            # The key keeps a sensor's readings in order. The worker takes it for the sensor of any reading
            # that names none, so a message with several sensors gets no key.
            senders: dict[int, str | None] = {}
            for index, sensor in zip(read.origins, sensors, strict=True):
                senders[index] = sensor if senders.get(index, sensor) == sensor else None
            keys = [sensor.encode() if sensor else None for sensor in senders.values()]
            send([cast(bytes, values[index]) for index in senders], keys)
            bad_lines.report(problems, numbers, read.dead_letters)
            sent += len(senders)
            advance(len(read.origins))
    print(f"Published {sent:,} messages to {topic}.", file=sys.stderr)
    return bad_lines.finish()
