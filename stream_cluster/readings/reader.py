"""A batch of messages to tables of flat readings. It keeps no state."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.readings.decoding import Decoder, Refusal, decode_messages
from stream_cluster.readings.table import Table
from stream_cluster.readings.values import Floats

T = TypeVar("T")

# Small enough that a table stays in the processor's cache, and that a sparse one stays cheap.
_TABLE_ROWS = 2048
_YEAR_10000_MS = 253_402_300_800_000


class ReadBatch(NamedTuple):
    """The result of reading a batch. `texts` and `origins` have an item for each row of the tables."""

    batch: Batch
    tables: list[Table]
    texts: list[bytes]
    origins: Sequence[int]
    dead_letters: list[DeadLetter]
    skipped: int

    def sent_times(self) -> Floats:
        """For each reading, its message's timestamp in epoch seconds, or NaN."""
        sent = np.array(pick(self.batch.timestamps, self.origins), np.float64)
        return np.where((sent >= 0) & (sent < _YEAR_10000_MS), sent / 1000, np.nan)


def read_batch(batch: Batch, decode: Decoder = decode_messages) -> ReadBatch:
    documents, texts, origins, dead_letters, skipped = decode(batch.values)
    keys = pick(batch.keys, origins)
    tables: list[Table] = []
    refused: dict[int, DeadLetter] = {}

    def tabulate(start: int, stop: int) -> None:
        try:
            tables.append(Table.from_documents(documents[start:stop], keys[start:stop]))
        except Refusal as refusal:
            # Halving finds the readings that pass a limit on their own.
            if stop - start == 1:
                refused[start] = DeadLetter(origins[start], *refusal.args)
            else:
                tabulate(start, (start + stop) // 2)
                tabulate((start + stop) // 2, stop)

    for start in range(0, len(documents), _TABLE_ROWS):
        tabulate(start, min(start + _TABLE_ROWS, len(documents)))
    if refused:
        kept = [row for row in range(len(documents)) if row not in refused]
        texts, origins = pick(texts, kept), pick(list(origins), kept)
        by_message = {letter.index: letter for letter in [*dead_letters, *refused.values()]}
        dead_letters = [by_message[index] for index in sorted(by_message)]
    return ReadBatch(batch, tables, texts, origins, dead_letters, skipped)


def pick(items: list[T], indices: Sequence[int]) -> list[T]:
    return items if indices == range(len(items)) else [items[index] for index in indices]
