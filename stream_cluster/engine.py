"""Messages in, label records out. It does no I/O, and the worker, `demo` and `label` all share it.

The same readings in the same order give the same labels, however they are cut into batches and wherever a
snapshot and restore falls.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_cluster import snapshot
from stream_cluster.errors import UserError
from stream_cluster.half_life import parse_half_life, spell_half_life
from stream_cluster.inference import label_and_infer
from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.models.cobweb import Cobweb
from stream_cluster.models.minibatch import MiniBatchKMeans
from stream_cluster.readings.joining import Change
from stream_cluster.readings.partitions import Partitions
from stream_cluster.readings.reader import ReadBatch
from stream_cluster.readings.roles import Roles
from stream_cluster.readings.table import Table
from stream_cluster.records import (
    NO_VERDICT,
    EventRecord,
    Inferred,
    Verdict,
    encode_labels,
    shown_times,
    to_event_record,
    to_verdicts,
)
from stream_cluster.settings import FIELD_SETTINGS, Settings
from stream_cluster.tracking.description import Event

MAX_COUNTED_SENSORS = 100_000
_MAX_HELD_READINGS = 256


class Journal(msgspec.Struct):
    """What one batch changed: `tables` in the shared state, and `changes` in its partition's."""

    tables: list[Table]
    partition: int
    changes: list[Change]


class Outcome(NamedTuple):
    labels: list[bytes]
    origins: Sequence[int]
    """For each label, its message's place in the batch."""
    dead_letters: list[DeadLetter]
    skipped: int
    timed: bool
    """Whether any reading had a time of its own."""
    events: list[EventRecord]
    outliers: dict[str, int]
    """How many readings each model took for outliers."""
    invalid: dict[str, int]
    """For each feature that had any, how many values were error codes, out of range or not numbers."""
    readings: Journal
    """What `pack_readings` takes."""


class _Findings:
    """What the models make of one batch."""

    def __init__(self, models: Iterable[str], infer: bool) -> None:
        self.verdicts: dict[str, list[Verdict]] = {name: [] for name in models}
        self.outliers = dict.fromkeys(self.verdicts, 0)
        self.invalid: Counter[str] = Counter()
        self.inferred: list[Inferred] | None = [] if infer else None


class Engine:
    def __init__(self, settings: Settings) -> None:
        half_life = settings.half_life or "auto"
        weights = settings.weight or None
        self.models: dict[str, Cobweb | MiniBatchKMeans] = {
            "cobweb": Cobweb(half_life=half_life, field_weights=weights),
            "kmeans": MiniBatchKMeans(n_clusters=settings.k, half_life=half_life, field_weights=weights),
        }
        self.roles = Roles(settings)
        self._settings = settings
        self.partitions = Partitions(settings)
        self._learned = 0  # What the models count: readings with no feature to go on are not among them.
        self._sensors: dict[str | None, None] = {None: None}  # An ordered set. None is not counted.
        self._held: list[Table] = []  # The first readings, until some field is a feature.

    @property
    def count(self) -> int:
        """How many readings it has taken in."""
        return self.roles.count

    @property
    def cobweb(self) -> Cobweb:
        return cast(Cobweb, self.models["cobweb"])

    def process(self, batch: Batch) -> Outcome:
        return self.label(self.read(batch))

    def read(self, batch: Batch) -> ReadBatch:
        """Turn bytes into flat readings. It uses no state but the join of the batch's partition."""
        read = self.partitions.read(batch)
        if isinstance(self._settings.half_life, timedelta):
            # The tables go into the journal, so a replay sees the same timestamps.
            sent = read.sent_times()
            for table in read.tables:
                table.sent, sent = sent[: len(table)], sent[len(table) :]
        return read

    def label(self, read: ReadBatch, learn: bool = True) -> Outcome:
        """Label each reading and then learn it. It uses only the shared state: the roles and the models."""
        self.roles.note_left_out(read.left_out)
        parts: list[Table] = []
        findings = _Findings(self.models, self._settings.infer)
        happened: list[tuple[int, str, Event]] = []
        rows = 0
        for table in read.tables:
            if not learn:
                self.roles.identify(table)
            for part in self.roles.observe(table) if learn else [table]:
                parts.append(part)
                self._label(part, findings, learn)
                rows += len(part)
                for name, event in self._pop_events():
                    # An event among the held readings comes to light at the reading that releases them.
                    later_readings = min(self._learned - event.readings, len(part) - 1)
                    happened.append((rows - 1 - later_readings, name, event))
        sensors = [sensor for part in parts for sensor in part.sensors]
        own_times = np.concatenate([np.empty(0), *(part.times for part in parts)])
        times = shown_times(read, own_times)
        return Outcome(
            labels=encode_labels(read, sensors, times, findings.verdicts, findings.inferred),
            origins=read.origins,
            dead_letters=read.dead_letters,
            skipped=read.skipped,
            timed=not np.isnan(own_times).all(),
            events=[to_event_record(name, event, read, row, times[row]) for row, name, event in happened],
            outliers=findings.outliers,
            invalid=findings.invalid,
            readings=Journal(read.tables, read.batch.partition, read.changes),
        )

    def pack_readings(self, readings: Journal) -> bytes:
        return snapshot.pack(readings)

    def replay(self, packed: bytes) -> None:
        """Learn packed readings as `label` did. Their labels and events were published then."""
        journal = snapshot.unpack(packed)
        self.partitions.replay(journal["partition"], journal["changes"])
        for table in journal["tables"]:
            for part in self.roles.observe(Table(**table)):
                self._label(part, _Findings(self.models, infer=False))
        self._pop_events()

    def snapshot(self) -> bytes:
        return snapshot.pack(
            {
                "k": self._settings.k,
                "half_life": _saved_half_life(self._settings),
                "fields": _field_rules(self._settings),
                "joins": self.partitions.to_state(),
                "learned": self._learned,
                "models": {name: model.to_state() for name, model in self.models.items()},
                "roles": self.roles.to_state(),
                "sensors": list(self._sensors),
                "held": self._held,
            }
        )

    @classmethod
    def restore(cls, settings: Settings | None, data: bytes) -> "Engine":
        """With no settings, take those that the model was learned with."""
        state = snapshot.unpack(data)
        saved = msgspec.convert(state["fields"], Settings)
        if settings is None:
            half_life = parse_half_life(state["half_life"] or "auto")
            settings = msgspec.structs.replace(saved, k=state["k"], half_life=half_life)
        _require_same("--weight", _spell_weights(saved), _spell_weights(settings))
        _require_same("--k", state["k"], settings.k)
        _require_same("--half-life", state["half_life"], _saved_half_life(settings))
        engine = cls(settings)
        for name, model in engine.models.items():
            engine.models[name] = type(model).from_state(state["models"][name])
        engine._learned = state["learned"]
        engine.roles = Roles.from_state(
            settings, state["roles"], _field_rules(saved) != _field_rules(settings)
        )
        engine.partitions.restore(state["joins"])
        engine._sensors = dict.fromkeys(state["sensors"])
        engine._held = [Table(**table) for table in state["held"]]
        return engine

    def _label(self, table: Table, findings: _Findings, learn: bool = True) -> None:
        features: dict[str, Any] = self.roles.features(table, findings.invalid)
        if not features:
            if room := learn and _MAX_HELD_READINGS - sum(map(len, self._held)):
                self._held.append(table[:room])
            for verdicts in findings.verdicts.values():
                verdicts += [NO_VERDICT] * len(table)
            if findings.inferred is not None:
                findings.inferred += [{}] * len(table)
            return
        if learn:
            held, self._held = self._held, []
            for early in held:
                unpublished = _Findings(self.models, infer=False)
                self._label(early, unpublished)
                findings.invalid += unpublished.invalid
        sensors = self._count_sensors(table.sensors) if learn else np.ones(len(table), np.int64)
        times = (
            table.times if table.sent is None else np.where(np.isnan(table.times), table.sent, table.times)
        )
        for name, model in self.models.items():
            if findings.inferred is not None and isinstance(model, Cobweb):
                labels, inferred = label_and_infer(model, features, times, sensors, learn)
                findings.inferred += inferred
            else:
                labels = model.label_many(features, learn=learn, times=times, sensors=sensors)
            findings.verdicts[name] += to_verdicts(labels.cluster, labels.score, labels.outlier)
            findings.outliers[name] += int(np.count_nonzero(labels.outlier))
        self._learned += learn * len(table)

    def _count_sensors(self, sensors: list[str | None]) -> NDArray[np.int64]:
        """Return how many distinct sensors have been seen, at each reading."""
        seen = self._sensors
        counts = np.full(len(sensors), len(seen) - 1, np.int64)
        if len(seen) <= MAX_COUNTED_SENSORS and not seen.keys() >= set(sensors):
            for row, sensor in enumerate(sensors):
                if len(seen) <= MAX_COUNTED_SENSORS:
                    seen[sensor] = None
                counts[row] = len(seen) - 1
        return np.maximum(counts, 1)

    def _pop_events(self) -> list[tuple[str, Event]]:
        events = [(name, event) for name, model in self.models.items() for event in model.pop_events()]
        return sorted(events, key=lambda pair: pair[1].readings)


def _saved_half_life(settings: Settings) -> str | None:
    return None if settings.half_life is None else spell_half_life(settings.half_life)


def _field_rules(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in FIELD_SETTINGS}


def _spell_weights(settings: Settings) -> str | None:
    return ",".join(f"{name}={weight:g}" for name, weight in sorted(settings.weight.items())) or None


def _require_same(flag: str, saved: object, given: object) -> None:
    if saved != given:
        wanted = f"without {flag}" if saved is None else f"with {flag} {saved}"
        raise UserError(
            f"the saved model was learned {wanted}; run {wanted} to go on with it, "
            "or choose a new output topic and group to learn a new one"
        )
