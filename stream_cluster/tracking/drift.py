"""How far a cluster has moved, and how far the mix of clusters has changed."""

import numpy as np

from stream_cluster.arrays import Floats

# A reference follows its cluster until it rests on this many readings.
REFERENCE_READINGS = 300
DRIFT_SPREADS = 0.5
_STANDARD_ERRORS = 6.0


def has_drifted(moves: Floats, counts: Floats, recent: Floats) -> bool:
    """Whether any field's move, in spreads, is both large and beyond chance.

    `counts` are the faded readings behind each mean, and `recent` the cluster's last readings in order.
    """
    far = np.abs(moves) > DRIFT_SPREADS
    if not far.any() or len(recent) < 3:
        return False
    recent = recent[:, far]
    present = np.maximum(np.count_nonzero(~np.isnan(recent), axis=0), 1)
    steps = np.diff(recent, axis=0) ** 2
    roughness = np.nansum(steps, axis=0) / np.maximum(np.count_nonzero(~np.isnan(steps), axis=0), 1) / 2
    variance = np.nansum((recent - np.nansum(recent, axis=0) / present) ** 2, axis=0) / present
    # Readings that follow their predecessor closely are worth fewer independent ones.
    roughness = np.clip(roughness / np.maximum(variance, 1e-300), 0.01, 1)
    error = np.sqrt((0.5 / np.maximum(counts[far], 1) + 1 / REFERENCE_READINGS) * (2 - roughness) / roughness)
    return bool((np.abs(moves[far]) > _STANDARD_ERRORS * error).any())


def share_drift(recent: Floats, usual: Floats) -> float:
    """The part of the readings that would have to change cluster to restore the usual mix: 0 to 1."""
    if not (recent.sum() > 0 and usual.sum() > 0):
        return 0.0
    return float(np.abs(recent / recent.sum() - usual / usual.sum()).sum() / 2)
