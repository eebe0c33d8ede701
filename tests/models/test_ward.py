import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import silhouette_score

from stream_cluster.models.ward import ward
from tests.models.streams import ari


@pytest.mark.parametrize("seed", range(3))
def test_cuts_and_silhouettes_agree_with_scipy_and_scikit_learn(seed):
    points = np.random.default_rng(seed).normal(size=(60, 3))
    cuts, silhouettes = np.zeros((21, 60), np.int64), np.zeros(21)
    ward(points, np.ones(60), np.zeros(60), cuts, silhouettes)
    for k in range(2, 21):
        assert ari(cuts[k], fcluster(linkage(points, "ward"), k, "maxclust")) == 1
        assert silhouettes[k] == pytest.approx(silhouette_score(points, cuts[k]))
