"""`simulate`: the simulated plant's readings, to the input topic or to standard output."""

import argparse
import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from stream_cluster.cli.lines import print_lines
from stream_cluster.cli.progress import show_progress
from stream_cluster.cli.sending import add_sending_flags, open_sender
from stream_cluster.errors import UserError
from stream_cluster.settings import Settings

_LIVE_RATE = 1000.0
_LARGEST_STEP = 10_000
_STEP_SECONDS = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no input topic, readings go to standard output as JSON Lines."
    parser.add_argument("--count", type=int, help="stop after this many readings (default: never)")
    parser.add_argument(
        "--rate",
        type=float,
        help=f"readings a second, timed from now (default: {_LIVE_RATE:.0f}; "
        "with --count, as fast as possible and with fixed times)",
    )
    parser.add_argument("--pumps", type=int, default=12, help="number of pumps (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: %(default)s)")
    parser.add_argument("--truth", type=Path, metavar="FILE", help="write each reading's true regime here")
    add_sending_flags(parser)


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_cluster.simulator import Plant

    count, rate = arguments.count, arguments.rate
    if count is not None and count < 1:
        raise UserError("--count must be 1 or more")
    if count is None and rate is None:
        rate = _LIVE_RATE
    options: dict[str, Any] = {} if count is None else {"story": count}
    if rate is not None:
        options |= {"rate": rate, "start": time.time()}
    plant = Plant(pumps=arguments.pumps, seed=arguments.seed, **options)
    step = _LARGEST_STEP if rate is None else math.ceil(min(rate * _STEP_SECONDS, _LARGEST_STEP))

    with ExitStack() as stack:
        try:
            truth = arguments.truth and stack.enter_context(arguments.truth.open("w"))
        except OSError as error:
            raise UserError(f"cannot write {arguments.truth}: {error.strerror}") from None
        send = stack.enter_context(open_sender(settings)) if settings.input_topic else None
        advance = stack.enter_context(
            show_progress("Simulating", total=count, prints=not settings.input_topic)
        )
        sent, started = 0, time.monotonic()
        while sent != count:
            if rate is not None:
                time.sleep(max(0, started + sent / rate - time.monotonic()))
            readings = plant.take(step if count is None else min(step, count - sent))
            if send:
                send(readings.values, readings.keys)
            else:
                print_lines(readings.values)
            if truth:
                print(*readings.truth, sep="\n", file=truth)
            sent += len(readings.values)
            advance(len(readings.values))
    return 0
