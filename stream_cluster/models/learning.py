"""The mini-batch step: label a block of readings with the table as it stands, then move the clusters.

Blocks and reviews fall at counts of readings, so how the stream is cut into batches changes nothing.
"""

import math
from typing import Any

import numpy as np

from stream_cluster.arrays import Floats, Ints, Records
from stream_cluster.models.jit import helper, kernel, shared
from stream_cluster.models.labelling import CHUNK, EDGE_STRAIN, OUTLIER_STRAIN, clean, place
from stream_cluster.models.table import GAUSSIAN_WOBBLE, noise_floor, record_type, refresh
from stream_cluster.tracking.drift import DRIFT_SPREADS, REFERENCE_READINGS

# A row ends with these, after its fields. LEARNED_AS is a cluster id, or -1 for a stray.
WEIGHT, TIME, SENSORS, COUNT, CLOCK, LEARNED_AS = range(-6, 0)
CONTEXT_WIDTH = 6

# rows: readings labelled. count: those of them that had any weight, by which the clusters are timed.
# clock: half-lives gone by. half_life: in seconds if `timed`, else in readings for each `sweeps` sensors.
# turn_gap: readings that a live cluster may miss.
# credit: reviews that changes in the stream may still call for. sampled, strayed: rows ever put in a ring.
PROGRESS = record_type(
    "clock half_life sweeps last_time least_memory credit",
    "rows count timed next_review last_review review_gap turn_gap sampled strayed stray_patience next_id",
)

NOTHING_DUE, STRAYS_DUE, REVIEW_DUE = range(3)
SINGLE_STEPS = 512
_READINGS_PER_CREDIT = 2048
MAX_CREDIT = 32.0
_SILENT_HALF_LIVES = 4.0
_SILENT_GAPS = 20.0
_USUAL_HALF_LIVES = 50.0


@shared
def block_size(count: int) -> int:
    return 1 if count < SINGLE_STEPS else CHUNK


@helper
def _elapsed_half_lives(block: Floats, progress: Any) -> float:
    if not progress["timed"]:
        weighty = 0
        for i in range(len(block)):
            weighty += block[i, WEIGHT] > 0
        return float(weighty / max(progress["half_life"], progress["sweeps"] * block[-1, SENSORS]))
    # The middle one of three times, so that one sensor's wrong clock cannot age the model.
    first, middle, last = block[0, TIME], block[len(block) // 2, TIME], block[-1, TIME]
    now = max(min(first, middle), min(max(first, middle), last))
    elapsed = (now - progress["last_time"]) / progress["half_life"]
    if not math.isnan(now) and not -1 < elapsed <= 0:
        progress["last_time"] = now
    return float(min(elapsed, 1.0)) if elapsed > 0 else 0.0


@helper
def _keep(row: Floats, ring: Floats, kept: int) -> int:
    """Put a row in a ring, whose length is a power of two."""
    slot = ring[kept & (len(ring) - 1)]
    for j in range(len(row)):
        slot[j] = row[j]
    return kept + 1


@helper
def _gather(row: Floats, fit: Floats, cluster: Any, norms: Records, sums: Floats) -> None:
    """Add a reading to its cluster's sums for this block."""
    for j in range(len(norms)):
        gap = row[j] - norms[j]["mean"]
        if not math.isnan(gap):
            sums[j, 0] += 1
            sums[j, 1] += gap
            sums[j, 2] += gap * gap
    weight = row[WEIGHT]
    cluster["size"] += weight
    cluster["weight"] += weight
    cluster["usual_weight"] += weight
    cluster["last_seen"], cluster["last_clock"] = row[COUNT], row[CLOCK]
    cluster["unease"] = max(cluster["unease"] + (fit[0] > EDGE_STRAIN) - 0.01, 0.0)
    if fit[2] > 0:
        wobble = max((fit[1] - fit[2]) ** 2 / fit[2], GAUSSIAN_WOBBLE / 2)
        cluster["wobble"] += (wobble - cluster["wobble"]) * (1 / 256)


@helper
def _move(norms: Records, columns: Records, sums: Floats, fade: float, least_memory: float) -> bool:
    """Move a cluster at its own rate. Says whether it has changed much since its last review."""
    changed, drift, lately, noise = False, 0.0, 0.0, 0.0
    for j in range(len(norms)):
        norm, added = norms[j], sums[j, 0]
        # A rare cluster keeps enough of its own readings to stand still.
        kept = max(norm["count"] * fade, min(norm["count"], least_memory - added))
        norm["count"] = kept
        if added > 0 and columns[j]["within"] > 0:
            norm["count"] = kept + added
            rate = 1 / norm["count"]
            step = sums[j, 1] * rate
            norm["mean"] += step
            norm["variance"] = max((kept * norm["variance"] + sums[j, 2]) * rate - step * step, 0.0)
            if norm["seen"] < REFERENCE_READINGS:
                norm["reference"], norm["announced"] = norm["mean"], norm["mean"]
                norm["reference_variance"], norm["reference_count"] = norm["variance"], norm["count"]
            norm["seen"] += added
            unit = 1 / (norm["reference_variance"] + noise_floor(columns[j]))
            drift += (norm["mean"] - norm["announced"]) ** 2 * unit - rate
            lately += (norm["mean"] - norm["reviewed"]) ** 2 * unit - rate
            noise += 2 * rate * rate
            usual = norm["reviewed_variance"] + columns[j]["resolution"] ** 2 / 4
            changed |= (norm["mean"] - norm["reviewed"]) ** 2 > (0.1 + 30 * rate) * usual
            changed |= norm["variance"] > (1.5 + 80 * rate) * usual
            changed |= norm["variance"] + columns[j]["resolution"] ** 2 < usual / 16
        sums[j, 0], sums[j, 1], sums[j, 2] = 0.0, 0.0, 0.0
    drift -= 7 * math.sqrt(noise)
    return changed or (drift > DRIFT_SPREADS**2 and lately > DRIFT_SPREADS**2 / 8)


@shared
def is_silent(cluster: Any, progress: Any) -> Any:
    """Whether a cluster has gone without readings for long, both by the half-life and by its own pace."""
    usual_gap = (cluster["last_seen"] - cluster["born"]) / cluster["size"]
    return (progress["clock"] - cluster["last_clock"] > _SILENT_HALF_LIVES) & (
        progress["count"] - cluster["last_seen"] > _SILENT_GAPS * usual_gap + 2 * progress["turn_gap"]
    )


@helper
def _due(progress: Any, changed: bool) -> int:
    rested = progress["count"] >= progress["last_review"] + CHUNK and progress["credit"] >= 1
    if progress["count"] >= progress["next_review"] or (changed and rested):
        return REVIEW_DUE
    return STRAYS_DUE if progress["stray_patience"] <= 0 else NOTHING_DUE


@kernel
def learn_blocks(
    rows: Floats,
    clusters: Records,
    norms: Records,
    columns: Records,
    progress_record: Records,
    sample: Floats,
    strays: Floats,
    ids: Ints,
    strains: Floats,
) -> tuple[int, int, int]:
    """Label and learn whole blocks until something falls due.

    Returns the number of rows done, what is due, and the size of the next block.
    """
    progress, width = progress_record[0], len(columns)
    scratch, sums = np.empty((width + 4, CHUNK)), np.zeros((len(clusters), width, 3))
    found, all_fits = np.empty(CHUNK, np.int64), np.empty((CHUNK, 3))
    start, due = 0, NOTHING_DUE
    while due == NOTHING_DUE and start + block_size(progress["count"]) <= len(rows):
        stop = start + block_size(progress["count"])
        fits = all_fits[: stop - start]
        place(rows[start:stop], clusters, norms, found, fits, scratch)
        elapsed = _elapsed_half_lives(rows[start:stop], progress)
        progress["clock"] += elapsed
        for i in range(stop - start):
            row, c = rows[start + i], found[i]
            ids[start + i], strains[start + i] = clusters[c]["id"] if c >= 0 else -1, fits[i, 0]
            progress["count"] += row[WEIGHT] > 0
            row[COUNT], row[CLOCK], row[LEARNED_AS] = progress["count"], progress["clock"], -1.0
            if row[WEIGHT] == 0:
                continue
            present = False
            for j in range(width):
                row[j] = clean(row[j])
                present |= not math.isnan(row[j])
            if fits[i, 0] <= OUTLIER_STRAIN and clusters[c]["active"]:
                row[LEARNED_AS] = clusters[c]["id"]
                _gather(row, fits[i], clusters[c], norms[c], sums[c])
                progress["sampled"] = _keep(row, sample, progress["sampled"])
            elif present:
                progress["strayed"] = _keep(row, strays, progress["strayed"])
                progress["stray_patience"] -= 1
        fade, slow_fade, changed = 0.5**elapsed, 0.5 ** (elapsed / _USUAL_HALF_LIVES), False
        for c in range(len(clusters)):
            cluster = clusters[c]
            cluster["weight"] *= fade
            cluster["usual_weight"] *= slow_fade
            if cluster["active"]:
                moved = _move(norms[c], columns, sums[c], fade, progress["least_memory"])
                cluster["stirred"] |= moved or cluster["unease"] > 20
                changed |= cluster["stirred"] > 0 or is_silent(cluster, progress)
                refresh(cluster, norms[c], columns)
        progress["rows"] += stop - start
        progress["credit"] = min(progress["credit"] + (stop - start) / _READINGS_PER_CREDIT, MAX_CREDIT)
        start, due = stop, _due(progress, changed)
    return start, due, block_size(progress["count"])
