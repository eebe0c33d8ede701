"""`label`: the worker's engine on a file."""

import argparse
import logging
import os
from contextlib import ExitStack
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from stream_cluster.cli.lines import BadLines, add_file_argument, print_lines
from stream_cluster.cli.progress import show_progress
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.settings import add_flags, load_settings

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
    add_flags(parser, ["k", "half_life", "infer"])


def run(arguments: argparse.Namespace) -> int:
    from stream_cluster.engine import Engine
    from stream_cluster.models.compiling import compile_kernels
    from stream_cluster.readings.files import read_file

    settings = load_settings(arguments)
    engine = Engine(settings)
    lacks_times = isinstance(settings.half_life, timedelta)
    bad_lines = BadLines(arguments.file)
    blocks = read_file(arguments.file)
    first = next(blocks)  # A file that cannot be read should say so before the kernels compile.
    with ExitStack() as stack:
        events = arguments.events and stack.enter_context(_open_events(arguments.events, arguments.file))
        compile_kernels()
        advance = stack.enter_context(show_progress("Labelling", prints=True))
        for numbers, values, problems in chain([first], blocks):
            outcome = engine.process(Batch.from_lines(numbers, values))
            lacks_times &= not outcome.timed
            if lacks_times and engine.count >= _READINGS_TO_FIND_TIMES:
                raise UserError(_NO_TIMES)
            print_lines(outcome.labels)
            for event in outcome.events:
                _log.info("%s", event.log_line())
                if events:
                    events.write(event.encode() + b"\n")
            bad_lines.report(problems, numbers, outcome.dead_letters)
            advance(len(outcome.labels))
    if lacks_times and engine.count:
        raise UserError(_NO_TIMES)
    if not any(model.clusters() for model in engine.models.values()):
        _log.warning("No clusters after %d readings: too few of them, or no field is a feature", engine.count)
    return bad_lines.finish()


def _open_events(path: Path, source: str) -> BinaryIO:
    try:
        if path.exists() and os.path.samestat(path.stat(), os.fstat(0) if source == "-" else os.stat(source)):
            raise UserError(f"--events would overwrite the readings in {path}")
        return path.open("wb", buffering=0)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
