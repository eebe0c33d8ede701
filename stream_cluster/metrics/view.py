"""The worker at one moment, as plain data."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, get_args

from stream_cluster.messages import Reason
from stream_cluster.tracking.description import Cluster, EventKind

LATENCY_BOUNDS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 60, 600, math.inf)
MODELS = ("cobweb", "kmeans")


class Totals(NamedTuple):
    """What this process has committed since it started."""

    messages: int = 0
    labels: int = 0
    skipped: int = 0
    lost: int = 0
    sampled: int = 0
    # These start at zero, so that Prometheus sees the first of each kind as an increase.
    events: Mapping[tuple[str, str], int] = dict.fromkeys(product(MODELS, get_args(EventKind)), 0)
    outliers: Mapping[str, int] = dict.fromkeys(MODELS, 0)
    dead_letters: Mapping[str, int] = dict.fromkeys(get_args(Reason), 0)
    failing_share: float = 0.0
    invalid: Mapping[str, int] = {}
    commits: int = 0
    recoveries: int = 0
    state_bytes: int = 0
    latency_counts: tuple[int, ...] = (0,) * len(LATENCY_BOUNDS)
    latency_sum: float = 0.0


class ModelView(NamedTuple):
    clusters: Sequence[Cluster]
    share_drift: float
    silhouette: float


class Learning(NamedTuple):
    """The models, which only the leader shows."""

    learned: int
    models: Mapping[str, ModelView]
    category_utility: float
    published_category_utility: float
    tree: Mapping[str, int]
    inertia: float
    agreement: float


class View(NamedTuple):
    """It is replaced whole and never changed, so a scrape needs no lock."""

    names: tuple[str, str, str]
    """The group, the input topic and the output topic."""
    totals: Totals = Totals()
    learning: Learning | None = None
    lag: Mapping[int, int] = {}
    event_times: Mapping[tuple[str, str, int], float] = {}
    """When each recent event was committed, by model, kind and cluster."""
    ready: bool = False
    poll_age: float = 0.0
    commit_age: float = math.nan

    @property
    def leading(self) -> bool:
        return self.learning is not None

    @property
    def learned(self) -> int:
        return self.learning.learned if self.learning else 0

    @property
    def models(self) -> Mapping[str, ModelView]:
        return self.learning.models if self.learning else {}
