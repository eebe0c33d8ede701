"""JSON Lines and CSV files, gzipped or not, streamed as batches of JSON messages."""

import codecs
import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from io import BufferedIOBase, BufferedReader
from itertools import chain
from typing import cast

from stream_cluster.errors import UserError
from stream_cluster.readings.decoding import MAX_MESSAGE_BYTES
from stream_cluster.readings.spreadsheets import HEAD_LINES, Lines, read_csv

_BLOCK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"


def read_file(path: str) -> Iterator[Lines]:
    """Read `path`, or standard input for `-`. Yield at least once, and whenever a pipe pauses."""
    try:
        with ExitStack() as stack:
            raw = (
                cast(BufferedReader, sys.stdin.buffer)
                if path == "-"
                else stack.enter_context(open(path, "rb"))
            )
            is_gzip = raw.peek(2).startswith(_GZIP_MAGIC)
            yield from _read_stream(stack.enter_context(gzip.open(raw)) if is_gzip else raw)
    except (OSError, EOFError, zlib.error, UserError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {'standard input' if path == '-' else path}: {cause}") from None


def _read_stream(stream: BufferedIOBase) -> Iterator[Lines]:
    blocks = _blocks_of_lines(stream)
    head: list[bytes] = []
    for block in blocks:
        head += block
        head[0] = head[0].removeprefix(codecs.BOM_UTF8)
        if len(head) >= HEAD_LINES or head[0].startswith(b'{"'):
            break
    filled = [line.strip() for line in head if line.strip()][:HEAD_LINES]
    if not filled:
        raise UserError("it is empty")
    if b"\0" in filled[0]:
        raise UserError("it is not UTF-8 text; save it as CSV or JSON Lines in UTF-8")
    if filled[0] in (b"[", b"{", b"[{"):
        raise UserError("it is indented JSON; put each reading on one line, as `jq -c '.[]'` does for a list")
    is_json = filled[0].startswith((b"{", b"[{")) or 2 * sum(line[:1] == b"{" for line in filled) >= len(
        filled
    )
    yield from _read_json_lines(chain([head], blocks)) if is_json else read_csv(head, blocks)


def _blocks_of_lines(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    unfinished = b""
    while data := stream.read1(_BLOCK_BYTES):
        lines = (unfinished + data).splitlines(keepends=True)
        unfinished = b"" if lines[-1].endswith(b"\n") else lines.pop()
        if lines:
            yield lines
        if len(unfinished) > MAX_MESSAGE_BYTES:
            raise UserError(f"a line is longer than the limit of {MAX_MESSAGE_BYTES} bytes")
    if unfinished:
        yield [unfinished]


def _read_json_lines(blocks: Iterator[list[bytes]]) -> Iterator[Lines]:
    first = 1
    for block in blocks:
        stripped = list(map(bytes.strip, block))
        numbers = [number for number, line in enumerate(stripped, first) if line]
        yield Lines(numbers, list(filter(None, stripped)), [])
        first += len(block)
