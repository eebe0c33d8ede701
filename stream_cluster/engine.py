"""Messages in, label records out. It does no I/O, and the worker, `demo` and `label` all share it.

The same readings in the same order give the same labels, however they are cut into batches and wherever a
snapshot and restore falls.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_cluster import snapshot
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch, DeadLetter
from stream_cluster.models.cobweb import Cobweb
from stream_cluster.models.minibatch import MiniBatchKMeans
from stream_cluster.readings.reader import ReadBatch, read_batch
from stream_cluster.readings.roles import Roles
from stream_cluster.readings.table import Table
from stream_cluster.records import NO_VERDICT, Verdict, encode_labels, to_verdicts
from stream_cluster.settings import Settings

MAX_COUNTED_SENSORS = 100_000
_MAX_HELD_READINGS = 256


class Outcome(NamedTuple):
    labels: list[bytes]
    origins: Sequence[int]
    """For each label, its message's place in the batch."""
    dead_letters: list[DeadLetter]
    skipped: int
    events: list[bytes]
    readings: list[Table]
    """What `pack_readings` takes."""


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.models: dict[str, Cobweb | MiniBatchKMeans] = {
            "cobweb": Cobweb(),
            "kmeans": MiniBatchKMeans(n_clusters=settings.k),
        }
        self.roles = Roles()
        self._k = settings.k
        self._sensors: dict[str | None, None] = {None: None}  # An ordered set. None is not counted.
        self._held: list[Table] = []  # The first readings, until some field is a feature.

    @property
    def count(self) -> int:
        """How many readings it has taken in."""
        return self.roles.count

    def process(self, batch: Batch) -> Outcome:
        return self.label(self.read(batch))

    def read(self, batch: Batch) -> ReadBatch:
        """Turn bytes into flat readings. This changes no state."""
        return read_batch(batch)

    def label(self, read: ReadBatch) -> Outcome:
        """Label each reading and then learn it."""
        parts: list[Table] = []
        verdicts: dict[str, list[Verdict]] = {name: [] for name in self.models}
        for table in read.tables:
            for part in self.roles.observe(table):
                parts.append(part)
                for name, own in self._learn(part).items():
                    verdicts[name] += own
        sensors = [sensor for part in parts for sensor in part.sensors]
        times = np.concatenate([np.empty(0), *(part.times for part in parts)])
        labels = encode_labels(read, sensors, times, verdicts)
        return Outcome(labels, read.origins, read.dead_letters, read.skipped, self._pop_events(), read.tables)

    def pack_readings(self, readings: list[Table]) -> bytes:
        return snapshot.pack(readings)

    def replay(self, packed: bytes) -> None:
        """Learn packed readings as `label` did. Their labels and events were published then."""
        for table in snapshot.unpack(packed):
            for part in self.roles.observe(Table(**table)):
                self._learn(part)
        self._pop_events()

    def snapshot(self) -> bytes:
        return snapshot.pack(
            {
                "k": self._k,
                "models": {name: model.to_state() for name, model in self.models.items()},
                "roles": self.roles.to_state(),
                "sensors": list(self._sensors),
                "held": self._held,
            }
        )

    @classmethod
    def restore(cls, settings: Settings, data: bytes) -> "Engine":
        state = snapshot.unpack(data)
        if state["k"] != settings.k:
            wanted = "without --k" if state["k"] is None else f"with --k {state['k']}"
            raise UserError(
                f"the saved model was learned {wanted}; run {wanted} to go on with it, "
                "or choose a new output topic and group to learn a new one"
            )
        engine = cls(settings)
        for name, model in engine.models.items():
            engine.models[name] = type(model).from_state(state["models"][name])
        engine.roles = Roles.from_state(state["roles"])
        engine._sensors = dict.fromkeys(state["sensors"])
        engine._held = [Table(**table) for table in state["held"]]
        return engine

    def _learn(self, table: Table) -> dict[str, list[Verdict]]:
        features: dict[str, Any] = self.roles.features(table)
        if not features:
            if room := _MAX_HELD_READINGS - sum(map(len, self._held)):
                self._held.append(table[:room])
            return {name: [NO_VERDICT] * len(table) for name in self.models}
        held, self._held = self._held, []
        for early in held:
            self._learn(early)
        sensors = self._count_sensors(table.sensors)
        verdicts = {}
        for name, model in self.models.items():
            labels = model.label_many(features, times=table.times, sensors=sensors)
            verdicts[name] = to_verdicts(labels.cluster, labels.score, labels.outlier)
        return verdicts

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

    def _pop_events(self) -> list[bytes]:
        events = [(name, event) for name, model in self.models.items() for event in model.pop_events()]
        events.sort(key=lambda pair: pair[1].readings)
        return [
            msgspec.json.encode({"model": name, **msgspec.structs.asdict(event)}) for name, event in events
        ]
