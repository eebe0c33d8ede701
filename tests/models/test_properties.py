import pickle
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_cluster import snapshot
from tests.models.streams import draw, each_model

quick = settings(max_examples=12, deadline=None, derandomize=True)
values = st.one_of(st.none(), st.floats(), st.integers(-5, 5), st.sampled_from(["a", "b", "c"]))
odd_readings = st.lists(st.dictionaries(st.sampled_from("wxyz"), values), max_size=120)


def eventful_stream(seed):
    """Gaps, spikes, a late field, a late word and a late regime."""
    rng = np.random.default_rng(seed)
    parts = [draw(rng, 900, (0, 1)), draw(rng, 700, (0, 2, 3))]
    readings, truth = (np.concatenate(part) for part in zip(*parts, strict=True))
    readings[rng.random(readings.shape) < 0.05] = np.nan
    readings[rng.random(readings.shape) < 0.005] = -999
    readings[:700, 3] = np.nan
    return dict(zip("abcd", readings.T, strict=True)) | {"mode": [f"m{regime}" for regime in truth]}


def saved(model):
    return snapshot.pack(model.to_state())


@each_model
@quick
@given(seed=st.integers(0, 1000), cuts=st.lists(st.integers(0, 1600), max_size=8), restore=st.booleans())
def test_batch_boundaries_and_restores_change_nothing(make, seed, cuts, restore):
    stream, whole, model, parts = eventful_stream(seed), make(), make(), []
    expected = whole.label_many(stream)
    for start, stop in pairwise([0, *sorted(cuts), 1600]):
        parts.append(model.label_many({name: stream[name][start:stop] for name in reversed(stream)}))
        if restore:
            model = type(model).from_state(snapshot.unpack(saved(model)))
    for found, wanted in zip(zip(*parts, strict=True), expected, strict=True):
        np.testing.assert_array_equal(np.concatenate(found), wanted)
    assert model.pop_events() == whole.pop_events()
    assert model.clusters() == whole.clusters()


@each_model
@quick
@given(seed=st.integers(0, 1000))
def test_one_by_one_is_the_same_as_many(make, seed):
    readings, batched, single = draw(np.random.default_rng(seed), 900)[0], make(), make()
    labels = []
    for row in readings.tolist():
        labels.append(single.predict_one(dict(enumerate(row))))
        single.learn_one(dict(enumerate(row)))
    assert labels == batched.label_many(readings).cluster.tolist()
    assert single.clusters() == batched.clusters()


@each_model
@settings(quick, max_examples=40)
@given(learned=odd_readings, asked=odd_readings, repeats=st.integers(1, 8))
def test_any_readings_are_taken_and_predicting_changes_nothing(make, learned, asked, repeats):
    model = make()
    for reading in learned * repeats:
        model.learn_one(reading)
    before = pickle.dumps(model)
    known = {-1} | {cluster.id for cluster in model.clusters() + model.clusters(dormant=True)}
    assert {model.predict_one(reading) for reading in asked} <= known
    assert pickle.dumps(model) == before


@each_model
def test_a_lean_state_is_small_and_labels_alike(make):
    stream, model = eventful_stream(0), make()
    model.next_id = 100
    model.learn_many(stream)
    packed = snapshot.pack(model.to_state(lean=True))
    lean = type(model).from_state(snapshot.unpack(packed))
    assert len(packed) < len(saved(model)) / 10
    np.testing.assert_array_equal(lean.label_many(stream, learn=False), model.label_many(stream, learn=False))
    assert lean.clusters() == model.clusters()
    assert min(lean.centers) >= 100
