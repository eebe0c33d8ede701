"""How far a cluster has moved, and how far the mix of clusters has changed."""

import math

import numpy as np

from stream_cluster.arrays import Floats

# A reference follows its cluster until it rests on this many readings.
REFERENCE_READINGS = 300
DRIFT_SPREADS = 0.5
_STANDARD_ERRORS = 6.0


def total_drift(moves: Floats, chances: Floats) -> float:
    """A move's length over all fields, less the part that chance gives, and at least its longest side."""
    return math.sqrt(max(float((moves**2 - chances).sum()), float((moves**2).max(initial=0.0))))


def is_beyond_chance(moves: Floats, chances: Floats, wobble: float, recent: Floats) -> bool:
    """Whether a move, in one field or in all together, is too long to be noise.

    `wobble` is larger when the fields move together, and `recent` holds the cluster's last readings in order.
    """
    moved = chances > 0
    recent = recent[:, moved]
    steps = np.diff(recent, axis=0) ** 2
    present = np.maximum(np.count_nonzero(~np.isnan(recent), axis=0), 1)
    variance = np.nansum((recent - np.nansum(recent, axis=0) / present) ** 2, axis=0) / present
    roughness = np.nansum(steps, axis=0) / np.maximum(np.count_nonzero(~np.isnan(steps), axis=0), 1) / 2
    # Readings that follow their predecessor closely are worth fewer independent ones.
    roughness = np.clip((roughness + 1e-300) / (variance + 1e-300), 0.01, 1)
    surprises = moves[moved] ** 2 / (chances[moved] * (2 - roughness) / roughness)
    together = len(surprises) + max(_STANDARD_ERRORS**2, 12 * math.sqrt(len(surprises) * wobble))
    return bool(surprises.max(initial=0) > _STANDARD_ERRORS**2 or surprises.sum() > together)


def share_drift(recent: Floats, usual: Floats) -> float:
    """The part of the readings that would have to change cluster to restore the usual mix: 0 to 1."""
    if not (recent.sum() > 0 and usual.sum() > 0):
        return 0.0
    return float(np.abs(recent / recent.sum() - usual / usual.sum()).sum() / 2)
