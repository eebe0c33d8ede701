import json
import math
from itertools import pairwise

import pytest

from stream_cluster.engine import Engine
from stream_cluster.messages import Batch
from stream_cluster.readings import joining
from stream_cluster.readings.reader import read_batch
from stream_cluster.readings.values import as_list
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant
from stream_cluster.snapshot import pack, unpack

T = 1_800_000_000


def batch(messages, start=0):
    values = [json.dumps(message).encode() for message in messages]
    return Batch.from_lines(list(range(start, start + len(values))), values)


def rows(*messages):
    [table] = read_batch(batch(messages)).tables
    columns = {name: as_list(column) for name, column in table.columns.items()}
    return [
        (sensor, {name: column[row] for name, column in columns.items() if column[row] is not None})
        for row, sensor in enumerate(table.sensors)
    ]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"name": "m", "tags": {"a": "x", "b": "y"}, "fields": {"t": 1}}, [("x/y", {"fields.t": 1})]),
        ({"metrics": [{"name": "m", "tags": {"a": "x"}, "fields": {"t": 1}}]}, [("x", {"fields.t": 1})]),
        ({"schema": None, "payload": '{"t": 1}'}, [(None, {"payload.t": 1})]),
        ({"specversion": "1.0", "source": "/s", "type": "r", "data": {"t": 1}}, [("/s", {"data.t": 1})]),
        ({"a": [{"t": 1}, {"t": 2}], "b": [{"t": 3}]}, [("a", {"t": 1}), ("a", {"t": 2}), ("b", {"t": 3})]),
        ({"device": "d", "samples": [{"t": 1}]}, [("d", {"device": "d", "t": 1})]),
        ({"tags": [{"name": "t", "value": 1}, {"name": "p", "value": 2}]}, [(None, {"t": 1, "p": 2})]),
        ({"topic": "hall/oven/t", "value": 1}, [("hall/oven", {"t": 1})]),
        ({"type": "pump", "value": 1, "t2": 2}, [(None, {"type": "pump", "value": 1, "t2": 2})]),
        (
            [{"bn": "d:", "bv": 10, "n": "t", "v": 1}, {"n": "on", "vb": True}, {"n": "t", "v": 2, "t": 5}],
            [("d", {"t": 11, "on": True}), ("d", {"t": 12, "on": True})],
        ),
    ],
)
def test_a_message_gives_its_readings(message, expected):
    assert rows(message) == expected


def test_an_envelope_without_its_payload_is_refused():
    read = read_batch(batch([{"end_device_ids": {"device_id": "d"}, "join_accept": {"rssi": -90}}]))
    assert ([letter.reason for letter in read.dead_letters], read.tables) == (["no_payload"], [])


def test_cloudevents_headers_give_the_sensor_and_time():
    messages = batch([{"t": 1}])
    messages.headers = [[("ce_source", b"/fan"), ("ce_time", b"2027-01-15T08:00:00Z")]]
    [table] = read_batch(messages).tables
    assert (table.sensors, table.times.tolist()) == (["/fan"], [T])


def test_metrics_are_joined_for_each_sensor_until_they_are_too_old():
    sent = [("a", "t", 1, 0), ("b", "t", 2, 0), ("a", "p", 3, 10), ("a", "p", 4, 3700)]
    messages = [{"device": d, "metric": m, "value": v, "ts": T + t} for d, m, v, t in sent]
    assert rows(*messages) == [("a", {"t": 1}), ("b", {"t": 2}), ("a", {"t": 1, "p": 3}), ("a", {"p": 4})]


def test_a_join_forgets_silent_sensors_past_its_limit(monkeypatch):
    monkeypatch.setattr(joining, "MAX_JOINED_VALUES", 10)
    join = joining.Join(60)
    for sensor in range(100):
        join.apply((str(sensor), math.nan, {"t": 1.0}))
    assert [name for name, *_ in join.to_state()["sensors"]] == list(map(str, range(90, 100)))


def test_joins_survive_cuts_snapshots_and_replay():
    messages = [
        {"device": f"d{number % 7}", "metric": name, "value": value, "ts": T + number}
        for number, text in enumerate(Plant(story=300).take(300).values)
        for name, value in json.loads(text).items()
        if isinstance(value, float)
    ]
    whole = Engine(Settings()).process(batch(messages)).labels
    assert json.loads(whole[-1])["cobweb"]["cluster"] is not None
    engine, labels = Engine(Settings()), []
    for start, stop in pairwise([0, 1, 9, 33, 70, 500, len(messages)]):
        saved, join = engine.snapshot(), start and pack(engine.partitions.to_state(0))
        read = engine.read(batch(messages[start:stop], start))
        outcome = engine.label(read)
        labels += outcome.labels
        engine = Engine.restore(Settings(), saved)
        engine.replay(engine.pack_readings(outcome.readings))
        if join:
            engine.partitions.restore(0, unpack(join))
        engine.partitions.replay(0, unpack(pack(read.changes)))
    assert labels == whole

    saved = engine.snapshot()
    engine.partitions.forget()
    assert len(engine.label(engine.read(batch(messages)), learn=False).labels) == len(messages)
    assert engine.snapshot() == saved
