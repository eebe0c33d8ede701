"""Timing and tables."""

import statistics
import time
from typing import NamedTuple

import psutil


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


def cpu_seconds(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


def batches(rows, size=1024):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_comparison_header():
    print_header("Work", "Rate a CPU-second (wall)", "Against", "Its rate", "Ratio")


def compare(work, ours, peer, theirs):
    ratio = ours.cpu / theirs.cpu
    print_row(work, ours, peer, theirs, f"{ratio:,.1f}x" if ratio >= 1 else f"{ratio:.0%}")
