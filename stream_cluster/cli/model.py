"""`stream-cluster model`: export, import or reset a group's model."""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from stream_cluster.cli.flags import add_flags
from stream_cluster.errors import UserError
from stream_cluster.kafka import connect
from stream_cluster.kafka.interface import BATCH_BYTES, Client, Producer, Refused, Retriable
from stream_cluster.settings import CONNECTION_SETTINGS, Settings
from stream_cluster.text import printable

if TYPE_CHECKING:
    from stream_cluster.engine import Engine
    from stream_cluster.worker.layout import Topics
    from stream_cluster.worker.state import Restored

MAX_FIRST_ID = 10**9


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    for name, action, summary in (
        ("export", _export, "Write the group's model to a file. Workers may be running."),
        ("import", _import, "Make an exported model the group's. Its workers must be stopped."),
        ("reset", _reset, "Discard the group's model. Its workers must be stopped."),
    ):
        command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        if name == "reset":
            command.add_argument(
                "--first-id",
                type=int,
                metavar="N",
                help="lowest id of a new cluster (default: the one after the old model's highest)",
            )
        else:
            command.add_argument("file", type=Path, metavar="FILE")
        if name != "export":
            command.add_argument("--yes", action="store_true", help="confirm that the group's model may go")
        add_flags(command, [*CONNECTION_SETTINGS, "input_topic", "output_topic", "group"])


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    logging.getLogger("stream_cluster.readings").setLevel(logging.WARNING)  # The worker has logged the roles.
    print(printable(arguments.action(arguments, settings)), file=sys.stderr)
    return 0


def _export(arguments: argparse.Namespace, settings: Settings) -> str:
    from stream_cluster.cli.model_files import check_model_destination, write_model
    from stream_cluster.worker.state import read_live_engine

    check_model_destination(arguments.file)
    engine = read_live_engine(connect(settings), settings.consumer_group)
    if not engine.count:  # As after a reset. The file may hold the only copy of the model before it.
        raise UserError(f"The model of the group {settings.consumer_group!r} has learned nothing yet.")
    write_model(arguments.file, engine)
    return f"Exported {_describe(engine)} to {arguments.file}."


def _import(arguments: argparse.Namespace, settings: Settings) -> str:
    from stream_cluster.cli.model_files import read_model
    from stream_cluster.worker.state import write_snapshot

    engine = read_model(arguments.file, settings)
    with _replacing(settings) as (producer, topics, old, loss):
        if loss and not arguments.yes:
            raise UserError(_unconfirmed(f"replace {loss}, and ids would mean what they mean in the file"))
        for name, model in old.engine.models.items() if old else ():
            engine.models[name].next_id = max(engine.models[name].next_id, model.next_id)
        write_snapshot(producer, topics, engine, old.offsets if old else {})
    return (
        f"Imported {_describe(engine)} into the group {settings.consumer_group!r}"
        + (f", in place of {loss}. From now on, ids mean what they mean in the file." if loss else ".")
        + " The group's offsets are unchanged."
    )


def _reset(arguments: argparse.Namespace, settings: Settings) -> str:
    from stream_cluster.metrics.view import MODELS
    from stream_cluster.worker.layout import state_topic
    from stream_cluster.worker.state import write_reset

    group, first_id = settings.consumer_group, arguments.first_id
    if first_id is not None and not 0 <= first_id <= MAX_FIRST_ID:
        raise UserError(f"--first-id must be from 0 to {MAX_FIRST_ID}")
    if first_id is None and state_topic(group) not in connect(settings).topics():
        raise UserError(f"The group {group!r} has no state topic. Check --output-topic and --group.")
    with _replacing(settings) as (producer, topics, old, loss):
        if not old and first_id is None:
            raise UserError(
                f"The group {group!r} has no model that can be read, so its highest cluster id is unknown. "
                "Give --first-id above every id that you have stored, or --first-id 0 to use ids again."
            )
        if loss and not arguments.yes:
            raise UserError(_unconfirmed(f"discard {loss}"))
        next_ids = {
            name: max(first_id or 0, old.engine.models[name].next_id if old else 0) for name in MODELS
        }
        write_reset(producer, topics, old.offsets if old else {}, next_ids)
    starts = " and ".join(f"{number} for {name}" for name, number in next_ids.items())
    return (
        (f"Discarded {loss}. " if loss else "")
        + f"The next worker of the group {group!r} starts a new model at the group's offsets, "
        f"with cluster ids from {starts}."
    )


@contextmanager
def _replacing(settings: Settings) -> Iterator[tuple[Producer, "Topics", "Restored | None", str | None]]:
    """One transaction under the leader's id. Yields the old state, and what replacing it would lose."""
    from stream_cluster.worker.fencing import take_over
    from stream_cluster.worker.layout import Topics
    from stream_cluster.worker.state import read_state

    client, topics, group = connect(settings), Topics.of(settings), settings.consumer_group
    _require_stopped(client, group)
    partitions = frozenset(range(topics.prepare(client).input))
    with ExitStack() as resources:
        # This settles dead workers' open transactions. A leader that starts meanwhile fences this one.
        producer = take_over(client, group, partitions, BATCH_BYTES, resources)
        try:
            old = read_state(client, topics)
            loss = _describe(old.engine) if old and old.engine.count else None
        except (Retriable, Refused):
            raise
        except UserError:
            old, loss = None, "a model that this release cannot read"
        producer.begin()
        yield producer, topics, old, loss
        _require_stopped(client, group)
        producer.commit_messages()


def _require_stopped(client: Client, group: str) -> None:
    if members := client.members(group):
        raise UserError(
            f"The group {group!r} has {members} live worker{'s' * (members > 1)}. Stop them all first; "
            "a killed one counts until its session times out. Nothing was changed."
        )


def _unconfirmed(effect: str) -> str:
    return (
        f"This would {effect}. Nothing was changed.\n"
        "Keep a copy with `stream-cluster model export FILE`, then add --yes to go ahead."
    )


def _describe(engine: "Engine") -> str:
    return f"the model of {engine.count:,} readings"
