"""Whole commands, from their start to their end."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sklearn.datasets import load_iris

from benchmarks.measuring import print_header, print_row
from benchmarks.streams import encoded, readings
from tests.support.broker import local_broker

SIZES = (100_000, 1_000_000)


def seconds(*words, runs=1, **environment):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "stream_cluster", *words],
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        times.append(time.perf_counter() - began)
    return f"{sorted(times)[runs // 2]:.2f} s"


def write_files(folder, count):
    (folder / f"{count}.jsonl").write_bytes(b"\n".join(encoded(readings(count))))
    with (folder / f"{count}.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(next(readings(1)))
        writer.writerows(each.values() for each in readings(count))


def run(_):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        load_iris(as_frame=True).data.to_csv(folder / "iris.csv", index=False)
        print_header("Command", "Wall time")
        print_row("`--help`", seconds("--help", runs=5))
        first = seconds("label", folder / "iris.csv", NUMBA_CACHE_DIR=name)
        print_row("`label` on iris, compiling first", first)
        print_row("`label` on iris", seconds("label", folder / "iris.csv", runs=5))
        for count in SIZES:
            write_files(folder, count)
        print()
        print_header("Command", *(f"{count:,} readings" for count in SIZES))

        def row(command, suffix, *flags):
            times = [seconds(command, folder / f"{count}.{suffix}", *flags) for count in SIZES]
            print_row(f"`{command}`, {'CSV' if suffix == 'csv' else 'JSON Lines'}", *times)

        row("label", "jsonl")
        row("label", "csv")
        row("inspect", "csv", f"--count={SIZES[-1]}")
        row("report", "csv", f"--output={folder / 'report.html'}")
        with local_broker() as broker:
            row("publish", "jsonl", f"--bootstrap-servers={broker.address}", "--input-topic=readings")
