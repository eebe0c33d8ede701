"""Online clustering of sensor readings, as River estimators and as a Kafka worker."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_cluster.models.cobweb import Cobweb
    from stream_cluster.models.kmeans import KMeans
    from stream_cluster.models.minibatch import MiniBatchKMeans

__all__ = ["Cobweb", "KMeans", "MiniBatchKMeans"]

_HOMES = {"Cobweb": "cobweb", "KMeans": "kmeans", "MiniBatchKMeans": "minibatch"}


def __getattr__(name: str) -> object:
    # Importing numba takes longer than `--help` may.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.models.{_HOMES[name]}"), name)
