"""Two groups of real workers under one real Prometheus, through a story whose truth is known."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import numpy as np

from stream_cluster.kafka import connect
from stream_cluster.settings import Settings
from tests.monitoring.grafana import Screen
from tests.support.broker import free_port
from tests.support.fleet import MODELS, Fleet
from tests.support.prometheus import SCRAPE_SECONDS, answers, running_prometheus

ALERTS_FILE = Path(__file__).parents[2] / "deploy" / "prometheus" / "alerts.yml"

TEMP = 'oil.temp "in" (°C)|it\'s \\d+'
FIELDS, SPREADS = ("flow", "pressure", TEMP), (0.04, 2000, 1)
REGIMES = {
    "idle": ("standby", (0.5, 110_000, 20)),
    "load": ("running", (3.0, 450_000, 60)),
    "flush": ("cleaning", (2.0, 180_000, 35)),
    "surge": ("running", (1.2, 300_000, 85)),
}
RISE = 5  # Of TEMP in `load`, in spreads and degrees alike.
DEAD_LETTERS, ERROR_CODES = 200, 10
TANK_FIELDS, TANK_READINGS, SPIKES = ("flow", "level", "odd`name"), 1500, 210


class Group:
    """`regimes` has the true regime of each reading that was sent."""

    def __init__(self, stack, address, name, workers, *flags):
        self.fleet = stack.enter_context(Fleet(address, readings=20_000, partitions=workers))
        self.name, self.regimes = f"{name} {self.fleet.topic}", []
        self._producer = stack.enter_context(closing(connect(Settings(bootstrap_servers=address)).producer()))
        self.workers = {}
        for _ in range(workers):
            port = free_port()
            process = self.fleet.start(f"--group={self.name}", f"--metrics-port={port}", *flags)
            self.workers[f"127.0.0.1:{port}"] = process

    def send_bytes(self, values):
        for partition in range(count := len(self.workers)):
            self._producer.send(self.fleet.topic, values[partition::count], partition=partition)
        self._producer.flush()

    def send(self, regimes, readings):
        numbered = [{"seq": number} | each for number, each in enumerate(readings, len(self.regimes))]
        self.send_bytes(list(map(msgspec.json.encode, numbered)))
        self.regimes += regimes
        self.fleet.sent = len(self.regimes)
        self.fleet.drain()

    def cluster_of(self, regime, model="cobweb"):
        """The id that most of the regime's last readings were published with."""
        numbers = np.flatnonzero(np.array(self.regimes) == regime)[-100:]
        return str(np.bincount(self.fleet.ids[MODELS.index(model), numbers]).argmax())


class Story(ExitStack):
    """`moments` has the time at the end of each chapter."""

    def run(self, address):
        self._random, self.moments, self._start = np.random.default_rng(0), {}, time.time()
        self.pumps = Group(self, address, "pumps", 2, "--error-codes", "pressure=-1")
        self.tanks = Group(self, address, 'tanks "B" (it\'s \\w.*)', 1)
        targets = [*self.pumps.workers, *self.tanks.workers]
        # A slow start would rightly leave the alert for a worker that is not ready pending.
        self.pumps.fleet.wait_until(lambda: all(answers(f"http://{each}/readyz") for each in targets))
        self.prometheus = self.enter_context(running_prometheus(targets, ALERTS_FILE))
        self._await(
            "count(stream_cluster_commit_age_seconds) == 3 and count(stream_cluster_lag_messages) == 3"
        )
        self._mark("empty")

        self._fill(TANK_READINGS)
        for _ in range(6):
            self._pump({"idle": 0.25, "load": 0.5, "flush": 0.25})
        self._mark("steady")

        for rise in np.linspace(0, RISE, 6):
            self._pump({"idle": 0.25, "load": 0.75}, rise)
        for _ in range(6):
            self._pump({"idle": 0.2, "load": 0.5, "surge": 0.3}, RISE)
        self._mark("drifted")

        self._misbehave()
        self._mark("faulty")

        ((labels, _),) = self.prometheus.query(f"stream_cluster_leader{{instance!='{targets[-1]}'}} == 1")
        self._stop(self.pumps, labels["instance"])
        self._stop(self.tanks, targets[-1])
        self._await("count(stream_cluster_leader) == 1 and count(stream_cluster_readings_learned) == 1")
        self._mark("handed over")

    def screen(self, moment, **chosen):
        return Screen(
            self.prometheus, self._start, self.moments[moment], **{"group": self.pumps.name} | chosen
        )

    def _readings(self, regimes, rise):
        readings = []
        for regime in regimes:
            status, means = REGIMES[regime]
            values = self._random.normal(means, SPREADS) + np.array([0, 0, rise * (regime == "load")])
            readings.append(dict(zip(FIELDS, values.round(3).tolist(), strict=True)) | {"status": status})
        return readings

    def _pump(self, shares, rise=0):
        regimes = self._random.choice(list(shares), 500, p=list(shares.values())).tolist()
        self.pumps.send(regimes, self._readings(regimes, rise))

    def _fill(self, count, spikes=0):
        values = self._random.normal((7, 40, 90), size=(count, 3))
        heights = self._random.choice([-1, 1], spikes) * 10 ** self._random.uniform(2, 7, spikes)
        values[self._random.choice(count, spikes, replace=False), np.arange(spikes) % 3] += heights
        readings = [dict(zip(TANK_FIELDS, row, strict=True)) for row in values.round(2).tolist()]
        self.tanks.send(["full"] * count, readings)

    def _misbehave(self):
        """The tanks get spikes. The pumps get error codes, and messages that are not JSON."""
        self._fill(TANK_READINGS, SPIKES)
        self.pumps.send_bytes([b'{"flow": '] * DEAD_LETTERS)
        regimes = ["idle"] * ERROR_CODES
        self.pumps.send(regimes, [each | {"pressure": -1} for each in self._readings(regimes, RISE)])

    def _stop(self, group, instance):
        process = group.workers[instance]
        group.fleet.workers.remove(process)
        process.terminate()
        process.wait()

    def _await(self, expression):
        def holds():
            time.sleep(SCRAPE_SECONDS / 2)
            return self.prometheus.query(expression)

        self.pumps.fleet.wait_until(holds)

    def _mark(self, moment):
        """Wait until Prometheus has all that was sent, and its rules have seen it."""
        sent = len(self.pumps.regimes) + len(self.tanks.regimes)
        self._await(f"sum(last_over_time(stream_cluster_labels_total[1h])) == {sent}")
        time.sleep(4 * SCRAPE_SECONDS)  # The leader's view of the followers' last samples comes later.
        self.moments[moment] = round(time.time(), 3)
