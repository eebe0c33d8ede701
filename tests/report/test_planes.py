import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

from stream_cluster.report.groupings import Centres
from stream_cluster.report.planes import Plane, cells


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(["field", "fields", "blend"]), st.integers(1, 12))
def test_each_point_of_a_plane_is_in_the_cell_of_its_nearest_centre_alone(seed, kind, k):
    rng = np.random.default_rng(seed)
    centres = Centres(np.arange(k) + 10, rng.normal(size=(k, 5)), rng.lognormal(size=5))
    points = rng.uniform(-2, 2, (200, 2))
    if kind == "blend":
        plane = Plane(kind, ("x", "y"), np.arange(5), rng.normal(size=5), rng.normal(size=(2, 5)), points)
        gaps = points[:, None] - (centres.rows - plane.origin) @ plane.axes.T
    else:
        width = 1 if kind == "field" else 2
        columns = rng.permutation(5)[:width]
        plane = Plane(kind, ("x", "y"), columns, np.zeros(width), np.eye(2, width), points)
        gaps = (points[:, None, :width] - centres.rows[:, columns]) / centres.units[columns]
    nearest = centres.ids[(gaps**2).sum(axis=2).argmin(axis=1)]
    found = cells(plane, centres, np.array([[-2.0, -2], [2, 2]]))
    assert set(nearest) <= found.keys()
    for cluster, corners in found.items():
        np.testing.assert_array_equal(Path(corners).contains_points(points), nearest == cluster)
