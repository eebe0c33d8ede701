import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

SUITES = {
    "worker": "the worker on a real broker, beside three other ways to move the messages",
    "models": "the models' speed beside River, scikit-learn and concept_formation",
    "latency": "the time from a reading to its label, and an idle worker",
    "shapes": "the engine on streams of many shapes, with a scrape and a restore",
    "commands": "whole commands on small and large files",
    "memory": "the worker's memory and speed over 20 million readings",
    "quality": "agreement with known classes, beside the peers",
    "scale": "several workers beside one, the state written, and recovery",
    "faults": "a million readings through kills, broker restarts and frozen workers",
}


def main():
    listing = "; ".join(f"{name}: {about}" for name, about in SUITES.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"all by default. {listing}")
    parser.add_argument(
        "--data", type=Path, help="a folder of NAME.csv.gz files whose last column is `label`"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    for name in arguments.suites or SUITES:
        print(f"\n## {SUITES[name]}\n", flush=True)
        import_module(f"benchmarks.{name}").run(arguments)


main()
