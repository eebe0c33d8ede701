"""`stream-cluster clusters`: describe the live model. It only reads the state topic."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from stream_cluster.cli.flags import add_flags
from stream_cluster.errors import UserError
from stream_cluster.settings import CONNECTION_SETTINGS, Settings
from stream_cluster.text import printable

if TYPE_CHECKING:
    from stream_cluster.engine import Engine

DEFAULT_DEPTH = 2


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FILE", help="describe this exported model instead")
    parser.add_argument(
        "--format",
        choices=["table", "tree", "json"],
        default="table",
        help="each model's clusters, Cobweb's concept tree, or both as JSON (default: %(default)s)",
    )
    parser.add_argument(
        "--depth",
        type=int,
        default=DEFAULT_DEPTH,
        metavar="N",
        help="levels of the concept tree (default: %(default)s)",
    )
    add_flags(parser, [*CONNECTION_SETTINGS, "output_topic", "group"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    if arguments.depth < 1:
        raise UserError("--depth must be at least 1")
    engine = find_engine(arguments.model, settings)
    if arguments.format == "json":
        _print_json(engine, arguments.depth)
    else:
        _draw(engine, arguments.depth if arguments.format == "tree" else None)
    return 0


def find_engine(exported: Path | None, settings: Settings) -> "Engine":
    """The model in a file, or else the group's live one."""
    group = "" if exported else settings.consumer_group

    from stream_cluster.cli.model_files import read_model
    from stream_cluster.kafka import connect
    from stream_cluster.worker.state import read_live_engine

    logging.getLogger("stream_cluster.readings").setLevel(logging.WARNING)  # The worker has logged the roles.
    return read_model(exported, Settings()) if exported else read_live_engine(connect(settings), group)


def _print_json(engine: "Engine", depth: int) -> None:
    models: dict[str, dict[str, object]] = {
        name: {
            "share_drift": model.share_drift,
            "clusters": model.clusters(),
            "dormant": model.clusters(dormant=True),
        }
        for name, model in engine.models.items()
    }
    models["cobweb"]["tree"] = engine.cobweb.concepts(depth) if engine.cobweb.clusters() else None
    text = msgspec.json.format(msgspec.json.encode({"readings": engine.count, **models})).decode()
    print(*map(printable, text.split("\n")), sep="\n")


def _draw(engine: "Engine", tree_depth: int | None) -> None:
    from rich.console import Console

    from stream_cluster.cli.tables import TITLES, concept_tree, summary_table, values_table

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"{engine.count:,} readings learned\n", style="bold")
    if tree_depth:
        ready = engine.cobweb.clusters()
        console.print(concept_tree(engine.cobweb.concepts(tree_depth)) if ready else "Cobweb is warming up.")
        return
    for name, model in engine.models.items():
        clusters = model.clusters()
        console.print(values_table(TITLES[name], clusters, console.width, with_spread=True))
        if clusters:
            console.print(summary_table(clusters))
            dormant = ", ".join(str(cluster.id) for cluster in model.clusters(dormant=True)) or "none"
            console.print(f"Share drift: {model.share_drift:.0%}. Dormant clusters: {dormant}.\n")
