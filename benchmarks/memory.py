import psutil

from benchmarks.measuring import batches, print_header, print_row, rate, regimes
from stream_cluster import Cobweb, snapshot


def run(_):
    model = Cobweb()
    print_header("Million readings", "Rows a CPU-second (wall)", "Resident MB", "Nodes", "State kB")
    for million in range(1, 11):
        blocks = batches(regimes(1_000_000, seed=million))
        speed = rate(1_000_000, lambda blocks=blocks: list(map(model.learn_many, blocks)), runs=1)
        del blocks
        resident, state = psutil.Process().memory_info().rss, len(snapshot.pack(model.to_state()))
        print_row(million, speed, f"{resident / 1e6:.0f}", model.tree_counts["nodes"], f"{state / 1e3:.0f}")
