import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster, datasets, preprocessing

from stream_cluster import KMeans

IRIS = datasets.load_iris(as_frame=True).data


def reference(rows, start, **options):
    return cluster.KMeans(len(start), init=start, n_init=1, tol=0, **options).fit(rows)


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("max_iter", [1, 2, 300])
def test_it_takes_the_steps_of_scikit_learn_on_iris(max_iter):
    rows = IRIS.to_numpy()
    start = rows[[0, 60, 70]] + 0.0123
    ours, theirs = (
        KMeans(3, init=start, max_iter=max_iter).fit(rows),
        reference(rows, start, max_iter=max_iter),
    )
    assert_same(ours, theirs)
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.predict(rows * 1.1), theirs.predict(rows * 1.1))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(8, 200), st.integers(1, 6), st.integers(1, 8))
def test_it_agrees_with_scikit_learn_from_any_start(seed, count, width, k):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(size=(count, width)) + 3 * rng.integers(3, size=(count, 1))) * rng.lognormal(
        size=width
    )
    start = rows[rng.choice(count, k, replace=False)]
    assert_same(KMeans(k, init=start).fit(rows), reference(rows, start))


def test_a_centre_with_no_rows_moves_as_in_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    start = np.array([[0, 0], [1, 1], [500, 500.0]])
    assert_same(KMeans(3, init=start).fit(rows), reference(rows, start))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_its_own_starts_find_the_best_of_iris_in_raw_units(init):
    model = KMeans(3, init=init).fit(IRIS.to_numpy())
    assert model.inertia_ == pytest.approx(78.8514, abs=1e-4)
    np.testing.assert_array_equal(model.labels_, KMeans(3, init=init).fit_predict(IRIS.to_numpy()))


def test_scale_is_a_standard_scaler_and_centres_stay_in_real_units():
    rows, scaler = IRIS.to_numpy(), preprocessing.StandardScaler().fit(IRIS.to_numpy())
    ours = KMeans(3, init=rows[[0, 60, 120]], scale=True).fit(rows)
    theirs = reference(scaler.transform(rows), scaler.transform(rows[[0, 60, 120]]))
    theirs.cluster_centers_ = scaler.inverse_transform(theirs.cluster_centers_)
    assert_same(ours, theirs)


def test_a_weight_stretches_its_field():
    rows = IRIS.to_numpy()
    ours = KMeans(3, init=rows[[0, 60, 120]], field_weights={1: 7}).fit(rows)
    stretched = rows * [1, 7, 1, 1]
    np.testing.assert_array_equal(ours.labels_, reference(stretched, stretched[[0, 60, 120]]).labels_)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_go_by_name_and_get_a_series(library):
    columns = {name: IRIS[name].tolist() for name in IRIS}
    start = IRIS.to_numpy()[[0, 60, 120]]
    model = KMeans(3, init=start).fit(library.DataFrame(columns))
    assert_same(model, reference(IRIS.to_numpy(), start))
    labels = model.predict(library.DataFrame(dict(reversed(columns.items()))))
    assert isinstance(labels, library.Series)
    assert list(labels) == model.labels_.tolist()


def test_words_and_missing_values():
    table = {"temp": [20, 22, None, 60, np.inf, 62, None], "mode": ["a", None, "a", "b", "b", "b", None]}
    model = KMeans(2, init={"temp": [0, 100], "mode": ["a", "b"]}).fit(table)
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert model.centers == {0: {"temp": 21, "mode": "a"}, 1: {"temp": 61, "mode": "b"}}
    assert model.inertia_ == 4
    assert model.predict({"mode": ["b", "a", None]}).tolist() == [1, 0, -1]


def test_fewer_distinct_rows_than_centres():
    model = KMeans(4).fit([[0.1], [0.1], [0.1], [0.7], [0.7], [0.7]])
    assert len(set(model.labels_[:3])) == len(set(model.labels_[3:])) == 1
    assert model.inertia_ == pytest.approx(0)
    assert model.n_iter_ < 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KMeans(0), "n_clusters must be"),
        (lambda: KMeans(init="best"), "init must be"),
        (lambda: KMeans(3).fit([[1], [2], [None]]), "only 2 rows"),
        (lambda: KMeans(1).fit([1, 2]), "two dimensions"),
        (lambda: KMeans(2, init=[[1]]).fit([[1], [2]]), "init has 1 centres"),
        (lambda: KMeans(1, init=[[1, 2]]).fit([[1], [2]]), "init must have the fields"),
        (lambda: KMeans(1).fit([[1, 2]]).predict([[1]]), "X must have the fields"),
        (lambda: KMeans(1).fit({"a": [1]}).predict({"b": [1]}), "X must have the fields"),
        (lambda: KMeans(1).predict([[1]]), "Call fit"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
