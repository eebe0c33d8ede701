"""Readings and messages of many shapes, made from seeds."""

import itertools

import msgspec
import numpy as np

START_MS = 1_798_881_247_000


def regimes(count, features=8, clusters=8, seed=0):
    """Gaussian regimes in unlike units. The seed changes the readings, not the regimes."""
    layout, rng = np.random.default_rng(clusters), np.random.default_rng(seed)
    centres = layout.uniform(-1, 1, (clusters, features)) * 4 * clusters ** (1 / min(features, 3))
    readings = centres[rng.integers(clusters, size=count)] + rng.normal(size=(count, features))
    return (readings + 100) * 10 ** layout.uniform(-1, 2, features)


def words(count, attributes=16):
    """Four classes, each with its own usual value of every attribute."""
    rng = np.random.default_rng(0)
    usual = rng.integers(4, size=(4, attributes))[rng.integers(4, size=count)]
    codes = np.where(rng.random(usual.shape) < 0.75, usual, rng.integers(4, size=usual.shape))
    return {f"a{j}": ["abcd"[code] for code in column] for j, column in enumerate(codes.T.tolist())}


def readings(count, features=8, clusters=8, sensors=100):
    """Flat readings with a sensor and an ISO time. With 8 features, their JSON takes about 150 bytes."""
    names = [f"f{j}" for j in range(features)]
    times = np.datetime_as_string((START_MS + 10 * np.arange(count)).view("M8[ms]"), timezone="UTC").tolist()
    for number, row in enumerate(regimes(count, features, clusters).round(2)):
        values = dict(zip(names, row.tolist(), strict=True))
        yield {"sensor": f"s{number % sensors}", "time": times[number], **values}


def mixed(count):
    for each in readings(count):
        yield each | {"mode": "run" if int(each["f0"]) % 2 else "idle", "door": each["f1"] % 2 > 1}


def sparse(count):
    """Each reading has about a quarter of 32 fields."""
    kept = np.random.default_rng(0).random((count, 34)) < [1, 1, *[0.25] * 32]
    for each, keep in zip(readings(count, 32), kept, strict=True):
        yield dict(itertools.compress(each.items(), keep.tolist()))


def nested(count):
    for each in readings(count):
        sensor, time, *values = each.values()
        motor = dict(zip(("amps", "volts", "rpm"), values, strict=False))
        yield {
            "sensor": sensor,
            "time": time,
            "motor": motor,
            "bearing": {"temp": values[3], "axes": values[4:]},
        }


def enveloped(count):
    for number, each in enumerate(readings(count)):
        head = {"specversion": "1.0", "type": "reading", "id": f"e{number}", "source": each.pop("sensor")}
        yield head | {"time": each.pop("time"), "data": each}


def one_metric(count):
    """Each sensor stays in its regime."""
    centres = regimes(100)
    noise = np.random.default_rng(1).normal(1, 0.002, count)
    for number in range(count):
        sensor, metric = number // 8 % 100, number % 8
        value = round(float(centres[sensor, metric] * noise[number]), 2)
        yield {"sensor": f"s{sensor}", "ts": START_MS + 10 * number, "metric": f"f{metric}", "value": value}


def encoded(documents):
    return list(map(msgspec.json.encode, documents))
