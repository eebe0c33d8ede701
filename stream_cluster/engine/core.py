"""Joins reading, the roles of fields and the two models."""

from datetime import timedelta
from typing import Any, cast

import msgspec
import numpy as np

from stream_cluster import snapshot
from stream_cluster.engine import saved_settings
from stream_cluster.engine.outcome import Findings, Journal, Outcome
from stream_cluster.engine.samples import Sample
from stream_cluster.engine.sources import Sensors, Turns
from stream_cluster.messages import Batch
from stream_cluster.models.cobweb import Cobweb
from stream_cluster.models.minibatch import MiniBatchKMeans
from stream_cluster.readings.evidence import Evidence
from stream_cluster.readings.partitions import Partitions
from stream_cluster.readings.reader import ReadBatch
from stream_cluster.readings.roles import Roles
from stream_cluster.readings.table import Table
from stream_cluster.readings.times import to_iso
from stream_cluster.records import (
    EventRecord,
    TopicSource,
    encode_labels,
    shown_times,
    to_event_record,
    to_verdicts,
)
from stream_cluster.settings import Settings
from stream_cluster.tracking.description import Event

_MAX_HELD_READINGS = 256

Happening = tuple[int, str, Event]
"""The row that caused an event, and the model that had it."""


class Engine:
    """The roles and models are shared by all partitions, and are what a snapshot holds.

    `partitions` holds the joins, which are saved by whoever has the partition.
    """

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
        self._learned = 0  # Readings given to the models, which leaves out those with no feature to go on.
        self._sensors = Sensors([])
        self._turns = Turns()
        self._held: list[Table] = []  # The first readings, until some field is a feature.

    @property
    def count(self) -> int:
        """How many readings it has taken in."""
        return self.roles.count

    @property
    def cobweb(self) -> Cobweb:
        return cast(Cobweb, self.models["cobweb"])

    @property
    def kmeans(self) -> MiniBatchKMeans:
        return cast(MiniBatchKMeans, self.models["kmeans"])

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
        findings = Findings(self.models, self._settings.infer)
        journal = Journal(read.tables, read.batch.partition)
        if learn:
            self.roles.note_left_out(read.left_out)
            parts, happened = self._learn(journal, findings)
        else:
            parts, happened = read.tables, []
            for table in parts:
                self.roles.identify(table)
                self._label(table, findings, learn=False)
        sensors = [sensor for part in parts for sensor in part.sensors]
        own_times = np.concatenate([np.empty(0), *(part.times for part in parts)])
        times = shown_times(read, own_times)
        labels = findings.labels()
        verdicts = {name: to_verdicts(*each) for name, each in labels.items()}
        return Outcome(
            labels=encode_labels(read, sensors, times, verdicts, findings.inferred),
            origins=read.origins,
            dead_letters=read.dead_letters,
            skipped=read.skipped,
            timed=not np.isnan(own_times).all(),
            events=[to_event_record(name, event, read, row, times[row]) for row, name, event in happened],
            outliers={name: int(np.count_nonzero(each.outlier)) for name, each in labels.items()},
            misfits=labels["cobweb"].outlier | (labels["cobweb"].cluster < 0),
            invalid=findings.invalid,
            readings=journal,
        )

    def learn_sample(self, sample: Sample, topic: str) -> tuple[Journal, list[EventRecord]]:
        """Learn readings of `topic` that another engine has labelled."""
        journal = Journal([sample.table], sample.partition)
        parts, happened = self._learn(journal, Findings(self.models))
        events = []
        for row, name, event in happened:
            own_times = np.concatenate([part.times for part in parts])
            (time,) = to_iso(np.where(np.isnan(own_times), sample.sent, own_times)[[row]])
            source = TopicSource(topic, sample.partition, int(sample.offsets[row]))
            what = event.kind, event.cluster, event.others
            events.append(EventRecord(name, *what, time, source, event.readings, event.description))
        return journal, events

    def pack_readings(self, readings: Journal) -> bytes:
        return snapshot.pack(readings)

    def replay(self, packed: bytes) -> None:
        """Learn packed readings as `label` did. Their labels and events were published then."""
        journal = snapshot.unpack(packed)
        tables = [Table(**table) for table in journal["tables"]]
        self._learn(Journal(tables, journal["partition"]), Findings(self.models))

    def snapshot(self) -> bytes:
        return snapshot.pack(
            {
                **saved_settings.to_state(self._settings),
                "learned": self._learned,
                "models": {name: model.to_state() for name, model in self.models.items()},
                "roles": self.roles.to_state(),
                "sensors": self._sensors.names(),
                "turns": self._turns,
                "held": self._held,
            }
        )

    @classmethod
    def restore(cls, settings: Settings | None, data: bytes) -> "Engine":
        """With no settings, take those that the model was learned with."""
        state = snapshot.unpack(data)
        saved = saved_settings.from_state(state)
        settings = settings or saved
        engine = cls(settings)
        engine._load(state, saved_settings.field_rules(saved) != saved_settings.field_rules(settings))
        engine._learned = state["learned"]
        engine._sensors = Sensors(state["sensors"])
        engine._turns = msgspec.convert(state["turns"], Turns)
        engine._held = [Table(**table) for table in state["held"]]
        return engine

    def labelling_model(self) -> bytes:
        """As little as another engine needs to label as this one does now."""
        roles = self.roles.to_state()
        roles["evidence"] = {
            name: Evidence(each.born, each.due, usual=each.usual, learned_as=each.learned_as)
            for name, each in roles["evidence"].items()
        }
        models = {
            "cobweb": self.cobweb.to_state(lean=True, tree=self._settings.infer),
            "kmeans": self.kmeans.to_state(lean=True),
        }
        return snapshot.pack({**saved_settings.to_state(self._settings), "models": models, "roles": roles})

    def adopt(self, labelling_model: bytes) -> None:
        """Label with another engine's model from now on, and never learn again. The joins stay."""
        self._load(snapshot.unpack(labelling_model), rules_changed=False)

    def _load(self, state: dict[str, Any], rules_changed: bool) -> None:
        saved_settings.require_agreement(saved_settings.from_state(state), self._settings)
        for name, model in self.models.items():
            self.models[name] = type(model).from_state(state["models"][name])
        self.roles = Roles.from_state(self._settings, state["roles"], rules_changed)

    def _learn(self, journal: Journal, findings: Findings) -> tuple[list[Table], list[Happening]]:
        """Return the readings with their sensors and times filled in, and the events."""
        if journal.tables:
            gap = self._turns.begin(journal.partition, self._learned)
            for model in self.models.values():
                model.expect_gaps(gap)
        parts: list[Table] = []
        happened: list[Happening] = []
        rows = 0
        for table in journal.tables:
            for part in self.roles.observe(table):
                parts.append(part)
                self._label(part, findings, learn=True)
                rows += len(part)
                for name, event in self._pop_events():
                    # An event among the held readings comes to light at the reading that releases them.
                    later_readings = min(self._learned - event.readings, len(part) - 1)
                    happened.append((rows - 1 - later_readings, name, event))
        return parts, happened

    def _label(self, table: Table, findings: Findings, learn: bool) -> None:
        features: dict[str, Any] = self.roles.features(table, findings.invalid)
        if not features:
            if room := learn and _MAX_HELD_READINGS - sum(map(len, self._held)):
                self._held.append(table[:room])
            findings.add_unlabelled(len(table))
            return
        if learn:
            held, self._held = self._held, []
            for early in held:
                unpublished = Findings(self.models)
                self._label(early, unpublished, learn=True)
                findings.invalid += unpublished.invalid
        sensors = self._sensors.count(table.sensors) if learn else np.ones(len(table), np.int64)
        times = (
            table.times if table.sent is None else np.where(np.isnan(table.times), table.sent, table.times)
        )
        for name, model in self.models.items():
            if findings.inferred is not None and isinstance(model, Cobweb):
                labels, inferred = model.label_and_infer(
                    features, learn=learn, weights=table.weights, times=times, sensors=sensors
                )
                findings.inferred += inferred
            else:
                labels = model.label_many(
                    features, learn=learn, weights=table.weights, times=times, sensors=sensors
                )
            findings.add(name, labels)
        self._learned += learn * len(table)

    def _pop_events(self) -> list[tuple[str, Event]]:
        events = [(name, event) for name, model in self.models.items() for event in model.pop_events()]
        return sorted(events, key=lambda pair: pair[1].readings)
