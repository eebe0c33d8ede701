"""The readings that a report shows: a fair sample of a file, or the recent readings of a saved model."""

import difflib
from collections import Counter
from collections.abc import Hashable
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.engine import Engine
from stream_cluster.engine.outcome import Outcome
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.models.base import Labels
from stream_cluster.models.encoding import fields_of
from stream_cluster.models.frames import to_columns
from stream_cluster.readings.table import Table
from stream_cluster.readings.values import MAX_WORD_LENGTH, Column, as_list, to_categories
from stream_cluster.records import Verdict

MOST_READINGS = 20_000
_MOST_VALUES = 2_000_000
_MOST_PARTS = 64
_MOST_NAMES_SHOWN = 20


class Readings(NamedTuple):
    """`numbers` count from 1 among all `total` readings. `arrival` has each model's labels at the time."""

    total: int
    features: dict[Hashable, Any]
    numbers: Ints
    times: Floats
    arrival: dict[str, Labels]
    truth: list[str | None] | None = None


class _Verdicts(msgspec.Struct):
    cobweb: Verdict
    kmeans: Verdict


class _Part(NamedTuple):
    """Some readings. Those with the lowest `lots` make the sample."""

    table: Table
    lots: Floats
    numbers: Ints
    verdicts: list[_Verdicts]
    truth: list[str | None]

    def lowest(self, count: int) -> "_Part":
        rows = np.sort(np.argsort(self.lots)[:count])
        verdicts, truth = [self.verdicts[row] for row in rows], [self.truth[row] for row in rows]
        return _Part(self.table.take(rows), self.lots[rows], self.numbers[rows], verdicts, truth)


_decode_verdicts = msgspec.json.Decoder(_Verdicts).decode


def recent_readings(engine: Engine) -> Readings:
    features, numbers, times = engine.cobweb.recent_readings()
    if not engine.cobweb.clusters() or not len(numbers):
        raise UserError(f"the model has no clusters yet, after {engine.count:,} readings")
    return Readings(engine.count, features, numbers, times, {})


class Sampler:
    """Passes batches through an engine, without the truth field. Each reading is as likely to be kept."""

    def __init__(self, engine: Engine, truth: str | None) -> None:
        self._engine, self._truth = engine, truth
        self._rng = np.random.default_rng(0)
        self._parts: list[_Part] = []
        self._highest_lot = 1.0
        self._count = 0
        self._has_truth = False

    def process(self, batch: Batch) -> Outcome:
        read = self._engine.read(batch)
        truths = [table.columns.pop(self._truth, None) if self._truth else None for table in read.tables]
        outcome, start = self._engine.label(read), 0
        for table, truth in zip(read.tables, truths, strict=True):
            self._keep(table, truth, outcome.labels[start : start + len(table)])
            start += len(table)
        return outcome

    def finish(self) -> Readings:
        if not self._count:
            raise UserError("there are no readings to report on")
        roles, part = self._engine.roles, self._compact()
        if self._truth and not any(part.truth):
            raise UserError(self._no_truth(self._truth))
        if not self._engine.cobweb.centre_columns()[1]:
            # The file ended before the fields were judged, so the models have seen nothing yet.
            roles.conclude()
            for model in self._engine.models.values():
                model.learn_many(roles.features(part.table, Counter()), times=part.table.times)
        width = fields_of(to_columns(roles.features(part.table, Counter()))).width
        if not width:
            raise UserError("no field is a feature; `stream-cluster inspect` shows why, and what to set")
        part = part.lowest(_room(width))
        roles.identify(part.table)
        features: dict[Any, Any] = roles.features(part.table, Counter())
        arrival = {name: _to_labels([getattr(each, name) for each in part.verdicts]) for name in _MODELS}
        truth = part.truth if self._truth else None
        return Readings(self._count, features, part.numbers, part.table.times, arrival, truth)

    def _keep(self, table: Table, truth: Column | None, labels: list[bytes]) -> None:
        lots = self._rng.random(len(table))
        rows = np.flatnonzero(lots <= self._highest_lot)
        words = [None] * len(table) if truth is None else to_categories(truth)
        self._has_truth = self._has_truth or any(words)
        kept = table.take(rows)
        kept.columns = {name: _shortened(column) for name, column in kept.columns.items()}
        verdicts = [_decode_verdicts(labels[row]) for row in rows]
        numbers = self._count + rows + 1
        self._parts.append(_Part(kept, lots[rows], numbers, verdicts, [words[row] for row in rows]))
        self._count += len(table)
        held = sum(len(part.lots) for part in self._parts)
        if len(self._parts) > _MOST_PARTS or held > 2 * _room(len(self._parts[0].table.columns)):
            self._compact()

    def _compact(self) -> _Part:
        tables, lots, numbers, verdicts, truth = zip(*self._parts, strict=True)
        table = _joined(tables)
        part = _Part(
            table, np.concatenate(lots), np.concatenate(numbers), [*chain(*verdicts)], [*chain(*truth)]
        )
        if len(table) > (room := _room(len(table.columns))):
            part = part.lowest(room)
            self._highest_lot = float(part.lots.max())
        self._parts = [part]
        return part

    def _no_truth(self, name: str) -> str:
        if self._has_truth:
            return f"--truth: too few readings have a value for {name!r}; report on a file of just those"
        names = list(self._parts[0].table.columns)
        if close := difflib.get_close_matches(name, names, n=1):
            return f"--truth: no reading has a value for {name!r}; did you mean {close[0]!r}?"
        shown = ", ".join(names[:_MOST_NAMES_SHOWN]) + ", ..." * (len(names) > _MOST_NAMES_SHOWN)
        return f"--truth: no reading has a value for {name!r}; the fields are {shown}"


_MODELS = _Verdicts.__struct_fields__


def _room(width: int) -> int:
    return min(MOST_READINGS, _MOST_VALUES // max(width, 1))


def _shortened(column: Column) -> Column:
    if not isinstance(column, list):
        return column
    return [value.strip()[:MAX_WORD_LENGTH] if isinstance(value, str) else value for value in column]


def _joined(tables: tuple[Table, ...]) -> Table:
    columns: dict[str, Column] = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        parts = [table.columns.get(name, np.full(len(table), np.nan)) for table in tables]
        arrays = [part for part in parts if not isinstance(part, list)]
        columns[name] = (
            np.concatenate(arrays) if len(arrays) == len(parts) else [*chain(*map(as_list, parts))]
        )
    half_joined = [*chain(*(table.half_joined or [False] * len(table) for table in tables))]
    return Table(
        columns,
        [*chain(*(table.sensors for table in tables))],
        np.concatenate([table.times for table in tables]),
        half_joined=half_joined if any(half_joined) else None,
    )


def _to_labels(verdicts: list[Verdict]) -> Labels:
    return Labels(
        np.array([-1 if each.cluster is None else each.cluster for each in verdicts]),
        np.array([each.score for each in verdicts]),
        np.array([each.outlier for each in verdicts]),
    )
