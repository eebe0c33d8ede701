"""JSON Lines, CSV and Influx files, gzipped or not, streamed as batches of messages."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedIOBase, BufferedReader
from itertools import chain
from typing import cast

from stream_cluster.errors import UserError
from stream_cluster.readings.decoding import MAX_MESSAGE_BYTES, Refusal
from stream_cluster.readings.influx import read_influx
from stream_cluster.readings.sheet_dates import DateOrder
from stream_cluster.readings.spreadsheets import HEAD_LINES, Lines, read_csv

_BLOCK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"
_COMMENTS = (b"#", b"//")


def read_file(path: str, encoding: str = "json", date_order: DateOrder | None = None) -> Iterator[Lines]:
    """Read `path`, or standard input for `-`. Yield at least once, and whenever a pipe pauses."""
    try:
        if encoding not in ("json", "influx"):
            raise UserError(f"{encoding} is only for topics; give --encoding json for JSON Lines or CSV")
        with _open(path) as stream:
            blocks = _blocks_of_lines(stream)
            head = _read_head(blocks)
            if _is_csv(head, encoding):
                yield from read_csv(head, blocks, date_order, partial(_read_again, path))
            else:
                yield from _read_lines(chain([head], blocks))
    except (OSError, EOFError, zlib.error, UserError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {'standard input' if path == '-' else path}: {cause}") from None


@contextmanager
def _open(path: str) -> Iterator[BufferedIOBase]:
    with ExitStack() as stack:
        raw = cast(BufferedReader, sys.stdin.buffer) if path == "-" else stack.enter_context(open(path, "rb"))
        yield stack.enter_context(gzip.open(raw)) if raw.peek(2).startswith(_GZIP_MAGIC) else raw


def _read_again(path: str) -> Iterator[str]:
    """A pipe cannot be read twice, and gives nothing."""
    if path != "-" and os.path.isfile(path) and not path.startswith("/dev/"):
        with _open(path) as stream:
            yield from (b"".join(block).decode(errors="replace") for block in _blocks_of_lines(stream))


def _read_head(blocks: Iterator[list[bytes]]) -> list[bytes]:
    head: list[bytes] = []
    for block in blocks:
        head += block
        head[0] = head[0].removeprefix(codecs.BOM_UTF8)
        if len(head) >= HEAD_LINES or head[0].startswith(b'{"') or _is_influx(head[0]):
            break
    return head


def _is_csv(head: list[bytes], encoding: str) -> bool:
    filled = [line.strip() for line in head if line.strip()]
    if not filled:
        raise UserError("it is empty")
    if b"\0" in filled[0]:
        raise UserError("it is not UTF-8 text; save it as CSV or JSON Lines in UTF-8")
    filled = [line for line in filled if not line.startswith(_COMMENTS)][:HEAD_LINES] or filled
    if encoding == "influx":
        return False
    if filled[0] in (b"[", b"{", b"[{"):
        raise UserError("it is indented JSON; put each reading on one line, as `jq -c '.[]'` does for a list")
    if filled[0].startswith((b"{", b"[{")) or 2 * sum(line[:1] == b"{" for line in filled) >= len(filled):
        return False
    if 2 * sum(map(_is_influx, filled)) > len(filled):
        raise UserError("it looks like Influx line protocol; give --encoding influx")
    return True


def _is_influx(line: bytes) -> bool:
    try:
        return bool(read_influx(line))
    except Refusal:
        return False


def _blocks_of_lines(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    unfinished = b""
    while data := stream.read1(_BLOCK_BYTES):
        lines = (unfinished + data).splitlines(keepends=True)
        # Enough of an overlong line is kept for it to be refused as one.
        unfinished = b"" if lines[-1].endswith(b"\n") else lines.pop()
        if len(unfinished) > MAX_MESSAGE_BYTES + _BLOCK_BYTES:
            unfinished = unfinished[: MAX_MESSAGE_BYTES + 1] + unfinished[-1:]
        if lines:
            yield lines
    if unfinished:
        yield [unfinished]


def _read_lines(blocks: Iterator[list[bytes]]) -> Iterator[Lines]:
    first = 1
    for block in blocks:
        lines = enumerate(map(bytes.strip, block), first)
        kept = {number: line for number, line in lines if line and not line.startswith(_COMMENTS)}
        yield Lines(list(kept), list(kept.values()), [])
        first += len(block)
