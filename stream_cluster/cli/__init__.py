"""The `stream-cluster` command.

Each command is a module of this package with `configure(parser)` and `run(arguments, settings) -> status`.
Only the chosen one is imported, and it leaves its heavy imports to `run`, so that `--help` is quick.
"""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from stream_cluster.cli.flags import load_settings
from stream_cluster.errors import UserError
from stream_cluster.logs import configure_logs
from stream_cluster.text import printable

log = logging.getLogger(__name__)

# A batch makes thousands of short-lived objects and no cycles. By default they would be searched many times.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

COMMANDS = {
    "demo": "Watch a simulated plant being clustered live. Needs no broker.",
    "run": "Label the readings of one topic and publish them to another.",
    "label": "Label the readings in a JSON Lines or CSV file.",
    "inspect": "Show which fields of a file or topic become features, and why.",
    "publish": "Send the readings in a JSON Lines or CSV file to a topic.",
    "simulate": "Make the readings of a simulated plant.",
    "tail": "Follow the labels on a topic, or its cluster events.",
    "clusters": "Describe the live clusters in real units.",
    "report": "Draw the clusters of a file or of the live model, as one HTML page.",
    "model": "Export, import or reset a group's model.",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    log_format = "text"
    try:
        arguments = make_parser(chosen=words[0] if words else None).parse_args(words)
        settings = load_settings(arguments)
        configure_logs(log_format := settings.log_format)
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        status: int = arguments.run(arguments, settings)
        sys.stdout.flush()
    except UserError as error:
        if log_format == "json":
            log.error("%s", error)
        else:
            print("stream-cluster:", "\n  ".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 1
    except BrokenPipeError:
        # Python flushes standard output once more on exit, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception:
        if log_format != "json":
            raise
        log.exception("Stopped by an unexpected error")
        return 1
    return status


def make_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stream-cluster",
        description="Learn the operating regimes of sensor readings, and label each with its cluster.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser
