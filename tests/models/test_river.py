"""The models as River users meet them."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import base, checks, compose, preprocessing
from river.checks import common

from stream_cluster import Cobweb, MiniBatchKMeans
from tests.models.streams import ari, draw, each_model, id_of

NAMES = ["temp", "pressure", "flow", "rpm"]


def dicts(count, seed=0):
    readings, truth = draw(np.random.default_rng(seed), count)
    return [dict(zip(NAMES, row, strict=True)) for row in readings.tolist()], truth


@each_model
def test_rivers_own_checks(make):
    assert isinstance(make(), base.Clusterer)
    checks.check_estimator(make())


@each_model
@pytest.mark.parametrize(
    "check",
    [
        common.check_learn_one,
        common.check_pickling,
        common.check_shuffle_features_no_impact,
        common.check_emerging_features,
        common.check_disappearing_features,
        common.check_radically_disappearing_features,
        common.check_predict_one_pure,
        common.check_predict_one_before_any_learn,
        common.check_no_state_aliasing_with_input,
        common.check_clone_is_independent,
        common.check_seeding_is_idempotent,
        common.check_predict_many_matches_predict_one,
    ],
)
def test_rivers_checks_that_need_data(make, check):
    check(make(), list(zip(*dicts(150), strict=True)))


@each_model
def test_in_a_pipeline(make):
    readings, truth = dicts(600)
    pipeline = compose.Select("temp", "pressure", "flow") | preprocessing.StandardScaler() | make()
    for reading in readings:
        pipeline.learn_one(reading)
    assert ari([pipeline.predict_one(reading) for reading in readings], truth) > 0.95
    batched = compose.Select("temp", "pressure", "flow") | make()
    batched.learn_many(pd.DataFrame(readings))
    assert ari(batched.predict_many(pd.DataFrame(readings)), truth) > 0.95


@each_model
def test_dicts_arrays_and_frames_give_the_same_clusters(make):
    readings, truth = dicts(700)
    for reading, regime in zip(readings, truth, strict=True):
        reading["mode"] = None if regime == 2 else ["idle", "run"][regime]
        reading["running"] = bool(regime)
    one_by_one = make()
    for reading in readings:
        one_by_one.learn_one(reading)
    expected = [one_by_one.predict_one(reading) for reading in readings]
    assert ari(expected, truth) == 1
    indexed = pd.DataFrame(readings, index=range(5, 705))
    for frame, kind in [
        (indexed, pd.Series),
        (indexed.convert_dtypes(), pd.Series),
        (pl.DataFrame(readings), pl.Series),
    ]:
        model = make()
        model.learn_many(frame)
        labels = model.predict_many(frame)
        assert isinstance(labels, kind)
        assert labels.to_list() == expected
    assert model.predict_many(indexed).index.equals(indexed.index)
    from_objects = make()
    from_objects.learn_many(indexed.to_numpy())
    assert ari(from_objects.predict_many(indexed.to_numpy()), truth) == 1


@each_model
def test_centres_are_in_raw_units(make):
    model = make()
    model.learn_many(draw(np.random.default_rng(0), 3000)[0])
    assert len(model.centers) == 3
    assert model.centers[id_of(model, 1)] == pytest.approx({0: 44.5, 1: 104_025, 2: 0.05, 3: 1450}, rel=0.01)


@each_model
def test_readings_are_compared_on_the_fields_they_have(make):
    model = make()
    assert model.predict_one({"temp": 44.5}) == -1
    for reading in dicts(500)[0]:
        model.learn_one(reading)
    hot = model.predict_one({"temp": 44.5, "pressure": 104_025, "flow": 0.05, "rpm": 1450})
    for gap in (None, math.nan, math.inf, -math.inf):
        assert model.predict_one({"temp": 44.5, "pressure": gap, "flow": gap, "rpm": gap}) == hot
    assert model.predict_one({"temp": 44.5, "unheard of": 3, "word": "new"}) == hot
    assert model.predict_one({}) == model.predict_one({"unheard of": 3}) == -1


@each_model
def test_a_field_that_arrives_late_is_learned_under_the_same_ids(make):
    model, (readings, truth) = make(), dicts(3000)
    for reading in readings[:1500]:
        model.learn_one(reading)
    ids = [model.predict_one(reading) for reading in readings]
    for number, (reading, regime) in enumerate(zip(readings[1500:], truth[1500:], strict=True)):
        model.learn_one(reading | {"level": 100 * regime + number % 7 if number else -999})
    assert [model.predict_one(reading) for reading in readings] == ids
    assert model.centers[model.predict_one({"level": 203})]["level"] == pytest.approx(203, abs=1)
    assert model.centers[model.predict_one({"level": 3})]["level"] == pytest.approx(3, abs=1)


@pytest.mark.parametrize(
    ("model", "argument", "value"),
    [
        (Cobweb, "acuity", 0),
        (Cobweb, "acuity", "high"),
        (Cobweb, "max_nodes", 3),
        (Cobweb, "half_life", -1),
        (Cobweb, "half_life", "1h"),
        (Cobweb, "half_life", timedelta(0)),
        (Cobweb, "seed", 1.5),
        (MiniBatchKMeans, "n_clusters", 0),
        (MiniBatchKMeans, "n_clusters", 2.5),
        (MiniBatchKMeans, "n_clusters", True),
        (MiniBatchKMeans, "field_weights", {"temp": -1}),
    ],
)
def test_a_wrong_argument_is_named(model, argument, value):
    with pytest.raises(ValueError, match=f"{argument} must be"):
        model(**{argument: value})


def test_wrong_input_is_named():
    model = Cobweb()
    with pytest.raises(TypeError, match="dict of fields"):
        model.learn_one([1, 2])
    with pytest.raises(TypeError, match="'spectrum' holds a list"):
        model.learn_one({"spectrum": [1, 2]})
    with pytest.raises(ValueError, match="two dimensions"):
        model.learn_many(np.zeros(5))
    model.learn_one({"temp": 1})
    with pytest.raises(ValueError, match="an array has no names"):
        model.predict_many(np.zeros((5, 1)))
    with pytest.raises(ValueError, match="give each reading's time"):
        Cobweb(half_life=timedelta(hours=1)).learn_one({"temp": 1})
