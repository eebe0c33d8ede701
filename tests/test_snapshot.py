import numpy as np
import pytest

from stream_cluster import snapshot
from stream_cluster.errors import UserError


@pytest.mark.parametrize(
    "array",
    [
        np.array([[1.5, np.nan], [np.inf, -0.0]]).T,
        np.empty((0, 3), np.int32),
        np.array([True, False]),
        np.ones(2, np.dtype([("id", "i8"), ("active", "?"), ("centre", "f8", (2,))], align=True)),
    ],
)
def test_an_array_comes_back_equal_and_writable(array):
    state = snapshot.unpack(snapshot.pack({"array": array, "count": np.int64(3)}))
    np.testing.assert_array_equal(state["array"], array, strict=True)
    assert state["array"].flags.writeable
    assert state["count"] == 3


def test_any_changed_or_missing_byte_is_noticed():
    data = snapshot.pack({"weights": np.arange(3.0)})
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            with pytest.raises(UserError, match=r"corrupt|newer"):
                snapshot.unpack(damaged)


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "VERSION", snapshot.VERSION + 1)
        data = snapshot.pack({})
    with pytest.raises(UserError, match="upgrade"):
        snapshot.unpack(data)


def test_objects_are_not_state():
    with pytest.raises(TypeError):
        snapshot.pack(np.array([object()]))
