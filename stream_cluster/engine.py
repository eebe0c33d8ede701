"""Messages in, label records out. It does no I/O, and the worker, `demo` and `label` all share it.

The same readings in the same order give the same labels, however they are cut into batches and wherever a
snapshot and restore falls.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from stream_cluster import snapshot
from stream_cluster.errors import UserError
from stream_cluster.half_life import parse_half_life, spell_half_life
from stream_cluster.inference import label_and_infer
from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.models.cobweb import Cobweb
from stream_cluster.models.minibatch import MiniBatchKMeans
from stream_cluster.readings.encodings import make_decoder
from stream_cluster.readings.reader import ReadBatch, read_batch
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
from stream_cluster.settings import Settings
from stream_cluster.tracking.description import Event

MAX_COUNTED_SENSORS = 100_000
_MAX_HELD_READINGS = 256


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
    readings: list[Table]
    """What `pack_readings` takes."""


class _Findings:
    """What the models make of one batch."""

    def __init__(self, models: Iterable[str], infer: bool) -> None:
        self.verdicts: dict[str, list[Verdict]] = {name: [] for name in models}
        self.outliers = dict.fromkeys(self.verdicts, 0)
        self.inferred: list[Inferred] | None = [] if infer else None


class Engine:
    def __init__(self, settings: Settings) -> None:
        half_life = settings.half_life or "auto"
        self.models: dict[str, Cobweb | MiniBatchKMeans] = {
            "cobweb": Cobweb(half_life=half_life),
            "kmeans": MiniBatchKMeans(n_clusters=settings.k, half_life=half_life),
        }
        self.roles = Roles()
        self._settings = settings
        self._decode = make_decoder(settings)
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
        """Turn bytes into flat readings. This changes no state."""
        read = read_batch(batch, self._decode)
        if isinstance(self._settings.half_life, timedelta):
            # The tables go into the journal, so a replay sees the same timestamps.
            sent = read.sent_times()
            for table in read.tables:
                table.sent, sent = sent[: len(table)], sent[len(table) :]
        return read

    def label(self, read: ReadBatch) -> Outcome:
        """Label each reading and then learn it."""
        parts: list[Table] = []
        findings = _Findings(self.models, self._settings.infer)
        happened: list[tuple[int, str, Event]] = []
        rows = 0
        for table in read.tables:
            for part in self.roles.observe(table):
                parts.append(part)
                self._learn(part, findings)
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
            readings=read.tables,
        )

    def pack_readings(self, readings: list[Table]) -> bytes:
        return snapshot.pack(readings)

    def replay(self, packed: bytes) -> None:
        """Learn packed readings as `label` did. Their labels and events were published then."""
        for table in snapshot.unpack(packed):
            for part in self.roles.observe(Table(**table)):
                self._learn(part, _Findings(self.models, infer=False))
        self._pop_events()

    def snapshot(self) -> bytes:
        return snapshot.pack(
            {
                "k": self._settings.k,
                "half_life": _saved_half_life(self._settings),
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
        if settings is None:
            settings = Settings(k=state["k"], half_life=parse_half_life(state["half_life"] or "auto"))
        _require_same("--k", state["k"], settings.k)
        _require_same("--half-life", state["half_life"], _saved_half_life(settings))
        engine = cls(settings)
        for name, model in engine.models.items():
            engine.models[name] = type(model).from_state(state["models"][name])
        engine._learned = state["learned"]
        engine.roles = Roles.from_state(state["roles"])
        engine._sensors = dict.fromkeys(state["sensors"])
        engine._held = [Table(**table) for table in state["held"]]
        return engine

    def _learn(self, table: Table, findings: _Findings) -> None:
        features: dict[str, Any] = self.roles.features(table)
        if not features:
            if room := _MAX_HELD_READINGS - sum(map(len, self._held)):
                self._held.append(table[:room])
            for verdicts in findings.verdicts.values():
                verdicts += [NO_VERDICT] * len(table)
            if findings.inferred is not None:
                findings.inferred += [{}] * len(table)
            return
        held, self._held = self._held, []
        for early in held:
            self._learn(early, _Findings(self.models, infer=False))
        sensors = self._count_sensors(table.sensors)
        times = (
            table.times if table.sent is None else np.where(np.isnan(table.times), table.sent, table.times)
        )
        for name, model in self.models.items():
            if findings.inferred is not None and isinstance(model, Cobweb):
                labels, inferred = label_and_infer(model, features, times, sensors)
                findings.inferred += inferred
            else:
                labels = model.label_many(features, times=times, sensors=sensors)
            findings.verdicts[name] += to_verdicts(labels.cluster, labels.score, labels.outlier)
            findings.outliers[name] += int(np.count_nonzero(labels.outlier))
        self._learned += len(table)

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


def _require_same(flag: str, saved: object, given: object) -> None:
    if saved != given:
        wanted = f"without {flag}" if saved is None else f"with {flag} {saved}"
        raise UserError(
            f"the saved model was learned {wanted}; run {wanted} to go on with it, "
            "or choose a new output topic and group to learn a new one"
        )
