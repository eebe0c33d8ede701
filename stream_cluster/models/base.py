"""What both online models share: the River interface, labels, events and saved state."""

import abc
import math
import struct
from collections.abc import Callable, Hashable, Mapping
from datetime import datetime, timedelta
from itertools import groupby
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from river import base

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.models import learning
from stream_cluster.models.describing import describe
from stream_cluster.models.fields import Columns, Fields, Novelty, Reading
from stream_cluster.models.frames import series_like, to_columns
from stream_cluster.models.labelling import OUTLIER_STRAIN, judge, place_one
from stream_cluster.models.learning import CONTEXT_WIDTH, SENSORS, TIME, WEIGHT
from stream_cluster.models.memory import Memory, widen
from stream_cluster.models.review import Review
from stream_cluster.models.strays import FEWEST_STRAYS
from stream_cluster.models.table import refresh_all
from stream_cluster.tracking.description import Cluster, Event
from stream_cluster.tracking.drift import share_drift

WARM_UP = 16
AUTO_HALF_LIFE = 400
AUTO_SWEEPS = 3
_LEAST_MEMORY = 100
_MOST_EVENTS = 1024
_ROWS_AT_ONCE = 4096

HalfLife = float | timedelta | str | None


class Labels(NamedTuple):
    """For each reading: its cluster id or -1, its fit from 0 to 1, and whether that is below one half."""

    cluster: Ints
    score: Floats
    outlier: Bools


def require(valid: bool, name: str, value: object, wanted: str) -> None:
    if not valid:
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")


def is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_positive(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


class OnlineClusterer(base.Clusterer):
    """Labels readings from a table of clusters, which a subclass regroups from time to time."""

    _shaped: ClassVar[bool]

    def __init__(
        self, half_life: HalfLife, field_weights: Mapping[Any, float] | None, seed: int | None
    ) -> None:
        span = half_life.total_seconds() if isinstance(half_life, timedelta) else half_life
        wanted = 'a positive number of readings, a timedelta, "auto" or None'
        require(span in ("auto", None) or is_positive(span), "half_life", half_life, wanted)
        weights_valid = field_weights is None or (
            isinstance(field_weights, Mapping) and all(map(is_positive, field_weights.values()))
        )
        require(weights_valid, "field_weights", field_weights, "a dict of positive numbers")
        require(seed is None or is_count(seed, 0), "seed", seed, "a whole number from 0, or None")
        self.half_life, self.field_weights, self.seed = half_life, field_weights, seed
        self._fields, self._memory = Fields(), Memory()
        self._pending: list[bytes] = []
        self._events: list[Event] = []
        progress = self._memory.progress[0]
        progress["timed"] = self._timed = isinstance(half_life, timedelta)
        progress["half_life"] = AUTO_HALF_LIFE if span == "auto" else span or math.inf
        progress["sweeps"] = AUTO_SWEEPS if span == "auto" else 0
        progress["least_memory"] = min(_LEAST_MEMORY, math.inf if self._timed else progress["half_life"])
        progress["next_review"] = progress["stray_patience"] = self._warm_up()
        progress["last_time"], progress["credit"] = math.nan, 16
        self._prepare()

    def _warm_up(self) -> int:
        return WARM_UP

    def _fewest_newcomers(self) -> int:
        return FEWEST_STRAYS

    @abc.abstractmethod
    def _regroup(self, review: Review, newcomers: list[Floats]) -> None:
        """Carry out a review's regrouping in the model's own way."""

    def _learn(self, rows: Floats) -> None:
        """Take rows, with their context, into the model's own structure."""

    def _rescale(self) -> None:
        """Follow a change in the columns' units."""

    def learn_one(self, x: Reading, *, t: float | datetime | None = None) -> None:
        """Learn one reading. `t` is its event time, which a half-life given as a duration needs."""
        row = self._pack(x, learn=True)
        self._pending.append(row + (self._context_at(t) if self._timed else _PLAIN_CONTEXT))
        if len(self._pending) >= self._block:
            self._step(self._pending_rows())

    def predict_one(self, x: Reading) -> int:
        """The lasting id of the reading's cluster, or -1 while there is nothing to go on."""
        clusters, norms = self._memory.table
        return place_one(self._pack(x, learn=False), clusters, norms)

    def learn_many(self, X: Any, *, times: Floats | None = None) -> None:
        """Learn the rows of an array or a data frame, in order. `times` are in seconds."""
        self._run(X, True, {TIME: times})

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row: a series for a data frame, else an array."""
        return series_like(X, self._run(X, False, {})[0])

    def label_many(
        self,
        X: Any,
        *,
        learn: bool = True,
        weights: Floats | None = None,
        times: Floats | None = None,
        sensors: Ints | None = None,
    ) -> Labels:
        """Label each row, and then learn it. `sensors` is the number of sensors seen, at each row."""
        ids, strains = self._run(X, learn, {WEIGHT: weights, TIME: times, SENSORS: sensors})
        return Labels(ids, 1 / (1 + strains), (strains > OUTLIER_STRAIN) & (ids >= 0))

    def clusters(self, *, dormant: bool = False) -> list[Cluster]:
        """The active clusters in the sensors' own units, by id; or else the dormant ones."""
        clusters = self._memory.table.clusters
        return describe(self._memory, self._fields, np.sort(clusters["id"][clusters["active"] != dormant]))

    @property
    def centers(self) -> dict[int, dict[Hashable, float | str | bool]]:
        """For each cluster id, the mean of each numeric field and the commonest value of each nominal one."""
        names = {str(name): name for name in self._fields.column_names()}
        return {
            cluster.id: {
                names[name]: msgspec.structs.astuple(norm)[0] for name, norm in cluster.fields.items()
            }
            for cluster in describe(self._memory, self._fields, self._centre_ids())
        }

    def _centre_ids(self) -> Ints:
        clusters = self._memory.table.clusters
        return np.sort(clusters["id"][clusters["active"] > 0])

    @property
    def share_drift(self) -> float:
        """How far the clusters' recent shares are from their long-run shares, from 0 to 1."""
        clusters = self._memory.table.clusters
        return share_drift(clusters["weight"], clusters["usual_weight"])

    def pop_events(self) -> list[Event]:
        """What has happened to the clusters since the last call."""
        events, self._events = self._events, []
        return events

    def _prepare(self) -> None:
        """Set up the short cut for readings that hold just the numeric fields known so far."""
        names = list(self._fields.numeric)
        self._usual_size = len(names) if len(names) > 1 and not self._fields.nominal else -1
        self._values: Callable[[Reading], Any] = itemgetter(*names) if names else tuple
        self._pack_values = struct.Struct(f"{self._fields.width}d").pack
        self._block = learning.block_size(self._memory.count)

    def _pack(self, x: Reading, learn: bool) -> bytes:
        if type(x) is dict and len(x) == self._usual_size:
            try:
                return self._pack_values(*self._values(x))
            except (KeyError, struct.error):
                pass
        if not isinstance(x, Mapping):
            raise TypeError(f"A reading is a dict of fields, not a {type(x).__name__}.")
        row, novelties = self._fields.encode_one(x)
        if learn and novelties:
            for novelty in novelties:
                self._add_column(novelty)
            row, _ = self._fields.encode_one(x)
        return self._pack_values(*row)

    @staticmethod
    def _context_at(t: float | datetime | None) -> bytes:
        if t is None:
            raise ValueError("The half-life is a duration, so give each reading's time.")
        context = _DEFAULT_CONTEXT.copy()
        context[TIME] = t.timestamp() if isinstance(t, datetime) else t
        return context.tobytes()

    def _pending_rows(self) -> Floats:
        width = len(self._memory.columns) + CONTEXT_WIDTH
        return np.frombuffer(bytearray().join(self._pending)).reshape(-1, width)

    def _add_column(self, novelty: Novelty) -> tuple[int, int] | None:
        """Returns the column's position and the number of values of its field, if it got a column."""
        position = self._fields.add(novelty.name, novelty.value)
        if position is None:
            return None
        values = 0 if novelty.value is None else len(self._fields.nominal[novelty.name])
        pending = widen(self._pending_rows(), position, position - 1 if values > 1 else None)
        self._pending = [row.tobytes() for row in pending]
        memory = self._memory
        memory.add_column(position, values, (self.field_weights or {}).get(novelty.name, 1.0))
        refresh_all(*memory.table, memory.columns)
        if values < 2 and len(memory.table.clusters):
            memory.progress["next_review"] = min(
                memory.progress["next_review"][0], memory.count + 2 * WARM_UP
            )
            memory.progress["review_gap"] = WARM_UP
        self._prepare()
        return position, values

    def _run(self, table: Any, learn: bool, context: dict[int, Floats | Ints | None]) -> tuple[Ints, Floats]:
        """The cluster id and the strain of each row."""
        if learn and self._timed and context[TIME] is None:
            self._context_at(None)
        source = table if self._is_plain_array(table) else self._to_columns(table)
        length = source.length if isinstance(source, Columns) else len(source)
        for values in context.values():
            require(
                values is None or len(values) == length, "Each reading's context", values, f"{length} long"
            )
        novelties = self._fields.novelties(source) if learn and isinstance(source, Columns) else []
        arrivals = {row: list(new) for row, new in groupby(novelties, key=itemgetter(0))}
        starts = sorted({*range(0, length, _ROWS_AT_ONCE), *arrivals})
        ids, strains = np.empty(length, np.int64), np.empty(length)
        for start, stop in zip(starts, [*starts[1:], length], strict=False):
            for novelty in arrivals.get(start, ()):
                self._add_column(novelty)
            part = slice(start, stop)
            if learn:
                waiting = len(self._pending)
                rows = np.empty((waiting + stop - start, self._fields.width + CONTEXT_WIDTH))
                rows[:waiting], rows[waiting:, -CONTEXT_WIDTH:] = self._pending_rows(), _DEFAULT_CONTEXT
                self._encode(source, part, rows[waiting:])
                for position, values in context.items():
                    if values is not None:
                        rows[waiting:, position] = values[part]
                ids[part], strains[part] = (found[waiting:] for found in self._step(rows))
            elif isinstance(source, Columns):
                rows = np.empty((stop - start, self._fields.width))
                self._encode(source, part, rows)
                ids[part], strains[part] = self._judge(rows)
            else:
                ids[part], strains[part] = self._judge(np.require(source[part], np.float64, ["C", "W"]))
        return ids, strains

    def _is_plain_array(self, table: Any) -> bool:
        return (
            isinstance(table, np.ndarray)
            and table.dtype.kind == "f"
            and table.shape[1:] == (self._fields.width,)
            and list(self._fields.numeric) == list(range(self._fields.width))
        )

    def _to_columns(self, table: Any) -> Columns:
        known = self._fields.column_names()
        if isinstance(table, np.ndarray) and known and not any(isinstance(name, int) for name in known):
            raise ValueError("This model learned named fields, and an array has no names: give a data frame.")
        return to_columns(table)

    def _encode(self, source: Columns | Floats, part: slice, rows: Floats) -> None:
        if isinstance(source, Columns):
            self._fields.encode(source, part, rows)
        else:
            rows[:, : self._fields.width] = source[part]

    def _judge(self, rows: Floats) -> tuple[Ints, Floats]:
        places, strains = judge(rows, self._memory.table)
        return self._ids(places), strains

    def _ids(self, places: Ints) -> Ints:
        return np.append(self._memory.table.clusters["id"], -1)[places]

    def _step(self, rows: Floats) -> tuple[Ints, Floats]:
        """Label the rows and learn the whole blocks among them. The rest wait for their block to fill."""
        memory, done, due = self._memory, 0, learning.REVIEW_DUE
        ids, fits = np.empty(len(rows), np.int64), np.empty((len(rows), 3))
        while due != learning.NOTHING_DUE:
            rings = memory.sample.rows, memory.strays.rows
            count, due = learning.learn_blocks(
                rows[done:], *memory.table, memory.columns, memory.progress, *rings, ids[done:], fits[done:]
            )
            ids[done : done + count] = self._ids(ids[done : done + count])
            self._learn(rows[done : done + count])
            done += count
            if due != learning.NOTHING_DUE:
                self._review(only_for_newcomers=due == learning.STRAYS_DUE)
        self._pending = [row.tobytes() for row in rows[done:]]
        self._block = learning.block_size(memory.count)
        if self._pending:
            ids[done:], fits[done:, 0] = self._judge(rows[done:])
        return ids, fits[:, 0]

    def _review(self, only_for_newcomers: bool) -> None:
        review = Review(self._memory, self._shaped)
        newcomers = review.take_newcomers(self._fewest_newcomers())
        if only_for_newcomers and not newcomers:
            return
        self._regroup(review, newcomers)
        review.finish()
        self._rescale()
        ids = np.array([change.cluster for change in review.changes], np.int64)
        for change, cluster in zip(review.changes, describe(self._memory, self._fields, ids), strict=True):
            self._events.append(Event(*change, self._memory.count, cluster))
        del self._events[:-_MOST_EVENTS]
        review.forget_surplus()

    def _rng(self) -> np.random.Generator:
        """Chance that depends only on the seed and the count of readings."""
        return np.random.default_rng(None if self.seed is None else [self.seed, self._memory.count])

    def to_state(self) -> dict[str, Any]:
        """The whole model as plain data and arrays."""
        parameters = {name: getattr(self, name) for name in self._get_params()}
        if isinstance(self.half_life, timedelta):
            parameters["half_life"] = self.half_life.total_seconds()
        return {
            "parameters": parameters,
            "fields": self._fields.to_state(),
            "memory": self._memory.to_state(),
            "pending": self._pending_rows(),
            "events": msgspec.to_builtins(self._events),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The model that `to_state` was called on."""
        model = cls.__new__(cls)
        model.__setstate__(state)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return self.to_state()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        memory, parameters = Memory.from_state(state["memory"]), dict(state["parameters"])
        if memory.progress["timed"][0]:
            parameters["half_life"] = timedelta(seconds=parameters["half_life"])
        type(self).__init__(self, **parameters)
        self._fields, self._memory = Fields.from_state(state["fields"]), memory
        self._pending = [row.tobytes() for row in state["pending"]]
        self._events = msgspec.convert(state["events"], list[Event])
        self._prepare()


_DEFAULT_CONTEXT = np.zeros(CONTEXT_WIDTH)
_DEFAULT_CONTEXT[[WEIGHT, TIME]] = 1.0, math.nan
_PLAIN_CONTEXT = _DEFAULT_CONTEXT.tobytes()
