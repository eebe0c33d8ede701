"""The defaults on awkward data."""

from datetime import timedelta

import numpy as np
import pytest
from sklearn.datasets import load_iris

from stream_cluster import Cobweb, MiniBatchKMeans
from tests.models.streams import CENTRES, ari, draw, each_model, raw

finds_k = pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
SINGLE_MODES = {
    "one field": lambda rng, n: rng.normal(size=(n, 1)),
    "8 fields": lambda rng, n: rng.normal(size=(n, 8)),
    "32 fields": lambda rng, n: rng.normal(size=(n, 32)),
    "correlated": lambda rng, n: rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 6)),
    "uniform": lambda rng, n: rng.random((n, 2)),
    "skewed": lambda rng, n: rng.lognormal(0, 0.7, (n, 3)),
    "whole numbers": lambda rng, n: rng.normal(20, 0.7, (n, 3)).round(),
    "constant": lambda rng, n: np.full((n, 2), 3.0),
    "unrelated words": lambda rng, n: rng.choice(["a", "b", "c"], (n, 6)),
}


@finds_k
@pytest.mark.parametrize("shape", SINGLE_MODES)
@pytest.mark.parametrize("count", [200, 5000])
def test_one_mode_is_one_cluster(make, shape, count):
    model = make()
    model.learn_many(SINGLE_MODES[shape](np.random.default_rng(1), count))
    assert len(model.clusters()) == 1


@each_model
def test_correlated_constant_and_noise_fields_do_no_harm(make):
    rng = np.random.default_rng(0)
    readings, truth = draw(rng, 5000)
    echoes = readings[:, :1] + rng.normal(0, 0.05, (5000, 4))
    table = dict(
        enumerate(np.c_[readings, echoes, np.ones(5000), rng.normal(size=(5000, 3)), rng.random(5000)].T)
    )
    table["colour"] = rng.choice(["red", "green", "blue"], 5000)
    assert ari(make().label_many(table).cluster[1000:], truth[1000:]) > 0.99


@each_model
def test_a_regime_of_two_percent_is_found(make):
    readings, truth = draw(np.random.default_rng(0), 8000, shares=[0.49, 0.49, 0.02])
    assert ari(make().label_many(readings).cluster[3000:], truth[3000:]) > 0.999


def test_cobweb_follows_the_slant_of_regimes_that_no_one_field_tells_apart():
    rng = np.random.default_rng(0)
    truth, load = rng.integers(2, size=4000), rng.normal(0, 4, 4000)
    readings = np.c_[load + 3 * truth, load - 3 * truth] + rng.normal(0, 0.5, (4000, 2))
    assert ari(Cobweb().label_many(readings).cluster[2000:], truth[2000:]) > 0.99


@finds_k
def test_many_regimes(make):
    rng = np.random.default_rng(0)
    truth = rng.integers(25, size=6000)
    readings = np.c_[truth % 5, truth // 5] * 7 + rng.normal(size=(6000, 2))
    assert ari(make().label_many(readings).cluster[2000:], truth[2000:]) > 0.98


@finds_k
def test_devices_with_no_field_in_common_are_kept_apart(make):
    readings, truth = draw(np.random.default_rng(0), 4000, (0, 1, 2, 3))
    readings[truth < 2, 2:] = readings[truth >= 2, :2] = np.nan
    assert ari(make().label_many(readings).cluster[1000:], truth[1000:]) > 0.99


def test_iris():
    iris, order = load_iris(), np.random.default_rng(0).permutation(150)
    model = MiniBatchKMeans(3)
    model.learn_many(iris.data[order])
    assert ari(model.predict_many(iris.data), iris.target) > 0.8


@each_model
def test_a_fleet_of_ten_thousand_reporting_in_turn(make):
    rng, model = np.random.default_rng(0), make()
    truth = np.tile(np.sort(rng.integers(3, size=10_000)), 8)
    readings = raw(CENTRES[truth] + rng.normal(size=(len(truth), 4)))
    labels = model.label_many(readings, sensors=np.minimum(np.arange(len(truth)) + 1, 10_000))
    assert ari(labels.cluster[20_000:], truth[20_000:]) > 0.999
    assert [event for event in model.pop_events() if event.readings > 20_000] == []


@pytest.mark.parametrize(("seconds_apart", "weight"), [(10, 520), (1, 5200)])
def test_a_half_life_of_event_time(seconds_apart, weight):
    model, times = Cobweb(half_life=timedelta(hours=1)), 1.8e9 + np.arange(38_400.0) * seconds_apart
    times[1000::977] = 4e9  # One sensor's clock is wrong.
    model.learn_many(draw(np.random.default_rng(0), len(times))[0], times=times)
    assert model.concepts(depth=0).weight == pytest.approx(weight, rel=0.1)


def test_a_field_weight_changes_which_field_decides():
    readings = np.random.default_rng(0).normal(size=(3000, 2))
    for field in (0, 1):
        model = MiniBatchKMeans(2, field_weights={field: 5})
        model.learn_many(readings)
        assert ari(model.predict_many(readings), readings[:, field] > 0) > 0.7


@pytest.mark.parametrize("regimes", [1, 8])
@pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
def test_readings_that_hold_a_quarter_of_the_fields(make, regimes):
    rng, model = np.random.default_rng(2), make()
    truth = rng.integers(regimes, size=10_000)
    readings = rng.normal(rng.uniform(-8, 8, (regimes, 32))[truth])
    readings[rng.random(readings.shape) > 0.25] = np.nan
    assert ari(truth[5000:], model.label_many(readings).cluster[5000:]) > 0.95
    assert len(model.clusters()) == regimes


@pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
def test_devices_with_no_field_in_common_are_not_cut_on_noise(make):
    rng, model = np.random.default_rng(0), make()
    for turn in range(1500):
        on = turn // 30 % 2
        model.learn_one({"temp": rng.normal(25 + 155 * on, 2), "power": rng.normal(20 + 2980 * on, 5)})
        model.learn_one({"co2": rng.normal(600, 20), "humidity": rng.normal(45, 2)})
    assert len(model.clusters()) == 3
    assert model.next_id <= 5


@pytest.mark.parametrize("seed", range(8))
def test_a_short_stream_of_on_and_off_is_two_clusters(seed):
    rng, model = np.random.default_rng(seed), Cobweb()
    on = np.arange(120) // 6 % 2
    model.learn_many(np.c_[rng.normal(1.2 + 84 * on, 0.1 + 3 * on), rng.normal(4, 0.4, 120)].round(1))
    assert len(model.clusters()) == 2
