"""Reads the table of clusters out in the sensors' own units."""

import math

import numpy as np

from stream_cluster.arrays import Bools, Floats, Ints
from stream_cluster.models.fields import Fields
from stream_cluster.models.memory import Memory
from stream_cluster.models.table import noise_floor, pool
from stream_cluster.tracking.description import Cluster, Nominal, Numeric, summarise
from stream_cluster.tracking.drift import DRIFT_SPREADS, total_drift

# Below this many faded readings, a field has vanished from a cluster.
_VANISHED = 0.5


def describe(memory: Memory, fields: Fields, ids: Ints) -> list[Cluster]:
    """The clusters with these ids."""
    if not len(ids):
        return []
    clusters, norms = memory.table
    weights = clusters["weight"] * clusters["active"]
    shares = weights / max(weights.sum(), 1e-300)
    drifts, chances = moves_from(memory, "reference")
    overall = pool((norms["count"] > 0) * shares[:, None], norms["mean"], norms["variance"])
    places = {cluster_id: place for place, cluster_id in enumerate(clusters["id"].tolist())}
    described = []
    for cluster_id in ids.tolist():
        place = places[cluster_id]
        own = norms[place]
        found, summary = describe_fields(
            fields, own["count"] >= _VANISHED, own["mean"], own["variance"], overall, drifts[place]
        )
        moved = sorted(found, key=lambda name: -abs(found[name].drift))
        drift = total_drift(drifts[place], chances[place])
        least_move = abs(found[moved[0]].drift) / 2 if moved and drift >= DRIFT_SPREADS else math.inf
        described.append(
            Cluster(
                id=cluster_id,
                size=round(clusters[place]["size"]),
                share=float(shares[place]),
                age=round((memory.count - clusters[place]["born"] + 1) * memory.rows_per_count),
                fields=found,
                summary=summary,
                drift=drift,
                drifting_fields=[name for name in moved if abs(found[name].drift) >= least_move],
            )
        )
    return described


def moves_from(memory: Memory, start: str) -> tuple[Floats, Floats]:
    """Each mean's move from where it once stood, in spreads, and the variance that chance gives that move."""
    norms, columns = memory.table.norms, memory.columns
    variance = norms["reference_variance"] + noise_floor(columns)
    moves = (norms["mean"] - norms[start]) / np.sqrt(np.maximum(variance, 1e-300))
    moves *= norms["count"] >= _VANISHED
    chances = 0.5 / np.maximum(norms["count"], 1) + 0.7 / np.maximum(norms["reference_count"], 1)
    return moves, chances * (moves != 0)


def describe_fields(
    fields: Fields,
    present: Bools,
    means: Floats,
    variances: Floats,
    overall: tuple[Floats, Floats],
    drifts: Floats,
) -> tuple[dict[str, Numeric | Nominal], str]:
    """One group's fields, and a summary of what sets it apart from all readings."""
    # Rounding gives a constant a tiny variance.
    mean, spread, usual, drift = (
        means.tolist(),
        np.sqrt(variances * (variances > (1e-9 * means) ** 2)).tolist(),
        overall[0].tolist(),
        drifts.tolist(),
    )
    found: dict[str, Numeric | Nominal] = {}
    positions = {}
    for name, j in fields.numeric.items():
        if present[j]:
            found[str(name)], positions[str(name)] = Numeric(mean[j], spread[j], usual[j], drift[j]), j
    for name, codes in fields.nominal.items():
        span = fields.spans[name]
        if present[span.start]:
            code = int(means[span].argmax())
            j, moved = span.start + code, max(map(abs, drift[span]))
            found[str(name)], positions[str(name)] = Nominal(list(codes)[code], mean[j], usual[j], moved), j
    contrasts = {
        name: abs(mean[j] - usual[j]) / (math.sqrt(overall[1][j]) + 1e-9 * abs(usual[j]) + 1e-300)
        for name, j in positions.items()
    }
    return found, summarise(found, contrasts)
