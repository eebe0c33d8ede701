"""Each shape of message, as a stream with three regimes, is clustered right with default settings."""

import json
import random
import uuid
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from stream_cluster.engine import Engine
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings

REGIMES = [(21.0, 100_900, "idle"), (48.0, 131_000, "run"), (66.0, 112_000, "run")]


class Sample(NamedTuple):
    """What a device knows when it reports."""

    number: int
    device: int
    turn: int
    seconds: int
    temp: float
    pressure: int
    mode: str
    energy: float
    chance: random.Random

    @property
    def name(self):
        return f"press-{self.device}"

    @property
    def iso(self):
        return datetime.fromtimestamp(self.seconds, UTC).isoformat()

    @property
    def values(self):
        return {"temp": self.temp, "pressure": self.pressure}

    @property
    def radio(self):
        return {"rssi": -60 - 9 * self.device - self.chance.randrange(3), "snr": 9.5 - 3 * (self.device % 3)}

    @property
    def uid(self):
        return str(uuid.UUID(int=self.chance.getrandbits(128)))


def plant(count, devices):
    """Samples and their regimes. Each device stays in a regime for about 40 turns."""
    chance = random.Random(0)
    regimes = [device % 3 for device in range(devices)]
    energy = [chance.uniform(0, 90_000) for _ in regimes]
    for number in range(count):
        turn, device = divmod(number, devices)
        if chance.random() < 1 / 40:
            regimes[device] = chance.randrange(3)
        temp, pressure, mode = REGIMES[regimes[device]]
        energy[device] += chance.uniform(0, temp / 10)
        measured = round(chance.gauss(temp, 1), 2), round(chance.gauss(pressure, 900)), mode
        yield (
            Sample(number, device, turn, 1_800_000_000 + number, *measured, energy[device], chance),
            regimes[device],
        )


SHAPES = {
    "flat": lambda s: {"sensor": s.name, "time": s.iso, **s.values, "mode": s.mode},
    "strings": lambda s: (
        {"SensorID": f"{s.device:04}", "TS": str(s.seconds), "fw": f"3.{s.device % 2}0"}
        | {"temp": str(s.temp), "pressure": f"{s.pressure:.4e}", "lux": s.chance.choice(["", "N/A", None])}
    ),
    "counters": lambda s: (
        {"asset": 7100 + 13 * s.device, "n": s.turn % 300, "kwh": round(s.energy, 1)}
        | {"starts": 40 * s.device + s.turn // 90, "stamp": s.seconds * 10**6, "ref": s.uid, **s.values}
    ),
    "foreign names": lambda s: (
        {"anlage": s.name, "zeit": s.iso, "zaehler": round(s.energy, 2)}
        | {
            "waerme": s.temp,
            "druck": s.pressure,
            "notiz": f"Runde {s.turn} ohne Befund, Schicht {s.number % 7}",
        }
    ),
    "nested arrays": lambda s: (
        {"meta": {"serial": s.name, "seq": s.number}, "t": s.seconds * 1000}
        | {"probes": [s.temp, s.temp + s.chance.gauss(3, 1)], "line": {"in": {"pa": s.pressure}}}
    ),
    "telegraf": lambda s: (
        {"name": "press", "timestamp": s.seconds * 10**9}
        | {
            "tags": {"host": f"gw{s.device % 2}", "rig": s.name},
            "fields": s.values | {"uptime": 999 * s.device + 6 * s.turn},
        }
    ),
    "zigbee": lambda s: (
        s.values
        | {"battery": 99 - 11 * s.device, "voltage": 3050 - 70 * s.device, "linkquality": 40 + 35 * s.device}
    ),
    "things stack": lambda s: {
        "end_device_ids": {"device_id": s.name},
        "received_at": s.iso,
        "uplink_message": {"f_port": 1 + s.device % 2, "f_cnt": s.turn, "decoded_payload": s.values}
        | {"rx_metadata": [s.radio], "settings": {"frequency": str(868_100_000 + 200_000 * (s.number % 5))}},
    },
    "chirpstack": lambda s: (
        {"deduplicationId": s.uid, "time": s.iso, "dr": s.device % 4, "fCnt": s.turn}
        | {
            "deviceInfo": {"deviceName": s.name, "devEui": f"{s.device:016x}"},
            "object": s.values,
            "rxInfo": [s.radio],
        }
    ),
    "thingsboard": lambda s: {s.name: [{"ts": s.seconds * 1000, "values": s.values}]},
    "connect": lambda s: {
        "schema": {"type": "struct", "version": 1, "fields": [{"field": "temp", "type": "double"}]},
        "payload": {"pk": s.number, "unit_id": s.device, "taken": s.seconds * 1000, **s.values},
    },
    "cloudevents": lambda s: (
        {"specversion": "1.0", "id": str(s.number), "source": f"/hall/{s.name}"}
        | {"type": "press.sample", "time": s.iso, "data": s.values}
    ),
    "senml": lambda s: [
        {"bn": f"{s.name}:", "bt": s.seconds, "n": "total", "s": s.energy},
        *s.chance.sample([{"n": name, "v": value} for name, value in s.values.items()], 2),
    ],
    "list of metrics": lambda s: (
        {"gateway": s.name, "sent": s.iso}
        | {
            "readings": s.chance.sample(
                [{"name": name, "value": value} for name, value in s.values.items()], 2
            )
        }
    ),
    "batch": lambda s: {
        "device": s.name,
        "samples": [{"ts": s.seconds + n / 4, **s.values} for n in range(3)],
    },
    "one metric each": lambda s: tuple(
        {"device": s.name, "metric": name, "value": value, "ts": s.seconds}
        for name, value in s.values.items()
    ),
    "mqtt bridge": lambda s: tuple(
        {"topic": f"plant/{s.name}/{name}", "payload": str(value), "qos": 0, "retain": False, "ts": s.seconds}
        for name, value in s.values.items()
    ),
    "opc ua nodes": lambda s: tuple(
        {
            "NodeId": f"ns=2;s={s.name}.{name}",
            "DisplayName": name,
            "Value": {"Value": value, "SourceTimestamp": s.iso},
        }
        for name, value in s.values.items()
    ),
    "historian tags": lambda s: tuple(
        {"asset": s.name, "tag": name, "val": value, "quality": 192, "timestamp": s.iso}
        for name, value in s.values.items()
    ),
    "home assistant": lambda s: tuple(
        {"entity_id": f"sensor.boiler_{name}", "state": str(value), "last_updated": s.iso}
        | {"attributes": {"friendly_name": name}, "last_changed": s.iso, "context": {"id": s.uid}}
        for name, value in s.values.items()
    ),
}


def scores(make, count=3000, devices=6):
    """Each model's ARI after the first quarter. `make` gives a message, or a tuple of them."""
    values, keys, truth = [], [], []
    for sample, regime in plant(count, devices):
        made = make(sample)
        for message in made if isinstance(made, tuple) else [made]:
            values.append(json.dumps(message).encode())
            keys.append(sample.name.encode())
            truth.append(regime)
    size = len(values)
    outcome = Engine(Settings()).process(
        Batch("t", 0, list(range(size)), values, keys, [None] * size, [-1] * size)
    )
    assert outcome.dead_letters == []
    records = [json.loads(label) for label in outcome.labels[len(outcome.labels) // 4 :]]
    expected = [truth[record["source"]["offset"]] for record in records]
    return [
        adjusted_rand_score(expected, [str(record[model]["cluster"]) for record in records])
        for model in ("cobweb", "kmeans")
    ]


@pytest.mark.parametrize("shape", SHAPES)
def test_shape(shape):
    assert min(scores(SHAPES[shape], devices=1 if shape == "home assistant" else 6)) >= 0.9


def test_counters_in_a_fleet_where_no_device_repeats_early():
    assert min(scores(SHAPES["counters"], count=20_000, devices=2000)) >= 0.9


def test_gaps_and_error_codes_cost_little():
    def clean(s):
        return SHAPES["flat"](s) | {"amps": s.chance.gauss(s.temp / 4, 0.5)}

    def dirty(s):
        message = clean(s)
        for name in ("temp", "pressure", "mode", "amps"):
            draw = s.chance.random()
            if draw < 0.1:
                del message[name]
            elif draw < 0.11 and name != "mode":
                message[name] = s.chance.choice([-999, -127, 65535, 1e30])
        return message

    assert min(scores(dirty)) >= max(scores(clean)) - 0.05


def test_a_sensor_with_many_metrics_keeps_its_few_regimes():
    """Joined readings repeat each other, and each round would pass for a tight cluster."""
    rng = np.random.default_rng(1)
    centres, regimes = 50 + 10 * rng.normal(size=(4, 20)), np.repeat(rng.integers(4, size=40), 40)
    values = [
        json.dumps({"sensor": "kiln", "metric": f"m{metric}", "value": value}).encode()
        for row in rng.normal(centres[regimes]).round(2).tolist()
        for metric, value in enumerate(row)
    ]
    labels = Engine(Settings()).process(Batch.from_lines(list(range(len(values))), values)).labels
    ids = [str(json.loads(label)["cobweb"]["cluster"]) for label in labels]
    assert adjusted_rand_score(np.repeat(regimes, 20)[16_000:], ids[16_000:]) > 0.9


def test_a_lost_metric_does_not_make_clusters_of_two_rounds_mixed():
    rng = np.random.default_rng(0)
    values = [
        json.dumps(
            {"sensor": "kiln", "metric": name, "value": rng.normal(level), "ts": 1.8e9 + 60 * minute}
        ).encode()
        for minute, level in enumerate(np.repeat(20 * rng.integers(2, size=400), 5))
        for name in ("temp", "flow", "load")
    ]
    del values[90]
    engine = Engine(Settings())
    engine.process(Batch.from_lines(list(range(len(values))), values))
    assert len(engine.cobweb.clusters()) == len(engine.kmeans.clusters()) == 2


def test_rounds_further_apart_than_the_join_age_are_learned_whole():
    values = [
        json.dumps({"sensor": "tank", "metric": name, "value": 1.5, "ts": 1.8e9 + 7200 * turn}).encode()
        for turn in range(5)
        for name in ("temp", "flow", "load")
    ]
    (table,) = Engine(Settings()).read(Batch.from_lines(list(range(15)), values)).tables
    assert table.weights[6:].tolist() == [0, 0, 1] * 3
