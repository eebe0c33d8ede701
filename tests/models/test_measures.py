import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_score

from stream_cluster import Cobweb
from stream_cluster.models.measures import adjusted_rand, silhouette


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 1000), st.integers(12, 80), st.integers(2, 9))
def test_scores_agree_with_scikit_learn(seed, count, groups):
    rng = np.random.default_rng(seed)
    first, second = np.arange(count) % groups * 3, rng.integers(-1, groups, size=count)
    points = rng.normal(size=(count, 3)) + second[:, None] + 1e6
    assert silhouette(points, second) == pytest.approx(silhouette_score(points - 1e6, second))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))
    assert adjusted_rand(first, -first) == 1


def test_published_category_utility_is_the_textbook_value():
    model = Cobweb(half_life=None)
    for _ in range(320):
        model.learn_one({"a": "x", "b": "p", "c": "same"})
        model.learn_one({"a": "y", "b": "q", "c": "same"})
    # Two clusters, each guessing 3 fields right where the whole guesses 0.5 + 0.5 + 1.
    assert model.published_category_utility == pytest.approx((3 - 2) / 2, abs=0.01)
