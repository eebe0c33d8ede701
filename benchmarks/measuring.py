"""Timing, test streams and tables."""

import statistics
import time
from typing import NamedTuple

import numpy as np


class Rate(NamedTuple):
    """Items for each second of CPU time, and of wall time."""

    cpu: float
    wall: float

    def __str__(self):
        return f"{self.cpu:,.0f} ({self.wall:,.0f})"


def rate(count, work, runs=3):
    """The median rate of a function that handles so many items."""
    rates = []
    for _ in range(runs):
        cpu, wall = time.process_time(), time.perf_counter()
        work()
        rates.append(Rate(count / (time.process_time() - cpu), count / (time.perf_counter() - wall)))
    return statistics.median_low(rates)


def regimes(count, features=8, clusters=8, seed=0):
    """Gaussian regimes in unlike units. The seed changes the readings, not the regimes."""
    layout, rng = np.random.default_rng(clusters), np.random.default_rng(seed)
    centres = layout.uniform(-1, 1, (clusters, features)) * 4 * clusters ** (1 / min(features, 3))
    readings = centres[rng.integers(clusters, size=count)] + rng.normal(size=(count, features))
    return (readings + 100) * 10 ** layout.uniform(-1, 2, features)


def batches(rows, size=1024):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
