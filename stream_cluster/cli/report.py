"""`report`: pictures of the clusters in a file or a model, as one HTML page."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from stream_cluster.cli.clusters import find_engine
from stream_cluster.cli.destinations import check_destination
from stream_cluster.cli.flags import add_flags
from stream_cluster.cli.label import learn_blocks, open_blocks
from stream_cluster.cli.lines import BadLines, add_file_argument
from stream_cluster.cli.progress import show_progress
from stream_cluster.errors import UserError
from stream_cluster.settings import CONNECTION_SETTINGS, FIELD_SETTINGS, Settings
from stream_cluster.text import printable

if TYPE_CHECKING:
    from stream_cluster.engine import Engine
    from stream_cluster.report.sampling import Readings

_LEARNING_SETTINGS = ("encoding", "k", "half_life", *FIELD_SETTINGS)
_MARK = b'<meta name="generator" content="stream-cluster report">'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no FILE, it shows the live model of --output-topic or --group, or that of --model."
    add_file_argument(parser, optional=True)
    parser.add_argument("--model", type=Path, metavar="FILE", help="show this exported model")
    parser.add_argument(
        "--truth", metavar="COLUMN", help="compare the clusters with this field, and keep it from the models"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="where to write the page; only a report is overwritten (default: %(default)s)",
    )
    add_flags(parser, [*_LEARNING_SETTINGS, *CONNECTION_SETTINGS, "output_topic", "group"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    _check_source(arguments, settings)
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise UserError('report needs matplotlib and Jinja2; in the checkout, run: pip install ".[report]"')
    check_destination(arguments.output, "report", _MARK)

    from stream_cluster.report.page import write_page
    from stream_cluster.report.sampling import recent_readings

    if arguments.file:
        source = "standard input" if arguments.file == "-" else Path(arguments.file).name
        engine, readings, status = _learn_file(arguments, settings)
    else:
        source = arguments.model.name if arguments.model else f"the live model of {settings.consumer_group}"
        engine = find_engine(arguments.model, settings)
        readings, status = recent_readings(engine), 0
    page = write_page(source, engine, readings, arguments.truth)
    try:
        arguments.output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {arguments.output}: {error.strerror}") from None
    print(printable(f"Wrote {arguments.output}"))
    return status


def _learn_file(arguments: argparse.Namespace, settings: Settings) -> tuple["Engine", "Readings", int]:
    from stream_cluster.engine import Engine
    from stream_cluster.models.compiling import compile_kernels
    from stream_cluster.report.sampling import Sampler

    engine = Engine(settings := msgspec.structs.replace(settings, frozen=False, infer=False))
    sampler, bad_lines = Sampler(engine, arguments.truth), BadLines(arguments.file)
    blocks = open_blocks(arguments, settings)
    compile_kernels()
    with show_progress("Learning") as advance:
        for _, outcome in learn_blocks(sampler.process, settings, blocks, bad_lines):
            advance(len(outcome.labels))
    status = bad_lines.finish()
    return engine, sampler.finish(), status


def _check_source(arguments: argparse.Namespace, settings: Settings) -> None:
    live = arguments.output_topic or arguments.group
    if sum(map(bool, (arguments.file, arguments.model, live))) > 1:
        raise UserError("give only one of FILE, --model, and the live model's --output-topic or --group")
    if arguments.file:
        return
    if not (arguments.model or settings.output_topic or settings.group):
        raise UserError("give a FILE of readings, an exported --model, or the worker's --output-topic")
    for name in ("truth", *_LEARNING_SETTINGS):
        if getattr(arguments, name) is not None:
            raise UserError(f"--{name.replace('_', '-')} needs a FILE of readings; a model is shown as it is")
