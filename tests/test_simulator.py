import json

import numpy as np

from stream_cluster.engine import Engine
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant


def test_the_stream_depends_on_the_seed_and_not_on_how_it_is_taken():
    plant = Plant(seed=1)
    pieces = [value for count in (1, 999, 0, 2000) for value in plant.take(count).values]
    assert pieces == Plant(seed=1).take(3000).values
    assert pieces != Plant(seed=2).take(3000).values


def test_messages_are_keyed_by_pump_and_do_not_hold_the_truth():
    keys, values, truth = Plant(pumps=3, story=1000).take(1000)
    assert [json.loads(value)["sensor"].encode() for value in values] == keys
    assert len(set(keys)) == 3
    assert "cavitation" in truth
    assert not any(b"cavitation" in value for value in values)


def test_one_regime_appears_one_leaves_and_returns_and_one_drifts():
    _, values, truth = Plant(story=20_000).take(20_000)
    early, middle, late = set(truth[:4000]), set(truth[8000:13_000]), set(truth[16_000:])
    assert early == {"idle", "normal", "high load", "flushing"}
    assert middle == {"idle", "normal", "high load", "cavitation"}
    assert late == early | middle

    def warming(regime):
        temperatures = [
            json.loads(v)["temp_c"] for v, name in zip(values, truth, strict=True) if name == regime
        ]
        return np.mean(temperatures[-500:]) - np.mean(temperatures[:500])

    assert warming("high load") > 8
    assert abs(warming("normal")) < 1


def test_no_reading_is_labelled_with_an_id_that_was_merged_away():
    readings = Plant(story=20_000).take(20_000).values
    outcome = Engine(Settings()).process(Batch.from_lines(list(range(len(readings))), readings))
    ids = [json.loads(label)["cobweb"]["cluster"] for label in outcome.labels]
    assert len(set(ids[1000:])) == 5
