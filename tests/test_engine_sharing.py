"""What one engine passes to another: samples, and a model to label with."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_cluster.engine import Engine
from stream_cluster.engine.samples import Sample, candidates, draw
from stream_cluster.engine.sources import Turns
from stream_cluster.messages import Batch
from stream_cluster.settings import Settings
from stream_cluster.simulator import Plant
from stream_cluster.snapshot import unpack
from stream_cluster.worker.sampling import Parcel, pack

VALUES = Plant(story=5000).take(5000).values


def batch(start, stop, partition=0, values=VALUES):
    nothing = [None] * (stop - start)
    offsets = list(range(start, stop))
    return Batch("in", partition, offsets, values[start:stop], nothing, nothing, [-1] * (stop - start))


@pytest.mark.parametrize("infer", [False, True])
def test_an_adopted_model_labels_as_its_source_does(infer):
    leader, follower = Engine(Settings(infer=infer)), Engine(Settings(infer=infer))
    follower.adopt(leader.labelling_model())
    assert follower.label(follower.read(batch(0, 10)), learn=False).misfits.all()
    leader.process(batch(0, 4000))
    follower.adopt(leader.labelling_model())
    gappy = [json.dumps(json.loads(value) | {"temp": None}).encode() for value in VALUES]
    for values in (VALUES, gappy):
        ours, theirs = (e.label(e.read(batch(4000, 4200, 1, values)), False) for e in (leader, follower))
        assert ours.labels == theirs.labels
    assert infer or len(leader.labelling_model()) < len(leader.snapshot()) / 10


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 5000), st.integers(0, 700), st.integers(2000, 200_000))
def test_a_sample_is_bounded_and_stands_for_all_its_readings(count, odd, room):
    misfits = np.arange(count) >= count - odd
    samples = draw(candidates(Engine(Settings()).read(batch(0, count)), misfits), 500)
    records = pack(Parcel(samples, {0: count}, True), room)
    assert max(map(len, records)) <= room
    parcels = list(map(unpack, records))
    assert [parcel[1:] for parcel in parcels] == [[{}, False]] * (len(parcels) - 1) + [[{0: count}, True]]
    samples = [Sample.from_state(state) for parcel in parcels for state in parcel[0]]
    offsets = np.concatenate([each.offsets for each in samples])
    assert len(offsets) == min(count, 500)
    assert (np.diff(offsets) > 0).all()
    if count > 500:
        weights = np.concatenate([each.table.weights for each in samples])
        assert weights.sum() == pytest.approx(count)
        assert np.count_nonzero(misfits[offsets] & (weights == 1)) >= min(misfits.sum(), 250)


def test_a_replay_of_turns_and_samples_gives_the_same_state():
    live = Engine(Settings())
    live.process(batch(0, 500))
    replayed, journals = Engine.restore(Settings(), live.snapshot()), []
    for start in range(500, 4500, 1000):
        journals.append(live.process(batch(start, start + 300)).readings)
        for sample in draw(
            candidates(live.read(batch(start + 300, start + 1000, 1)), np.zeros(700, bool)), 200
        ):
            journals.append(live.learn_sample(sample, "in")[0])
    for journal in journals:
        replayed.replay(live.pack_readings(journal))
    assert replayed.snapshot() == live.snapshot()
    assert sum(cluster.size for cluster in live.cobweb.clusters()) > 1.4 * live.count


def test_the_gap_between_turns_is_the_longest_recent_one():
    turns = Turns()
    assert [turns.begin(0, count) for count in (0, 9000)] == [0, 0]
    assert [turns.begin(1, 10_000), turns.begin(0, 15_000), turns.begin(1, 15_010)] == [0, 5000, 5000]
    gaps = [turns.begin(turn % 2, 15_020 + 10 * turn) for turn in range(5000)]
    assert (gaps[1000], gaps[-1]) == (5000, 10)
