"""The half-life, inference and event records."""

import json
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

from stream_cluster.engine import Engine
from stream_cluster.errors import UserError
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings
from tests.test_engine import LENGTH, batch, dirty_stream, pieces, published

START = 1_798_881_247
HOURLY = Settings(half_life=timedelta(hours=1))


def two_regimes(count):
    noise = np.random.default_rng(0).normal(size=(count, 2)).tolist()
    return [
        {"temp": 20 + 40 * (i % 2) + a, "flow": 5 + 30 * (i % 2) + b, "mode": ("idle", "run")[i % 2]}
        for i, (a, b) in enumerate(noise)
    ]


def messages(readings):
    return [json.dumps(reading).encode() for reading in readings]


def stamped(values, start, seconds_apart):
    plain = batch(values, start)
    stamps = [1000 * (START + seconds_apart * offset) for offset in plain.offsets]
    return Batch(plain.topic, 0, plain.offsets, values, plain.keys, plain.headers, stamps)


def clusters_after(settings, readings, seconds_apart):
    engine = Engine(settings)
    engine.process(stamped(messages(readings), 0, seconds_apart))
    return [model.clusters() for model in engine.models.values()]


def test_a_duration_follows_the_readings_time_or_else_the_messages():
    readings = two_regimes(1500)
    timed = [reading | {"ts": START + 10 * i} for i, reading in enumerate(readings)]
    by_message = clusters_after(HOURLY, readings, 10)
    assert by_message == clusters_after(HOURLY, timed, 0)
    assert by_message != clusters_after(HOURLY, readings, 1)


def test_a_short_half_life_forgets_sooner():
    readings = two_regimes(2000) + two_regimes(1000)[::2]
    for short, long in zip(
        *(clusters_after(Settings(half_life=n), readings, 0) for n in (200, 20_000)), strict=True
    ):
        assert max(c.share for c in short) > 0.85 > max(c.share for c in long)


def test_the_journal_replays_message_timestamps():
    values, live = messages(two_regimes(1500)), Engine(HOURLY)
    replayed = Engine.restore(None, live.snapshot())
    for start, stop in pairwise([0, 7, 40, 900, 1500]):
        outcome = live.process(stamped(values[start:stop], start, 10))
        replayed.replay(live.pack_readings(outcome.readings))
        replayed = Engine.restore(HOURLY, replayed.snapshot())
    assert replayed.snapshot() == live.snapshot()


@pytest.mark.parametrize(
    ("saved", "given", "advice"),
    [
        (timedelta(hours=1), 3600, "with --half-life 1h"),
        (500, None, "with --half-life 500"),
        (None, 5, "without --half-life"),
    ],
)
def test_a_model_learned_with_another_half_life_is_refused(saved, given, advice):
    with pytest.raises(UserError, match=advice):
        Engine.restore(Settings(half_life=given), Engine(Settings(half_life=saved)).snapshot())


def test_infer_fills_in_what_a_reading_lacks():
    readings = [*two_regimes(1000), {"temp": 60.2}, {"temp": 20, "flow": "N/A", "mode": "idle"}]
    labels = Engine(Settings(infer=True)).process(batch(messages(readings))).labels
    *whole, hot, cold = (json.loads(label)["inferred"] for label in labels)
    assert whole == [{}] * 1000
    assert hot == {"flow": pytest.approx(35, abs=2), "mode": "run"}
    assert cold == {"flow": pytest.approx(5, abs=2)}


def test_infer_changes_no_label_and_batch_cuts_change_no_inference():
    values, cut = dirty_stream(1), Engine(Settings(infer=True))
    labels, events = published([Engine(Settings(infer=True)).process(batch(values))])
    assert published([cut.process(p) for p in pieces(values, range(0, LENGTH, 37))]) == (labels, events)
    records = list(map(json.loads, labels))
    assert sum(bool(record.pop("inferred")) for record in records) > 100
    assert records == list(map(json.loads, Engine(Settings()).process(batch(values)).labels))


def test_an_event_names_the_reading_at_which_it_happened():
    readings = two_regimes(1500)
    for reading in readings[1000::3]:
        reading["temp"] += 500
    values = messages(readings)
    whole, engine, singly = Engine(Settings()).process(stamped(values, 0, 1)), Engine(Settings()), []
    for offset, value in enumerate(values):
        outcome = engine.process(stamped([value], offset, 1))
        for event in outcome.events:
            record, label = json.loads(event.encode()), json.loads(outcome.labels[0])
            assert (record["time"], record["source"]) == (label["time"], label["source"])
            assert record["description"]["id"] == record["cluster"]
        singly += outcome.events
    assert singly == whole.events
    assert {e.model for e in singly if e.kind == "born" and e.source.offset > 1000} == {"cobweb", "kmeans"}


def test_an_events_log_line_holds_no_control_character():
    readings = [{"a\x1b[2J\nb": reading["temp"]} for reading in two_regimes(300)]
    lines = [event.log_line() for event in Engine(Settings()).process(batch(messages(readings))).events]
    assert all(line.isprintable() for line in lines)
    assert any(r"a\u001b[2J\nb high" in line for line in lines)
