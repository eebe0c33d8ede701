"""Seeded streams with known regimes."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from stream_cluster import Cobweb, MiniBatchKMeans

__all__ = ["UNITS", "ari", "draw", "each_model", "id_of", "raw"]

# In sigmas. Regime 3 is far from the others, and regime 4 is six sigmas from regime 0.
CENTRES = np.array([[0, 0, 0, 0], [9, 9, 0, 0], [0, 9, 9, -9], [-12, 0, 14, 6], [-4.25, -4.25, 0, 0]], float)
# Degrees, pascals, metres a second and revolutions a minute.
UNITS = np.array([0.5, 300.0, 0.002, 12.0])
OFFSETS = np.array([40.0, 101_325.0, 0.05, 1450.0])

each_model = pytest.mark.parametrize(
    "make",
    [Cobweb, MiniBatchKMeans, lambda **given: MiniBatchKMeans(3, **given)],
    ids=["cobweb", "auto", "k3"],
)


def raw(sigmas):
    return sigmas * UNITS + OFFSETS


def draw(rng, count, regimes=(0, 1, 2), shares=None):
    """Readings in raw units, and the regime of each."""
    truth = rng.choice(regimes, count, p=shares)
    return raw(CENTRES[truth] + rng.normal(size=(count, 4))), truth


def id_of(model, regime):
    return int(model.predict_many(raw(CENTRES[[regime]]))[0])
