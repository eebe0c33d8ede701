"""Checks, before the work is done, that its result can be written."""

import tempfile
from pathlib import Path

from stream_cluster.errors import UserError

_MARK_WITHIN = 256


def check_destination(path: Path, kind: str, mark: bytes) -> None:
    """Only a file of the same kind, known by a mark near its start, is overwritten."""
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
        if path.exists() and not (path.is_file() and _is_empty_or_marked(path, mark)):
            raise UserError(f"{path} exists and is not a {kind}; choose another name")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _is_empty_or_marked(path: Path, mark: bytes) -> bool:
    with path.open("rb") as file:
        head = file.read(_MARK_WITHIN)
    return not head or mark in head
