"""Fills in what readings lack, while Cobweb labels and learns them."""

from itertools import pairwise
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats, Ints
from stream_cluster.models.base import Labels
from stream_cluster.models.cobweb import Cobweb


def label_and_infer(
    model: Cobweb, features: dict[str, Any], times: Floats, sensors: Ints, learn: bool
) -> tuple[Labels, list[dict[Any, Any]]]:
    """Each reading is completed by the model of exactly the readings before it, so batches do not matter."""
    lacking = np.zeros(len(times), np.bool_)
    for column in features.values():
        lacking |= [value is None for value in column] if isinstance(column, list) else ~np.isfinite(column)
    inferred: list[dict[Any, Any]] = [{} for _ in times]
    runs = []
    for start, stop in pairwise(sorted({0, *np.flatnonzero(lacking).tolist(), len(times)})):
        if lacking[start]:
            inferred[start] = model.infer({name: column[start] for name, column in features.items()})
        run = {name: column[start:stop] for name, column in features.items()}
        runs.append(model.label_many(run, learn=learn, times=times[start:stop], sensors=sensors[start:stop]))
    return Labels(*map(np.concatenate, zip(*runs, strict=True))), inferred
