"""Exported models. A file holds one snapshot of the engine."""

import os
from pathlib import Path

import msgspec

from stream_cluster.cli.destinations import check_destination
from stream_cluster.engine import Engine, saved_settings
from stream_cluster.errors import UserError
from stream_cluster.settings import FIELD_SETTINGS, Settings
from stream_cluster.snapshot import MAGIC, unpack

_SAVED_SETTINGS = ("k", "half_life", *FIELD_SETTINGS)


def read_model(path: Path, settings: Settings) -> Engine:
    """The model in a file. Where `settings` are at their defaults, those that it was learned with apply."""
    try:
        data = path.read_bytes()
        saved, defaults = saved_settings.from_state(unpack(data)), Settings()
        unset = [name for name in _SAVED_SETTINGS if getattr(settings, name) == getattr(defaults, name)]
        settings = msgspec.structs.replace(settings, **{name: getattr(saved, name) for name in unset})
        engine = Engine.restore(settings, data)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UserError as error:
        raise UserError(f"cannot use the model in {path}: {error}") from None
    engine.partitions.forget()  # Half-joined readings belong to the stream that the model came from.
    return engine


def check_model_destination(path: Path) -> None:
    check_destination(path, "model", MAGIC + b"\0")  # The version's first byte, which no text has.


def write_model(path: Path, engine: Engine) -> None:
    """An older model in the file stays until the new one is whole."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(engine.snapshot())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
