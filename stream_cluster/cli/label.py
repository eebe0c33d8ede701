"""`label`: the worker's engine on a file."""

import argparse
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from stream_cluster.cli.flags import add_flags
from stream_cluster.cli.lines import BadLines, add_file_argument, print_lines
from stream_cluster.cli.progress import show_progress
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.settings import FIELD_SETTINGS, Settings

if TYPE_CHECKING:
    from stream_cluster.engine import Engine
    from stream_cluster.engine.outcome import Outcome
    from stream_cluster.readings.spreadsheets import Lines

_log = logging.getLogger(__name__)

# A time field with an unfamiliar name is recognised only once its role is given.
_READINGS_TO_FIND_TIMES = 64
_NO_TIMES = (
    "--half-life is a duration, but the readings have no time that can be read. "
    "Add a field such as time or timestamp, or give a count of readings, such as --half-life 5000"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    parser.add_argument(
        "--events", type=Path, metavar="FILE", help="write the cluster events here, as JSON Lines"
    )
    parser.add_argument("--save-model", type=Path, metavar="FILE", help="write the learned model here")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--model", type=Path, metavar="FILE", help="label with this exported model, and learn nothing"
    )
    source.add_argument(
        "--final",
        action="store_true",
        help="learn the whole file first, then label it with the final clusters",
    )
    add_flags(parser, ["encoding", "k", "half_life", "infer", *FIELD_SETTINGS])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_cluster.cli.model_files import check_model_destination, read_model, write_model
    from stream_cluster.engine import Engine
    from stream_cluster.models.compiling import compile_kernels
    from stream_cluster.readings.roles import READINGS_TO_FIND_FIELDS

    settings = msgspec.structs.replace(settings, frozen=False)  # The worker's setting. Here --model decides.
    engine = read_model(arguments.model, settings) if arguments.model else Engine(settings)
    if arguments.save_model:
        check_model_destination(arguments.save_model)
    bad_lines = BadLines(arguments.file)
    blocks = open_blocks(arguments, settings)
    with ExitStack() as stack:
        events = arguments.events and stack.enter_context(_open_events(arguments.events, arguments.file))
        compile_kernels()
        advance = stack.enter_context(show_progress("Labelling", prints=True))
        # The second pass reads a copy, since a pipe cannot be read twice and a log may have grown.
        copy = stack.enter_context(tempfile.TemporaryFile("w+b")) if arguments.final else None
        if arguments.model:
            labelled = _label_frozen(engine, blocks, bad_lines)
        else:
            labelled = _learn(engine, settings, blocks, bad_lines, events)
        for lines, labels in labelled:
            if copy:
                packed = msgspec.msgpack.encode(Batch.from_lines(lines.numbers, lines.values))
                copy.write(len(packed).to_bytes(8) + packed)
            else:
                print_lines(labels)
            advance(len(labels))
        if arguments.save_model:
            write_model(arguments.save_model, engine)
        if copy:
            copy.seek(0)
            engine.partitions.forget()
            while size := int.from_bytes(copy.read(8)):
                batch = msgspec.msgpack.decode(copy.read(size), type=Batch)
                print_lines(engine.label(engine.read(batch), learn=False).labels)
    if engine.count < READINGS_TO_FIND_FIELDS:
        engine.roles.warn_of_unseen_fields()
    if not any(model.clusters() for model in engine.models.values()):
        _log.warning(
            "No clusters after %d readings: no field is a feature, or there are under 16 whole readings",
            engine.count,
        )
    return bad_lines.finish()


def open_blocks(arguments: argparse.Namespace, settings: Settings) -> Iterator["Lines"]:
    """Start to read, so that a file that cannot be read says so before the kernels compile."""
    from stream_cluster.readings.files import read_file

    blocks = read_file(arguments.file, settings.encoding, arguments.date_order)
    return chain([next(blocks)], blocks)


def learn_blocks(
    process: Callable[[Batch], "Outcome"], settings: Settings, blocks: Iterable["Lines"], bad_lines: BadLines
) -> Iterator[tuple["Lines", "Outcome"]]:
    """Yield each block with what `process` made of it, and report its bad lines."""
    lacks_times, count = isinstance(settings.half_life, timedelta), 0
    for lines in blocks:
        outcome = process(Batch.from_lines(lines.numbers, lines.values))
        lacks_times &= not outcome.timed
        count += len(outcome.labels)
        if lacks_times and count >= _READINGS_TO_FIND_TIMES:
            raise UserError(_NO_TIMES)
        yield lines, outcome
        bad_lines.report(lines.problems, lines.numbers, outcome.dead_letters)
    if lacks_times and count:
        raise UserError(_NO_TIMES)


def _label_frozen(
    engine: "Engine", blocks: Iterable["Lines"], bad_lines: BadLines
) -> Iterator[tuple["Lines", list[bytes]]]:
    for lines in blocks:
        outcome = engine.label(engine.read(Batch.from_lines(lines.numbers, lines.values)), learn=False)
        yield lines, outcome.labels
        bad_lines.report(lines.problems, lines.numbers, outcome.dead_letters)


def _learn(
    engine: "Engine",
    settings: Settings,
    blocks: Iterable["Lines"],
    bad_lines: BadLines,
    events: BinaryIO | None,
) -> Iterator[tuple["Lines", list[bytes]]]:
    """Yield each block with its labels, and report its events."""
    for lines, outcome in learn_blocks(engine.process, settings, blocks, bad_lines):
        yield lines, outcome.labels
        for event in outcome.events:
            _log.info("%s", event.log_line())
            if events:
                events.write(event.encode() + b"\n")


def _open_events(path: Path, source: str) -> BinaryIO:
    try:
        if path.exists() and os.path.samestat(path.stat(), os.fstat(0) if source == "-" else os.stat(source)):
            raise UserError(f"--events would overwrite the readings in {path}")
        return path.open("wb", buffering=0)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
