"""Lasting ids, events, drift and outliers."""

import numpy as np
import pytest
from scipy.signal import lfilter

from stream_cluster import Cobweb, MiniBatchKMeans
from tests.models.streams import CENTRES, UNITS, ari, draw, each_model, id_of, raw


def settled(make, seed=0):
    """A model that knows regimes 0, 1 and 2, with their ids."""
    rng, model = np.random.default_rng(seed), make()
    model.learn_many(draw(rng, 4000)[0])
    model.pop_events()
    return rng, model, np.array([id_of(model, regime) for regime in range(3)])


def happenings(model):
    return [(event.kind, event.cluster) for event in model.pop_events()]


@each_model
def test_a_million_steady_readings_change_nothing(make):
    rng, model, ids = settled(make)
    readings, truth = draw(rng, 1_000_000)
    labels = model.label_many(readings)
    assert happenings(model) == []
    assert (labels.cluster == ids[truth]).mean() > 0.9999
    assert labels.outlier.mean() < 0.0001
    assert model.share_drift < 0.06


@each_model
def test_heavy_tails_and_slow_noise_raise_no_event(make):
    rng, model = np.random.default_rng(0), make()
    truth = rng.integers(3, size=60_000)
    labels = model.label_many(raw(2 * CENTRES[truth] + rng.standard_t(3, (60_000, 4))))
    assert labels.outlier[2000:].mean() < 0.01
    assert [event for event in model.pop_events() if event.readings > 3000] == []
    truth, model = np.repeat(rng.integers(3, size=400), 100), make()
    model.learn_many(raw(CENTRES[truth] + lfilter([0.44], [1, -0.9], rng.normal(size=(40_000, 4)), axis=0)))
    assert [event for event in model.pop_events() if event.readings > 4000] == []


@each_model
@pytest.mark.parametrize(("regime", "share"), [(3, 0.3), (3, 0.02), (4, 0.3)], ids=["far", "rare", "near"])
@pytest.mark.parametrize("seed", range(3))
def test_a_new_regime_has_a_new_id_within_200_of_its_readings(make, regime, share, seed):
    rng, model, ids = settled(make, seed)
    readings, truth = draw(rng, int(500 / share), (0, 1, regime), [(1 - share) / 2, (1 - share) / 2, share])
    labels = model.label_many(readings).cluster
    assert id_of(model, regime) not in ids
    assert (labels[truth == regime][200:] == id_of(model, regime)).mean() > 0.98
    assert [id_of(model, 0), id_of(model, 1)] == list(ids[:2])
    arrival = next(event for event in model.pop_events() if event.cluster == id_of(model, regime))
    assert (arrival.kind, arrival.others) == (("born", []) if regime == 3 else ("split", [ids[0]]))


@each_model
def test_a_regime_that_returns_has_its_old_id_from_its_first_reading(make):
    rng, model, ids = settled(make)
    model.learn_many(draw(rng, 6000, (0, 1, 3))[0])
    visitor = id_of(model, 3)
    assert sorted(happenings(model)) == [("born", visitor), ("dormant", ids[2])]
    assert [cluster.id for cluster in model.clusters(dormant=True)] == [ids[2]]
    assert model.share_drift > 0.1
    readings, truth = draw(rng, 6000)
    assert (model.label_many(readings).cluster == ids[truth]).all()
    assert sorted(happenings(model)) == [("dormant", visitor), ("returned", ids[2])]


@each_model
def test_one_sensor_working_shifts(make):
    truth = np.repeat([0, 1, 2] * 5, 3000)
    readings = raw(CENTRES[truth] + np.random.default_rng(0).normal(size=(len(truth), 4)))
    assert ari(make().label_many(readings).cluster[18_000:], truth[18_000:]) > 0.98


def test_a_dead_centre_is_seeded_again_under_a_new_id():
    rng, model, ids = settled(lambda: MiniBatchKMeans(3))
    model.learn_many(draw(rng, 5000, (0, 1))[0])
    assert set(model.centers) == set(ids)
    model.learn_many(draw(rng, 1000, (0, 1, 3))[0])
    assert set(model.centers) == {ids[0], ids[1], id_of(model, 3)}
    assert id_of(model, 3) not in ids


def test_the_memory_of_dormant_clusters_is_bounded_and_ids_never_repeat():
    rng, model, seen = np.random.default_rng(0), Cobweb(half_life=50), []
    for step in range(90):
        model.learn_many(rng.normal(100 * step, 1, (300, 2)))
        seen.append(model.predict_one({0: 100 * step, 1: 100 * step}))
    assert seen == sorted(set(seen))
    assert len(model.clusters(dormant=True)) == 64


@each_model
def test_a_regime_that_moves_slowly_keeps_its_id_and_shows_its_drift(make):
    rng, model, ids = settled(make)
    readings, truth = draw(rng, 30_000)
    readings[truth == 1, 0] += np.linspace(0, 20, (truth == 1).sum()) * UNITS[0]
    assert (model.label_many(readings).cluster == ids[truth]).all()
    assert set(happenings(model)) == {("drifted", ids[1])}
    clusters = {cluster.id: cluster for cluster in model.clusters()}
    assert clusters[ids[1]].drift == pytest.approx(20, rel=0.15)
    assert clusters[ids[1]].drifting_fields == ["0"]
    assert clusters[ids[0]].drift < 0.4


@pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
def test_regimes_that_run_together_merge(make):
    rng, model, ids = settled(make)
    truth = rng.choice(2, 30_000, p=[0.7, 0.3])
    nearness = np.minimum(np.linspace(0, 1.5, 30_000), 1)[:, None]
    model.learn_many(raw(CENTRES[truth] * (1 - nearness) + rng.normal(size=(30_000, 4))))
    merges = [(event.cluster, event.others) for event in model.pop_events() if event.kind == "merged"]
    assert merges == [(ids[0], [ids[1]])]


@each_model
def test_a_shift_of_one_sigma_is_reported_and_nothing_else(make):
    for seed in range(20):
        rng, model, ids = settled(make, seed)
        model.learn_many(draw(rng, 100_000)[0])
        assert happenings(model) == []
        readings, truth = draw(rng, 3000)
        readings[truth == 1] += UNITS * (np.eye(4)[seed % 4] if seed % 5 else 0.5)
        model.learn_many(readings)
        events = model.pop_events()
        assert {(event.kind, event.cluster) for event in events} == {("drifted", ids[1])}
        assert (truth[: events[0].readings - 104_000] == 1).sum() < 500
        assert seed % 5 == 0 or events[0].description.drifting_fields[0] == str(seed % 4)


@each_model
def test_readings_ten_sigmas_out_are_outliers(make):
    rng, model, _ = settled(make)
    directions = rng.normal(size=(2000, 4))
    points = CENTRES[0] + 10 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    points = points[np.linalg.norm(points[:, None] - CENTRES[1:3], axis=2).min(axis=1) >= 10]
    labels = model.label_many(raw(points), learn=False)
    assert labels.outlier.all()
    assert labels.score.max() < 0.5 < model.label_many(draw(rng, 2000)[0], learn=False).score.min()


@each_model
@pytest.mark.parametrize("spike", [-999, 1e30, -1e300])
def test_spikes_move_nothing_and_found_nothing(make, spike):
    rng, model = np.random.default_rng(0), make()
    readings, truth = draw(rng, 20_000)
    spiked = rng.random(readings.shape) < 0.01
    spiked[0, 0] = spiked[9000:9040, 1] = True
    labels = model.label_many(np.where(spiked, spike, readings))
    assert (labels.outlier[500:] == spiked[500:].any(axis=1)).all()
    assert ari(labels.cluster[500:], truth[500:]) > 0.995
    assert [event for event in model.pop_events() if event.readings > 500] == []
    assert len(model.clusters()) == 3
    for cluster in model.clusters():
        assert [field.spread for field in cluster.fields.values()] == pytest.approx(UNITS, rel=0.2)


@each_model
def test_a_value_that_sticks_for_long_becomes_a_cluster(make):
    rng, model, ids = settled(make)
    readings, truth = draw(rng, 900)
    readings[truth == 2, 0] = 900
    labels = model.label_many(readings)
    assert labels.outlier[truth == 2][:90].all()
    assert not labels.outlier[truth == 2][200:].any()
    assert labels.cluster[truth == 2][-1] not in ids


@each_model
def test_sources_that_take_long_turns_keep_their_clusters_active(make):
    rng, model, ids = settled(make)
    model.expect_gaps(10_000)
    for regime in [0, 1, 2] * 3:
        assert (model.label_many(draw(rng, 5000, (regime,))[0]).cluster == ids[regime]).all()
    assert happenings(model) == []


@each_model
def test_weights_count_in_sizes_and_shares(make):
    model, (readings, truth) = make(), draw(np.random.default_rng(0), 6400)
    model.label_many(readings, weights=np.where(truth == 2, 8.0, 1.0))
    heavy = next(cluster for cluster in model.clusters() if cluster.id == id_of(model, 2))
    assert (heavy.size, heavy.share) == pytest.approx((8 * (truth == 2).sum(), 0.8), rel=0.05)


@each_model
@pytest.mark.parametrize("seed", range(5))
def test_an_error_code_in_the_warm_up_leaves_no_trace_though_the_regimes_span_more(make, seed):
    rng, model = np.random.default_rng(seed), make()
    truth = rng.integers(3, size=2000)
    readings = np.c_[100 + 400 * truth, 300 * (truth == 1)] + rng.normal(size=(2000, 2))
    readings[[2, 30], 0] = -999
    assert ari(model.label_many(readings).cluster[300:], truth[300:]) == 1
    assert max(cluster.fields["0"].spread for cluster in model.clusters()) < 1.3


@each_model
def test_a_steep_ramp_is_labelled_and_soon_stops_being_outliers(make):
    rng, model, ids = settled(make)
    labels = model.label_many(raw(np.arange(30, 9030, 3.0)[:, None] + rng.normal(size=(3000, 4))))
    assert not labels.outlier[500:].any()
    assert not {-1, *ids} & set(labels.cluster[500:])


@pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
@pytest.mark.parametrize("spread", [0.05, 1, 20])
def test_a_new_regime_in_a_single_field(make, spread):
    rng, model = np.random.default_rng(0), make()
    model.learn_many(rng.normal(size=(3000, 1)))
    new = rng.random(2500) < 0.2
    labels = model.label_many(rng.normal(300 * new, np.where(new, spread, 1))[:, None])
    assert ari(labels.cluster[1000:], new[1000:]) > 0.99
    assert not labels.outlier[1000:].any()


@pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
@pytest.mark.parametrize("burst", [150, 600])
@pytest.mark.parametrize("sigmas", [100, 1e4, 1e7])
def test_a_burst_of_wild_readings_costs_no_regime_its_id(make, burst, sigmas):
    rng, model, ids = settled(make)
    wild = raw(sigmas * rng.normal(size=(burst, 4)))
    model.learn_many(wild if sigmas < 1e7 else wild * [1, 1, 1, np.nan])
    readings, truth = draw(rng, 6000)
    assert (model.label_many(readings).cluster == ids[truth]).mean() > 0.99
    assert [cluster.id for cluster in model.clusters()] == sorted(ids)
    assert model.label_many(raw(CENTRES[[3]]), learn=False).outlier.all()


@each_model
def test_the_regimes_are_found_again_after_a_long_fault(make):
    rng, model, _ = settled(make)
    model.learn_many(raw(1e4 * rng.normal(size=(5000, 4))))
    model.learn_many(draw(rng, 6000)[0])
    readings, truth = draw(rng, 1000)
    assert ari(truth, model.label_many(readings).cluster) > 0.99


@pytest.mark.parametrize("make", [Cobweb, MiniBatchKMeans])
def test_a_reading_at_the_edge_of_a_dormant_regime_has_its_id(make):
    rng, model, ids = settled(make)
    model.learn_many(draw(rng, 4000, (0, 1))[0])
    assert [cluster.id for cluster in model.clusters(dormant=True)] == [ids[2]]
    labels = model.label_many(raw(CENTRES[[2, 2]] + [[0, 0, 0, 0], [5.5, 0, 0, 0]]), learn=False)
    assert (labels.cluster.tolist(), labels.outlier.tolist()) == ([ids[2]] * 2, [False, True])
