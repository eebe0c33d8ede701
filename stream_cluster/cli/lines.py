"""What the commands that read and write lines have in common."""

import argparse
import sys
from collections.abc import Iterable

from stream_cluster.messages import DeadLetter
from stream_cluster.text import printable

_MOST_SHOWN = 100


def add_file_argument(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "file",
        nargs="?" if optional else None,
        metavar="FILE",
        help="JSON Lines, CSV or Influx lines, gzipped or not; - is standard input",
    )
    add_date_order(parser)


def add_date_order(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--date-order",
        choices=["day-first", "month-first"],
        help="how to read a CSV date such as 01/02/2027, if the file does not show it",
    )


def print_lines(lines: list[bytes]) -> None:
    if lines:
        sys.stdout.buffer.write(b"\n".join(lines) + b"\n")
        sys.stdout.buffer.flush()


class BadLines:
    """Reports the lines of a file that gave no reading."""

    def __init__(self, path: str) -> None:
        self._name = "standard input" if path == "-" else path
        self._count = 0

    def report(
        self, problems: list[tuple[int, str]], numbers: list[int], refused: Iterable[DeadLetter]
    ) -> None:
        for number, detail in sorted(
            problems + [(numbers[letter.index], letter.detail) for letter in refused]
        ):
            self._count += 1
            if self._count <= _MOST_SHOWN:
                print(printable(f"{self._name}, line {number}: {detail}"), file=sys.stderr)

    def finish(self) -> int:
        """Print the total, and return the command's exit status."""
        if not self._count:
            return 0
        lines = "1 bad line was" if self._count == 1 else f"{self._count:,} bad lines were"
        shown = f"; the first {_MOST_SHOWN} are shown" if self._count > _MOST_SHOWN else ""
        print(f"stream-cluster: {lines} left out{shown}", file=sys.stderr)
        return 1
