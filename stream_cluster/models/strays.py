"""Tells a new regime from spikes, among the readings that fitted no cluster."""

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints, Records
from stream_cluster.models.labelling import OUTLIER_SIGMAS, OUTLIER_STRAIN, judge
from stream_cluster.models.learning import COUNT
from stream_cluster.models.table import Table, fit_table

FEWEST_STRAYS = 10
_SEEDS = 24
_REACH = 2.5
_WIDEST = 4.0
_LASTING_READINGS, _LASTING_SHARE = 100, 0.15
_SOLID_SHARE = 0.03
_RARE_READINGS = 120
_FAR_STRAIN = 8.0


def find_regime(strays: Floats, table: Table, columns: Records, now: int, fewest: int) -> Ints | None:
    """The strays, given in time order, that make up one new regime."""
    if len(strays) < fewest:
        return None
    sound = np.flatnonzero(~_glitches(strays, table, columns, now))
    if len(sound) < fewest:
        return None
    strays = strays[sound]
    points = strays[:, : len(columns)] / np.where(columns["within"] > 0, columns["within"], np.nan)
    # Recent strays as seeds, since an old one has had its chance.
    gaps = np.square(points[-_SEEDS:, None] - points)
    shared = np.count_nonzero(~np.isnan(gaps), axis=2)
    distances = np.where(shared > 0, np.nansum(gaps, axis=2) / np.maximum(shared, 1), np.inf)
    radii = np.partition(distances, FEWEST_STRAYS - 1, axis=1)[:, FEWEST_STRAYS - 1]
    tried = np.zeros(len(strays), bool)
    for seed in np.argsort(radii, kind="stable"):
        if np.isfinite(radii[seed]) and not tried[len(strays) - len(radii) + seed]:
            near = distances[seed] <= _REACH**2 * max(radii[seed], 1)
            tried |= near
            if near.sum() >= fewest and _is_regime(strays[near], table, columns, now):
                return np.compress(near, sound)
    # Readings on a steep ramp agree with none of the others, but once they are most of the stream they count.
    return sound[-_LASTING_READINGS:] if _recent_share(strays, _LASTING_READINGS, now) > 0.5 else None


def _glitches(strays: Floats, table: Table, columns: Records, now: int) -> Bools:
    """Marks the strays that would fit but for spikes: lone values, or error codes, which repeat exactly."""
    places, _ = judge(strays, table)
    homes = table.norms[places]
    gaps = np.abs(strays[:, : len(columns)] - homes["centre"])
    # Zero is a machine at rest, and a step of one is a switch.
    far = (
        (gaps * np.sqrt(homes["tolerance"]) > OUTLIER_SIGMAS) & (gaps > 1) & (strays[:, : len(columns)] != 0)
    )
    mended = strays.copy()
    for j in np.flatnonzero(far.any(axis=0)):
        values, which, repeats = np.unique(strays[:, j], return_inverse=True, return_counts=True)
        steps = np.diff(values, prepend=-np.inf, append=np.inf)
        room = np.maximum(3 * columns[j]["within"], 0.02 * np.abs(values - columns[j]["mean"]))
        lone = np.fmin(steps[:-1], steps[1:]) > room
        for value in np.flatnonzero(repeats >= _LASTING_READINGS):
            lone[value] &= _recent_share(strays[which == value], _LASTING_READINGS, now) < _LASTING_SHARE
        mended[lone[which] & far[:, j], j] = np.nan
    places, strains = judge(mended, table)
    spiked = (np.isnan(mended) & ~np.isnan(strays)).any(axis=1)
    return spiked & ((strains <= OUTLIER_STRAIN) | (places < 0))


def _recent_share(rows: Floats, readings: int, now: int) -> float:
    """The share of the stream that the last so many of these rows took."""
    return float(readings / (now + 1 - rows[-readings, COUNT])) if len(rows) >= readings else 0.0


def _is_regime(rows: Floats, table: Table, columns: Records, now: int) -> bool:
    if _recent_share(rows, _LASTING_READINGS, now) >= _LASTING_SHARE:
        return True
    group = fit_table(rows, np.zeros(len(rows), np.int64), columns, shaped=False).norms[0]
    places, strains = judge(rows, table)
    home = table.norms[np.bincount(places.clip(0)).argmax()]
    gaps = np.abs(group["mean"] - home["centre"]) * (group["count"] > 0)
    apart = gaps * np.sqrt(home["tolerance"]) > OUTLIER_SIGMAS / 2
    usual = np.maximum(home["variance"], columns["within"] ** 2) + (0.02 * gaps) ** 2 * (
        home["variance"] == 0
    )
    if (group["variance"] > _WIDEST**2 * usual).any():
        return _recent_share(rows, 3 * FEWEST_STRAYS, now) >= _LASTING_SHARE
    # A glitch strikes one field, and the far tail of a cluster crowds just outside its edge.
    strain, frequent = np.median(strains), _recent_share(rows, FEWEST_STRAYS, now) >= _SOLID_SHARE
    if apart.sum() != 1 and (frequent or strain > _FAR_STRAIN):
        return True
    rare_but_sure = len(rows) >= _RARE_READINGS and not 1 < strain < 1.7
    return rare_but_sure or _recent_share(rows, 3 * FEWEST_STRAYS, now) >= _SOLID_SHARE
