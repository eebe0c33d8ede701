"""`label`: the worker's engine on a file."""

import argparse
import logging
from itertools import chain

from stream_cluster.cli.lines import BadLines, add_file_argument, print_lines
from stream_cluster.cli.progress import show_progress
from stream_cluster.messages import Batch
from stream_cluster.settings import add_flags, load_settings

_log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    add_flags(parser, ["k"])


def run(arguments: argparse.Namespace) -> int:
    from stream_cluster.engine import Engine
    from stream_cluster.models.compiling import compile_kernels
    from stream_cluster.readings.files import read_file

    engine = Engine(load_settings(arguments))
    bad_lines = BadLines(arguments.file)
    blocks = read_file(arguments.file)
    first = next(blocks)  # A file that cannot be read should say so before the kernels compile.
    compile_kernels()
    with show_progress("Labelling", prints=True) as advance:
        for numbers, values, problems in chain([first], blocks):
            outcome = engine.process(Batch.from_lines(numbers, values))
            print_lines(outcome.labels)
            bad_lines.report(problems, numbers, outcome.dead_letters)
            advance(len(outcome.labels))
    if not any(model.clusters() for model in engine.models.values()):
        _log.warning("No clusters after %d readings: too few of them, or no field is a feature", engine.count)
    return bad_lines.finish()
