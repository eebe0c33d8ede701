"""`inspect`: the role that the worker would give each field of a file or topic, and why."""

import argparse
import json
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from stream_cluster.cli.flags import add_flags
from stream_cluster.cli.lines import BadLines, add_date_order
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.settings import CONNECTION_SETTINGS, FIELD_SETTINGS, Settings
from stream_cluster.text import printable

if TYPE_CHECKING:
    from stream_cluster.readings.judging import Role

_log = logging.getLogger(__name__)
_FEATURES = ("numeric", "nominal")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", help="as for label; without it, --input-topic is read"
    )
    add_date_order(parser)
    parser.add_argument("--json", action="store_true", help="print the features and the other fields as JSON")
    parser.add_argument(
        "--count", type=int, default=100_000, metavar="N", help="read the first N messages (default: 100000)"
    )
    add_flags(
        parser,
        [*CONNECTION_SETTINGS, "input_topic", "encoding", "schema_registry_url", *FIELD_SETTINGS],
    )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_cluster.readings.survey import Survey

    if arguments.count < 1:
        raise UserError("--count must be at least 1")
    if not arguments.file and not settings.input_topic:
        raise UserError("give a FILE, or --input-topic")
    survey, bad_lines = Survey(settings), BadLines(arguments.file or "")
    refused: Counter[str] = Counter()
    details: dict[str, str] = {}
    remaining = arguments.count
    for whole, problems in _from_file(arguments, settings) if arguments.file else _from_topic(settings):
        batch = _head(whole, remaining)
        letters = survey.add(batch)
        if arguments.file:
            bad_lines.report(problems, batch.offsets, letters)
        else:
            refused.update(letter.reason for letter in letters)
            details.update((letter.reason, letter.detail) for letter in letters)
        remaining -= len(batch.values)
        if not remaining:
            break
    for reason, count in refused.items():
        _log.warning("%d messages would be dead letters (%s): %s", count, reason, printable(details[reason]))
    if not survey.readings:
        raise UserError("there is no reading to inspect")
    roles = survey.conclude()
    if arguments.json:
        features = {name: role.kind for name, role in roles.items() if role.kind in _FEATURES}
        ignored = {name: role.reason for name, role in roles.items() if name not in features}
        print(json.dumps({"features": features, "ignored": ignored}, indent=2))
    else:
        _print_report(roles, survey.invalid, survey.readings, settings)
    return bad_lines.finish()


def _from_file(
    arguments: argparse.Namespace, settings: Settings
) -> Iterator[tuple[Batch, list[tuple[int, str]]]]:
    from stream_cluster.readings.files import read_file

    for numbers, values, problems in read_file(arguments.file, settings.encoding, arguments.date_order):
        yield Batch.from_lines(numbers, values), problems


def _from_topic(settings: Settings) -> Iterator[tuple[Batch, list[tuple[int, str]]]]:
    """From the oldest message to the newest. It joins no group and writes nothing."""
    from stream_cluster.kafka import connect
    from stream_cluster.kafka.interface import CALL_TIMEOUT
    from stream_cluster.kafka.topics import require_topic

    topic = settings.required("input_topic")
    client = connect(settings)
    partitions = range(require_topic(client, topic))
    with closing(client.reader(topic)) as reader:
        bounds = {partition: reader.bounds(partition) for partition in partitions}
        reader.start({partition: first for partition, (first, _) in bounds.items()})
        deadline = time.monotonic() + CALL_TIMEOUT
        while any(first < end and reader.position(p) < end for p, (first, end) in bounds.items()):
            if time.monotonic() > deadline:
                raise UserError(f"could not read the topic {topic!r} in time")
            for batch in reader.poll(0.1):
                yield batch, []
                deadline = time.monotonic() + CALL_TIMEOUT


def _head(batch: Batch, count: int) -> Batch:
    columns = batch.offsets[:count], batch.values[:count], batch.keys[:count], batch.headers[:count]
    return Batch(batch.topic, batch.partition, *columns, batch.timestamps[:count])


def _print_report(roles: dict[str, "Role"], invalid: Counter[str], readings: int, settings: Settings) -> None:
    width = min(48, max(len(printable(name)) for name in ["field", *roles]))
    print(f"{'field':{width}}  {'role':7}  why, after {readings:,} reading{'s' * (readings != 1)}")
    order = [*_FEATURES, "sensor", "time", "ignored"]
    for name, role in sorted(roles.items(), key=lambda item: order.index(item[1].kind)):
        note = f"; {invalid[name]:,} invalid" if invalid[name] else ""
        print(f"{printable(name):{width}}  {role.kind:7}  {printable(role.reason)}{note}")
    print("\n# To fix these roles, paste this into the --config file. Move or edit a line to change one.")
    print("exclude = [")
    for name, role in roles.items():
        if role.kind == "ignored":
            print(f"    {_quoted(name)},")
    print("]\n\n[kind]")
    for name, role in roles.items():
        if role.kind != "ignored":
            print(f'{_quoted(name)} = "{role.kind}"')
    for name in settings.named_fields() - roles.keys():
        _log.warning("The settings name the field %r, which no reading has", name)


def _quoted(name: str) -> str:
    """A TOML string that is safe for a terminal."""
    escaped = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08X}" for each in name)
    return f'"{"".join(escaped)}"'
