"""What both online models share: the River interface, labels, events and saved state."""

import abc
import math
from collections.abc import Callable, Hashable, Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from river import base

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.models import learning
from stream_cluster.models.arguments import (
    HalfLife,
    check_field_weights,
    check_half_life,
    check_seed,
    is_count,
    require,
)
from stream_cluster.models.describing import describe
from stream_cluster.models.encoding import ColumnKey, column_keys, decode
from stream_cluster.models.fields import Fields, Reading, Value
from stream_cluster.models.frames import series_like
from stream_cluster.models.intake import PLAIN_CONTEXT, Context, Intake, timed_context
from stream_cluster.models.labelling import OUTLIER_STRAIN, label, label_one
from stream_cluster.models.learning import COUNT, LEARNED_AS, SENSORS, TIME, WEIGHT
from stream_cluster.models.measures import adjusted_rand, silhouette
from stream_cluster.models.memory import Memory
from stream_cluster.models.review import Review, places_of
from stream_cluster.models.scales import scaled
from stream_cluster.models.strays import FEWEST_STRAYS
from stream_cluster.tracking.description import Cluster, Event
from stream_cluster.tracking.drift import share_drift

WARM_UP = 16
_MOST_EVENTS = 1024
_SILHOUETTE_ROWS = 256
_NO_TIME = "The half-life is a duration, so give each reading's time."


class Labels(NamedTuple):
    """For each reading: its cluster id or -1, its fit from 0 to 1, and whether that is below one half."""

    cluster: Ints
    score: Floats
    outlier: Bools


class OnlineClusterer(base.Clusterer):
    """Labels readings from a table of clusters, which a subclass regroups from time to time."""

    _shaped: ClassVar[bool]

    def __init__(
        self, half_life: HalfLife, field_weights: Mapping[Any, float] | None, seed: int | None
    ) -> None:
        check_half_life(half_life)
        check_field_weights(field_weights)
        check_seed(seed)
        self.half_life, self.field_weights, self.seed = half_life, field_weights, seed
        self._timed = isinstance(half_life, timedelta)
        self._intake, self._memory = Intake(Fields()), Memory.new(half_life, self._warm_up())
        self._events: list[Event] = []
        self._block = 1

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
        intake, context = self._intake, PLAIN_CONTEXT
        if self._timed:
            if t is None:
                raise ValueError(_NO_TIME)
            context = timed_context(t.timestamp() if isinstance(t, datetime) else t)
        row = intake.pack(x, self._add_column) + context
        intake.waiting += row
        if len(intake.waiting) >= self._block * intake.row_bytes:
            self._step(intake.waiting_rows())

    def predict_one(self, x: Reading) -> int:
        """The lasting id of the reading's cluster, or -1 while there is nothing to go on."""
        clusters, norms = self._memory.table
        return label_one(self._intake.pack(x), clusters, norms)

    def learn_many(self, X: Any, *, times: Floats | None = None) -> None:
        """Learn the rows of an array or a data frame, in order. `times` are in seconds."""
        self._learn_table(X, {TIME: times})

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row: a series for a data frame, else an array."""
        return series_like(X, _joined(self._label_table(X))[0])

    def label_many(
        self,
        X: Any,
        *,
        learn: bool = True,
        weights: Floats | None = None,
        times: Floats | None = None,
        sensors: Ints | None = None,
    ) -> Labels:
        """Label each row, and then learn it.

        `weights` say how many readings each row stands for in the clusters' sizes and shares; a row of
        weight 0 is only labelled. `sensors` is the number of sensors seen, at each row.
        """
        context = {WEIGHT: weights, TIME: times, SENSORS: sensors}
        return to_labels(self._learn_table(X, context) if learn else self._label_table(X))

    def expect_gaps(self, readings: int) -> None:
        """Say that the stream's sources take turns, so that a live cluster can miss this many readings."""
        self._memory.progress["turn_gap"] = readings

    def clusters(self, *, dormant: bool = False) -> list[Cluster]:
        """The active clusters in the sensors' own units, by id; or else the dormant ones."""
        clusters = self._memory.table.clusters
        return self._describe(np.sort(clusters["id"][clusters["active"] != dormant]))

    @property
    def centers(self) -> dict[int, dict[Hashable, float | Value]]:
        """For each cluster id, the mean of each numeric field and the commonest value of each nominal one."""
        names = {str(name): name for name in self._intake.fields.column_names()}
        return {
            cluster.id: {names[name]: norm.centre for name, norm in cluster.fields.items()}
            for cluster in self._describe(self._centre_ids())
        }

    def centre_columns(self) -> tuple[Ints, dict[ColumnKey, tuple[Floats, float]]]:
        """The active clusters' ids; and for each column, their centres and its unit of distance."""
        clusters, norms = self._memory.table.take(self._memory.table.clusters["active"] > 0)
        columns = zip(norms["centre"].T, self._memory.columns["scale"].tolist(), strict=True)
        return clusters["id"], dict(zip(column_keys(self._intake.fields), columns, strict=True))

    def recent_readings(self) -> tuple[dict[Hashable, Any], Ints, Floats]:
        """The last readings that fitted a cluster, as columns; their numbers in the stream; their times."""
        rows = self._memory.sample.read()
        numbers = (rows[:, COUNT] * self._memory.rows_per_count).astype(np.int64)
        return decode(self._intake.fields, rows), numbers, rows[:, TIME]

    @property
    def share_drift(self) -> float:
        """How far the clusters' recent shares are from their long-run shares, from 0 to 1."""
        clusters = self._memory.table.clusters
        return share_drift(clusters["weight"], clusters["usual_weight"])

    @property
    def silhouette(self) -> float:
        """The mean silhouette of a sample of recent readings, from -1 to 1. One cluster has none: NaN."""
        rows = self._recent_rows()
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_SILHOUETTE_ROWS]]
        return silhouette(scaled(rows, self._memory.columns), rows[:, LEARNED_AS].astype(np.int64))

    def agreement(self, other: "OnlineClusterer") -> float:
        """The adjusted Rand index with a model that has learned the same stream, on recent readings."""
        mine, theirs = self._recent_rows(), other._recent_rows()
        _, here, there = np.intersect1d(mine[:, COUNT], theirs[:, COUNT], return_indices=True)
        ids = mine[here, LEARNED_AS].astype(np.int64), theirs[there, LEARNED_AS].astype(np.int64)
        return adjusted_rand(*ids) if len(here) else math.nan

    @property
    def next_id(self) -> int:
        """The id that the next new cluster will get. Raise it to keep clear of another model's ids."""
        return int(self._memory.progress["next_id"][0])

    @next_id.setter
    def next_id(self, value: int) -> None:
        require(is_count(value, self.next_id), "next_id", value, f"a whole number from {self.next_id}")
        self._memory.progress["next_id"] = value

    def pop_events(self) -> list[Event]:
        """What has happened to the clusters since the last call."""
        events, self._events = self._events, []
        return events

    def _recent_rows(self) -> Floats:
        rows = self._memory.sample.read()
        recent: Floats = rows[places_of(rows, self._memory.table) >= 0]
        return recent

    def _centre_ids(self) -> Ints:
        clusters = self._memory.table.clusters
        return np.sort(clusters["id"][clusters["active"] > 0])

    def _describe(self, ids: Ints) -> list[Cluster]:
        return describe(self._memory, self._intake.fields, ids)

    def _add_column(self, name: Hashable, position: int, values: int) -> None:
        self._memory.add_column(position, values, (self.field_weights or {}).get(name, 1.0))

    def _label_table(self, table: Any) -> list[tuple[Ints, Floats]]:
        return [label(values, *self._memory.table) for values in self._intake.values(table)]

    def _learn_table(
        self, table: Any, context: Context, peek: Callable[[Floats], None] | None = None
    ) -> list[tuple[Ints, Floats]]:
        """`peek` is shown each block's values just before the block is learned."""
        if self._timed and context[TIME] is None:
            raise ValueError(_NO_TIME)
        parts = []
        for rows, waiting in self._intake.rows_to_learn(table, context, self._add_column):
            while len(rows):
                stop = self._block if peek else len(rows)
                if peek:
                    peek(rows[waiting:stop, : self._intake.fields.width])
                ids, strains = self._step(rows[:stop])
                parts.append((ids[waiting:], strains[waiting:]))
                rows, waiting = rows[stop:], 0
        return parts

    def _step(self, rows: Floats) -> tuple[Ints, Floats]:
        """Label the rows and learn the whole blocks among them. The rest wait for their block to fill."""
        memory, done, due = self._memory, 0, learning.REVIEW_DUE
        ids, strains = np.empty(len(rows), np.int64), np.empty(len(rows))
        while due != learning.NOTHING_DUE:
            state = *memory.table, memory.columns, memory.progress, memory.sample.rows, memory.strays.rows
            count, due, self._block = learning.learn_blocks(rows[done:], *state, ids[done:], strains[done:])
            self._learn(rows[done : done + count])
            done += count
            if due != learning.NOTHING_DUE:
                self._review(only_for_newcomers=due == learning.STRAYS_DUE)
        self._intake.waiting = bytearray(rows[done:])
        if done < len(rows):
            ids[done:], strains[done:] = label(rows[done:], *memory.table)
        return ids, strains

    def _review(self, only_for_newcomers: bool) -> None:
        review = Review(self._memory, self._shaped)
        newcomers = review.take_newcomers(self._fewest_newcomers())
        if only_for_newcomers and not newcomers:
            return
        self._regroup(review, newcomers)
        review.finish()
        self._rescale()
        ids = np.array([change.cluster for change in review.changes], np.int64)
        for change, cluster in zip(review.changes, self._describe(ids), strict=True):
            self._events.append(Event(*change, int(self._memory.progress["rows"][0]), cluster))
        del self._events[:-_MOST_EVENTS]
        review.forget_surplus()

    def _rng(self) -> np.random.Generator:
        """Chance that depends only on the seed and the count of readings."""
        return np.random.default_rng(None if self.seed is None else [self.seed, self._memory.count])

    def to_state(self, *, lean: bool = False) -> dict[str, Any]:
        """The whole model as plain data and arrays. A lean state is enough to label with, not to learn."""
        parameters = {name: getattr(self, name) for name in self._get_params()}
        if isinstance(self.half_life, timedelta):
            parameters["half_life"] = self.half_life.total_seconds()
        return {
            "parameters": parameters,
            "fields": self._intake.fields.to_state(),
            "memory": self._memory.to_state(lean),
            "waiting": self._intake.waiting_rows()[: 0 if lean else None],
            "events": msgspec.to_builtins([] if lean else self._events),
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
        self._intake = Intake(Fields.from_state(state["fields"]), state["waiting"].tobytes())
        self._block = learning.block_size(memory.count)
        self._memory, self._events = memory, msgspec.convert(state["events"], list[Event])


def to_labels(parts: list[tuple[Ints, Floats]]) -> Labels:
    ids, strains = _joined(parts)
    return Labels(ids, 1 / (1 + strains), (strains > OUTLIER_STRAIN) & (ids >= 0))


def _joined(parts: list[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    if len(parts) == 1:
        return parts[0]
    ids, strains = zip((np.empty(0, np.int64), np.empty(0)), *parts, strict=True)
    return np.concatenate(ids), np.concatenate(strains)
