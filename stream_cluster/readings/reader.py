"""A batch of messages to tables of flat readings. Its only state is the partition's `Join`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeVar, cast

import numpy as np

from stream_cluster.arrays import Floats
from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.readings.decoding import (
    MAX_MESSAGE_BYTES,
    Decoded,
    Decoder,
    Document,
    Refusal,
    decode_messages,
)
from stream_cluster.readings.envelopes import SENSOR_HEADERS, TIME_HEADERS
from stream_cluster.readings.flattening import Flattened, Scalars
from stream_cluster.readings.joining import Change, Join
from stream_cluster.readings.layouts import may_need_unpacking
from stream_cluster.readings.moulds import cast_columns
from stream_cluster.readings.table import Table
from stream_cluster.readings.times import to_epoch_seconds
from stream_cluster.readings.unpacking import Reading, Unpacker
from stream_cluster.readings.values import Value, to_word
from stream_cluster.settings import Settings

T = TypeVar("T")

# Small enough that a table stays in the processor's cache, and that a sparse one stays cheap.
_TABLE_ROWS = 2048
_FEWEST_TO_CAST = 64
_YEAR_10000_MS = 253_402_300_800_000
_DEFAULTS = Settings()


class ReadBatch(NamedTuple):
    """The result of reading a batch. `texts` and `origins` have an item for each row of the tables."""

    batch: Batch
    tables: list[Table]
    texts: list[bytes]
    origins: Sequence[int]
    dead_letters: list[DeadLetter]
    skipped: int
    changes: list[Change]
    """What the batch did to the join."""
    left_out: dict[str, str]
    """Fields of envelopes and one-metric messages that are in no table, and why."""

    def sent_times(self) -> Floats:
        """For each reading, its message's timestamp in epoch seconds, or NaN."""
        return _sent_times(self.batch, self.origins)


def read_batch(
    batch: Batch, decode: Decoder = decode_messages, settings: Settings = _DEFAULTS, join: Join | None = None
) -> ReadBatch:
    if decode is decode_messages and (cast_read := _read_uniform(batch, settings)):
        return cast_read
    decoded = decode(batch.values)
    tables = _plain_tables(batch, decoded, settings)
    if tables is None:
        return _read_packed(batch, decoded, settings, join or Join(settings.join_age.total_seconds()))
    return ReadBatch(
        batch, tables, decoded.texts, decoded.origins, decoded.dead_letters, decoded.skipped, [], {}
    )


def pick(items: list[T], indices: Sequence[int]) -> list[T]:
    if isinstance(indices, range):
        return items[indices.start : indices.stop : indices.step]
    return [items[index] for index in indices]


def _read_uniform(batch: Batch, settings: Settings) -> ReadBatch | None:
    """None unless each message is one JSON reading, with the form of the first."""
    texts, origins = cast(list[bytes], batch.values), range(len(batch.values))
    if len(texts) < _FEWEST_TO_CAST or not all(texts) or max(map(len, texts)) > MAX_MESSAGE_BYTES:
        return None
    examples = decode_messages(batch.values[:1]).documents
    if len(examples) != 1 or not _plain_columns(examples):
        return None
    tables = []
    for rows in _table_rows(len(texts)):
        if not (columns := cast_columns(examples[0], texts[rows])):
            return None
        tables.append(_plain_table(columns, batch, origins[rows], settings))
    return ReadBatch(batch, tables, texts, origins, [], 0, [], {})


def _plain_tables(batch: Batch, decoded: Decoded, settings: Settings) -> list[Table] | None:
    """The quick way, by columns alone."""
    tables = []
    for rows in _table_rows(len(decoded.documents)):
        if (columns := _plain_columns(decoded.documents[rows])) is None:
            return None
        tables.append(_plain_table(columns, batch, decoded.origins[rows], settings))
    return tables


def _plain_columns(documents: list[Document]) -> dict[str, Scalars] | None:
    """None if some document may be more or less than one reading."""
    if may_need_unpacking(set(documents[0])):
        return None
    try:
        flat = Flattened(documents)
    except Refusal:
        return None
    return None if flat.lists_objects or may_need_unpacking(flat.keys) else flat.columns


def _plain_table(
    columns: dict[str, Scalars], batch: Batch, origins: Sequence[int], settings: Settings
) -> Table:
    table = Table.from_columns(columns, len(origins), settings.kind)
    _fill_from_messages(table, batch, origins, keyed=None)
    return table


def _table_rows(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _TABLE_ROWS, count)) for start in range(0, count, _TABLE_ROWS))


def _read_packed(batch: Batch, decoded: Decoded, settings: Settings, join: Join) -> ReadBatch:
    unpacker = Unpacker(settings)
    refused = {letter.index: letter for letter in decoded.dead_letters}
    readings: list[Reading] = []
    origins: list[int] = []
    for origin, rows in _messages(decoded.origins):
        try:
            found = unpacker.unpack(decoded.documents[rows], decoded.texts[rows], _sender(batch, origin))
        except Refusal as refusal:
            refused[origin] = DeadLetter(origin, *refusal.args)
        else:
            readings += found
            origins += [origin] * len(found)
    times = to_epoch_seconds([reading.time for reading in readings])
    changes, half_joined, fresh = _join(
        readings, np.where(np.isnan(times), _sent_times(batch, origins), times), join
    )
    documents: list[Document] = [reading.document for reading in readings]
    tables: list[Table] = []
    kept: list[int] = []

    def tabulate(start: int, stop: int) -> None:
        try:
            table = Table.from_columns(Flattened(documents[start:stop]).columns, stop - start, settings.kind)
        except Refusal as refusal:
            # Halving finds the readings that pass a limit on their own.
            if stop - start == 1:
                refused[origins[start]] = DeadLetter(origins[start], *refusal.args)
            else:
                tabulate(start, (start + stop) // 2)
                tabulate((start + stop) // 2, stop)
            return
        part = readings[start:stop]
        table.fill_sensors([[reading.sensor for reading in part]])
        table.times = np.where(np.isnan(table.times), times[start:stop], table.times)
        _fill_from_messages(table, batch, origins[start:stop], [each.metrics is None for each in part])
        table.half_joined = half_joined[start:stop] if any(half_joined[start:stop]) else None
        table.weights = None if all(fresh[start:stop]) else np.array(fresh[start:stop], np.float64)
        tables.append(table)
        kept.extend(range(start, stop))

    for rows in _table_rows(len(readings)):
        tabulate(rows.start, rows.stop)
    texts = [_as_one(readings[row].texts) for row in kept]
    letters = [refused[index] for index in sorted(refused)]
    return ReadBatch(
        batch, tables, texts, pick(origins, kept), letters, decoded.skipped, changes, unpacker.left_out
    )


def _join(readings: list[Reading], times: Floats, join: Join) -> tuple[list[Change], list[bool], list[bool]]:
    """Add to each one-metric reading the latest of its sensor's other metrics."""
    changes: list[Change] = []
    half_joined, fresh = [False] * len(readings), [True] * len(readings)
    for row, (reading, time) in enumerate(zip(readings, times.tolist(), strict=True)):
        if reading.metrics is not None:
            changes.append((reading.sensor or "", time, reading.metrics))
            values, whole, fresh[row] = join.apply(changes[-1])
            reading.document = reading.document | values if reading.document else values
            half_joined[row] = not whole
    return changes, half_joined, fresh


def _fill_from_messages(table: Table, batch: Batch, origins: Sequence[int], keyed: list[bool] | None) -> None:
    """`keyed` says which readings may take their sensor from the message; None for all."""
    has_headers = any(batch.headers)
    if not all(table.sensors) and (has_headers or any(batch.keys)):
        if has_headers:
            senders: list[Value] = [_sender(batch, origin) for origin in origins]
        else:
            senders = [
                key.decode(errors="backslashreplace") if key else None for key in pick(batch.keys, origins)
            ]
        if keyed:
            senders = [sender if wanted else None for sender, wanted in zip(senders, keyed, strict=True)]
        table.fill_sensors([senders])
    if has_headers and np.isnan(table.times).any():
        table.fill_times([[_header(batch, origin, TIME_HEADERS) for origin in origins]])


def _sender(batch: Batch, origin: int) -> str | None:
    key = batch.keys[origin]
    return _header(batch, origin, SENSOR_HEADERS) or to_word(
        key.decode(errors="backslashreplace") if key else None
    )


def _header(batch: Batch, origin: int, names: tuple[str, ...]) -> str | None:
    if headers := batch.headers[origin]:
        for name in names:
            for each, value in headers:
                if each == name and value:
                    return to_word(value.decode(errors="backslashreplace"))
    return None


def _messages(origins: Sequence[int]) -> Iterator[tuple[int, slice]]:
    stop = 0
    for origin, run in groupby(origins):
        start, stop = stop, stop + len(list(run))
        yield origin, slice(start, stop)


def _as_one(texts: list[bytes]) -> bytes:
    return texts[0] if len(texts) == 1 else b"[%s]" % b",".join(texts)


def _sent_times(batch: Batch, origins: Sequence[int]) -> Floats:
    sent = np.array(pick(batch.timestamps, origins), np.float64)
    return np.where((sent >= 0) & (sent < _YEAR_10000_MS), sent / 1000, np.nan)
